// Package auth turns a bearer token into a caller. Tokens are JWTs issued by
// the app that the shop belongs to, so the shop has no sign-up and no passwords.
package auth

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"example.com/pointshop/internal/ident"
)

// audience keeps a token meant for another service from working here.
const audience = "pointshop"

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

// String is the scope of the caller's idempotency keys, and so is stored. It
// leaves out the token, because a client may sign in again between two tries.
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

// Verifier returns the caller that a token stands for. Its error is fit to show
// to the client, and never quotes the token.
type Verifier func(token string) (Caller, error)

// Caller returns the caller named by a request's Authorization header.
func (verify Verifier) Caller(header http.Header) (Caller, error) {
	words := strings.Fields(strings.Join(header.Values("Authorization"), " "))
	if len(words) != 2 || !strings.EqualFold(words[0], "Bearer") {
		return Caller{}, errors.New("the request needs one Authorization header of the form `Bearer TOKEN`")
	}
	return verify(words[1])
}

type claims struct {
	jwt.RegisteredClaims
	Role any `json:"role,omitempty"` // the issuing app may have roles of its own, in any form
}

// JWT verifies tokens signed with secret. With an empty secret it refuses them all.
func JWT(secret []byte) Verifier {
	parser := jwt.NewParser(
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}),
		jwt.WithExpirationRequired(),
		jwt.WithAudience(audience),
	)
	return func(token string) (Caller, error) {
		if len(secret) == 0 {
			return Caller{}, errors.New("this server has no JWT_SECRET, so it accepts no JWT")
		}
		var c claims
		_, err := parser.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return secret, nil })

		switch {
		case errors.Is(err, jwt.ErrTokenExpired):
			return Caller{}, errors.New("the token has expired")
		case errors.Is(err, jwt.ErrTokenInvalidClaims):
			return Caller{}, errors.New("the token needs an exp, an aud of " + audience + ", and no nbf in the future")
		case errors.Is(err, jwt.ErrTokenMalformed):
			return Caller{}, errors.New("the token is not a well-formed JWT with a string as its sub")
		case err != nil:
			return Caller{}, errors.New("the token is not signed with HS256 and this shop's secret")
		case !ident.ValidMember(c.Subject):
			return Caller{}, errors.New("the token's sub must be " + ident.MemberRule)
		case c.Role == string(Admin):
			return Caller{Role: Admin, ID: c.Subject}, nil
		default:
			return Caller{Role: Member, ID: c.Subject}, nil
		}
	}
}

// Issue signs a token for caller that lasts for ttl.
func Issue(secret []byte, caller Caller, ttl time.Duration) (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims{
		RegisteredClaims: jwt.RegisteredClaims{
			Subject:   caller.ID,
			Audience:  jwt.ClaimStrings{audience},
			ExpiresAt: jwt.NewNumericDate(time.Now().Add(ttl)),
		},
		Role: caller.Role,
	}).SignedString(secret)
}
