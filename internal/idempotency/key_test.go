package idempotency_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/pointshop/internal/idempotency"
)

func parseKey(lines ...string) (string, error) {
	return idempotency.ParseKey(http.Header{idempotency.KeyHeader: lines})
}

func TestBadKeyIsRefusedWithItsCause(t *testing.T) {
	long := strings.Repeat("k", 200)
	for cause, keys := range map[string][]string{
		"empty":           {"", `""`},
		"longer than 255": {strings.Repeat("k", 256), strings.Repeat("k", 8000)},
		"badly quoted":    {`"open`, `"a"b`, `"a";`},
		"printable ASCII": {"열쇠", "a\xffb", "a\tb"},
		"more than once":  {"K, K", "K,K", "K, K, K", `"K", "K"`, "a,b, a,b", long + ", " + long},
		"not filled in":   {"{{key}}", "${key}", "$KEY", "order-${id}", "#{key}", "%KEY%", "{key}"},
		"was not set": {"undefined", `"undefined"`, "null", "NULL", "None", "nil", "<nil>", "NaN", "(null)", "[object Object]",
			"[object Promise]", "order-undefined", "00000000-0000-0000-0000-000000000000", "Optional.empty", "<no value>"},
	} {
		for _, key := range keys {
			_, err := parseKey(key)
			assert.ErrorIs(t, err, idempotency.ErrKeyInvalid, key)
			assert.ErrorContains(t, err, cause, key)
		}
	}
	_, err := parseKey()
	assert.ErrorIs(t, err, idempotency.ErrKeyMissing)
	_, err = parseKey("a", "b")
	assert.ErrorContains(t, err, "more than once")
}

func TestKeyThatOnlyResemblesAnAccidentIsAccepted(t *testing.T) {
	for _, key := range []string{"K", "K, L", "a,b", "K, K, L", "K,", ",", "nullable", "undefined-7", "0", "abc;v=1", "$2b$10$abc"} {
		got, err := parseKey(key)
		assert.NoError(t, err)
		assert.Equal(t, key, got)
	}
	got, _ := parseKey(`"abc";v=1`)
	assert.Equal(t, "abc", got)
}
