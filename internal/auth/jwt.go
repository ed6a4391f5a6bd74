package auth

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"example.com/pointshop/internal/ident"
)

const (
	// audience keeps a token meant for another service from working here.
	audience = "pointshop"

	// leeway is how far the issuer's clock may be from ours.
	leeway = 30 * time.Second

	// An exp above this must be in milliseconds. In seconds, it would be after the year 33658.
	surelyMilliseconds = 1e12
)

// The issuing app may write ids as numbers, and may have other roles in any form. So these fields accept any JSON.
type claims struct {
	jwt.RegisteredClaims
	Subject any `json:"sub,omitempty"`
	ID      any `json:"jti,omitempty"`
	Role    any `json:"role,omitempty"`
}

// JWT verifies tokens signed with secret. With an empty secret it refuses them all.
func JWT(secret []byte) Verifier {
	parser := jwt.NewParser(
		jwt.WithValidMethods([]string{"HS256", "HS384", "HS512"}),
		jwt.WithExpirationRequired(),
		jwt.WithAudience(audience),
		jwt.WithLeeway(leeway),
		jwt.WithJSONNumber(),
	)
	return func(text string) (Caller, error) {
		if len(secret) == 0 {
			return Caller{}, errors.New("this server has no JWT_SECRET, so it accepts no JWT")
		}
		var c claims
		token, err := parser.ParseWithClaims(text, &c, func(*jwt.Token) (any, error) { return secret, nil })
		if cause := fault(token, &c, err); cause != "" {
			return Caller{}, errors.New("the token " + cause)
		}
		if c.Role == string(Admin) {
			return Caller{Role: Admin, ID: c.subject()}, nil
		}
		return Caller{Role: Member, ID: c.subject()}, nil
	}
}

// fault returns the first thing that is wrong with a parsed token, or "" if nothing is.
func fault(token *jwt.Token, c *claims, err error) string {
	switch {
	case errors.Is(err, jwt.ErrTokenMalformed):
		return "is not a well-formed JWT"
	case errors.Is(err, jwt.ErrSignatureInvalid):
		return "is not signed with this shop's secret"
	case err != nil && !errors.Is(err, jwt.ErrTokenInvalidClaims):
		return "must have an alg of HS256, HS384 or HS512"
	case token.Header["crit"] != nil:
		return "has a crit header, and this shop knows no extension"
	case c.ExpiresAt == nil:
		return "has no exp"
	case c.ExpiresAt.Unix() >= surelyMilliseconds:
		return "has its exp in milliseconds, and it must be in seconds"
	case errors.Is(err, jwt.ErrTokenExpired):
		return "has expired"
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		return "has an nbf, read as seconds, that is still in the future"
	case err != nil:
		return "needs an aud of " + audience
	case !ident.ValidMember(c.subject()):
		return "needs a sub of " + ident.MemberRule
	}
	return ""
}

func (c *claims) subject() string {
	if number, ok := c.Subject.(json.Number); ok && ident.IsInteger(number.String()) {
		return number.String()
	}
	text, _ := c.Subject.(string)
	return text
}

// Issue signs a token for caller that lasts for ttl.
func Issue(secret []byte, caller Caller, ttl time.Duration) (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims{
		RegisteredClaims: jwt.RegisteredClaims{
			Audience:  jwt.ClaimStrings{audience},
			ExpiresAt: jwt.NewNumericDate(time.Now().Add(ttl)),
		},
		Subject: caller.ID,
		Role:    caller.Role,
	}).SignedString(secret)
}
