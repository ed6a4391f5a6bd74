// Package auth turns a bearer token into a caller. Tokens are JWTs issued by
// the app that the shop belongs to, so the shop has no sign-up and no passwords.
package auth

import (
	"errors"
	"net/http"
	"strings"
)

// Role says which routes a caller may use.
type Role string

// The roles.
const (
	Member Role = "member"
	Admin  Role = "admin"
)

// Caller is who sent a request.
type Caller struct {
	Role Role
	ID   string
}

// String is stored with each of the caller's idempotency keys. It does not depend on the
// token, because a client may sign in again between two attempts.
func (c Caller) String() string {
	return string(c.Role) + ":" + c.ID
}

// Operator returns the caller's id if they are an operator, and otherwise "".
func (c Caller) Operator() string {
	if c.Role == Admin {
		return c.ID
	}
	return ""
}

// Verifier returns the caller that a token stands for. The client may see its
// error, which never quotes the token.
type Verifier func(token string) (Caller, error)

// Caller returns the caller named by a request's Authorization header.
func (verify Verifier) Caller(header http.Header) (Caller, error) {
	words := strings.Fields(strings.Join(header.Values("Authorization"), " "))
	if len(words) != 2 || !strings.EqualFold(words[0], "Bearer") {
		return Caller{}, errors.New("the request needs one Authorization header of the form `Bearer TOKEN`")
	}
	return verify(words[1])
}
