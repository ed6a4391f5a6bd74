// Package tokens has the demo's tokens, which let anyone in.
package tokens

import (
	"fmt"
	"strings"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/ident"
)

// Admin is the operator's token. A member's token is MemberPrefix followed by any member id.
const (
	Admin        = "demo-admin"
	MemberPrefix = "demo-member-"
)

// Accept accepts the demo's tokens, and passes every other token to next.
func Accept(next auth.Verifier) auth.Verifier {
	return func(token string) (auth.Caller, error) {
		if token == Admin {
			return auth.Caller{Role: auth.Admin, ID: "demo"}, nil
		}
		if id, ok := strings.CutPrefix(token, MemberPrefix); ok && ident.ValidMember(id) {
			return auth.Caller{Role: auth.Member, ID: id}, nil
		}
		caller, err := next(token)
		if err != nil {
			return caller, fmt.Errorf("%w; the demo's tokens are %s and %s followed by a member id", err, Admin, MemberPrefix)
		}
		return caller, nil
	}
}
