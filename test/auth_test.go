package test

import (
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyASoundTokenIsLetIn(t *testing.T) {
	s := newShop(t)
	sign := func(method jwt.SigningMethod, key any, changes jwt.MapClaims) string {
		claims := jwt.MapClaims{"sub": "ann", "aud": "pointshop", "exp": time.Now().Add(time.Hour).Unix()}
		maps.Copy(claims, changes)
		maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
		token, err := jwt.NewWithClaims(method, claims).SignedString(key)
		require.NoError(t, err)
		return "Bearer " + token
	}
	with := func(changes jwt.MapClaims) string { return sign(jwt.SigningMethodHS256, []byte(secret), changes) }
	points := func(lines ...string) request { return get("", "/v1/points").withHeader("Authorization", lines...) }

	for _, header := range []string{
		"", "Bearer", "Basic YTpi", "Bearer not.a.jwt", "Bearer demo-admin", "Bearer demo-member-ann",
		with(jwt.MapClaims{"exp": nil}), with(jwt.MapClaims{"exp": 1}), with(jwt.MapClaims{"aud": nil}), with(jwt.MapClaims{"aud": "other"}),
		with(jwt.MapClaims{"sub": nil}), with(jwt.MapClaims{"sub": "a\x00b"}), with(jwt.MapClaims{"sub": strings.Repeat("a", 129)}),
		sign(jwt.SigningMethodHS256, []byte("another secret"), nil),
		sign(jwt.SigningMethodHS512, []byte(secret), nil),
		sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, nil),
	} {
		assert.Contains(t, s.expect(points(header), "401 unauthenticated").header.Get("WWW-Authenticate"), "Bearer")
	}
	s.expect(points(with(nil), with(nil)), "401 unauthenticated")

	s.expect(points(strings.Replace(with(nil), "Bearer ", "bearer  ", 1)), "200")
	for _, role := range []any{"customer", 1, []string{"admin"}} {
		s.expect(points(with(jwt.MapClaims{"role": role})), "200")
	}
	assert.Contains(t, s.expect(points(with(jwt.MapClaims{"sub": 7})), "401 unauthenticated").text("detail"), "a string as its sub")
}

func TestEveryRouteChecksTheRoleThatTheSpecGivesIt(t *testing.T) {
	s := newShop(t)
	refused := map[string]string{"Member": operator, "Operator": "ann"}

	for path, item := range spec.Paths.Map() {
		if !strings.HasPrefix(path, "/v1") {
			continue
		}
		path = regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "x")
		for method, operation := range item.Operations() {
			s.expect(newRequest("", method, path), "401 unauthenticated")
			if caller, ok := refused[operation.Tags[0]]; ok {
				s.expect(newRequest(caller, method, path), "403 forbidden")
			}
		}
	}
}

func TestTokenCommandNeedsOnlyTheSecret(t *testing.T) {
	s := newShop(t)
	issued := func(path string, args ...string) request {
		token, exitCode := run(t, []string{"JWT_SECRET=" + secret, "REQUEST_TIMEOUT=unused"}, append([]string{"token"}, args...)...)
		require.Zero(t, exitCode, token)
		return get("", path).withHeader("Authorization", "Bearer "+strings.TrimSpace(token))
	}
	assert.Equal(t, 100, s.expect(issued("/v1/points", "ann"), "200").number("balance"))
	s.expect(issued("/v1/admin/orders", "-admin", "-ttl", "5m", "ops"), "200")
	s.expect(issued("/v1/points", "-ttl", "1ns", "ann"), "401 unauthenticated")
}
