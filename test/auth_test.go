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

	critical := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": "ann", "aud": "pointshop", "exp": 4e9})
	critical.Header["crit"] = []string{"unheard-of"}
	withCrit, _ := critical.SignedString([]byte(secret))
	now := time.Now()

	for cause, headers := range map[string][]string{
		"Bearer TOKEN": {"", "Bearer", "Basic YTpi"},
		"well-formed":  {"Bearer not.a.jwt", "Bearer demo-admin", "Bearer demo-member-ann"},
		"secret":       {sign(jwt.SigningMethodHS256, []byte("another secret"), nil)},
		"alg":          {sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, nil)},
		"crit":         {"Bearer " + withCrit},
		"no exp":       {with(jwt.MapClaims{"exp": nil})},
		"expired":      {with(jwt.MapClaims{"exp": now.Unix() - 31})},
		"milliseconds": {with(jwt.MapClaims{"exp": now.Add(-time.Hour).UnixMilli()}), with(jwt.MapClaims{"exp": now.UnixNano()})},
		"nbf":          {with(jwt.MapClaims{"nbf": now.Unix() + 600})},
		"aud":          {with(jwt.MapClaims{"aud": nil}), with(jwt.MapClaims{"aud": "other"})},
		"sub": {with(jwt.MapClaims{"sub": nil}), with(jwt.MapClaims{"sub": "a\x00b"}), with(jwt.MapClaims{"sub": 1.5}),
			with(jwt.MapClaims{"sub": strings.Repeat("a", 129)})},
	} {
		for _, header := range headers {
			refused := s.expect(points(header), "401 unauthenticated")
			assert.Contains(t, refused.text("detail"), cause)
			assert.Contains(t, refused.header.Get("WWW-Authenticate"), "Bearer")
		}
	}
	s.expect(points(with(nil), with(nil)), "401 unauthenticated")

	s.expect(points(strings.Replace(with(nil), "Bearer ", "bearer  ", 1)), "200")
	for _, role := range []any{"customer", 1, []string{"admin"}} {
		s.expect(points(with(jwt.MapClaims{"role": role})), "200")
	}
	for _, header := range []string{
		sign(jwt.SigningMethodHS384, []byte(secret), nil), sign(jwt.SigningMethodHS512, []byte(secret), nil),
		with(jwt.MapClaims{"nbf": now.Unix() + 20, "jti": 7}), with(jwt.MapClaims{"exp": 253402300799}),
	} {
		s.expect(points(header), "200")
	}
	assert.Equal(t, "9007199254740993", s.expect(points(with(jwt.MapClaims{"sub": 9007199254740993})), "200").text("member_id"))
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

	var claims jwt.RegisteredClaims
	token := strings.TrimPrefix(issued("", "-ttl", "100h", "ann").header.Get("Authorization"), "Bearer ")
	_, _, err := jwt.NewParser().ParseUnverified(token, &claims)
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now().Add(100*time.Hour), claims.ExpiresAt.Time, time.Hour)
}
