package idempotency_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/idempotency"
)

// Fingerprints are stored. If this value changes, retries across the upgrade are refused.
func TestFingerprintFormatIsPinned(t *testing.T) {
	got, err := idempotency.Fingerprint("POST", "/v1/orders", []byte(`{"product_id": "tumbler", "quantity": 1, "address_id": "home"}`))
	require.NoError(t, err)
	require.Equal(t, "1682cfc7ee89f89bba456b3b92dbde390e369a42408244bdf765b0584724b769", hex.EncodeToString(got))
}

func FuzzKey(f *testing.F) {
	for _, seed := range []string{"", "abc", `"abc"`, `"a\"b"`, `"a`, `"a";b=%"`, `"a";b=@`, `"\x"`, "{{id}}", "a\x00", "\xff", strings.Repeat("k", 256)} {
		f.Add(seed)
	}
	parse := func(line string) (string, error) {
		return idempotency.ParseKey(http.Header{idempotency.KeyHeader: {line}})
	}
	f.Fuzz(func(t *testing.T, line string) {
		key, err := parse(line)
		if err != nil {
			require.ErrorIs(t, err, idempotency.ErrKeyInvalid)
			return
		}
		require.Regexp(t, `^[ -~]{1,255}$`, key)
		require.NotContains(t, key, "{{")

		quoted, err := parse(strconv.Quote(key))
		require.NoError(t, err)
		require.Equal(t, key, quoted)
	})
}

// encoding/json is the independent judge of whether two bodies mean the same.
func FuzzFingerprint(f *testing.F) {
	f.Add("/a", `{"x":1,"y":"é"}`, "/a", ` { "y" : "\u00e9", "x" : 1 } `)
	f.Add("/a", `{"x":1}`, "/b", `{"x":1}`)
	f.Add("/a", `{"x":1}`, "/a", `{"x":"1"}`)
	f.Add("/a", `{"x":9007199254740992}`, "/a", `{"x":9007199254740993}`)
	f.Add("/a", `{"x":[1,2]}`, "/a", `{"x":[2,1]}`)
	f.Add("/a1", `2`, "/a", `12`)
	f.Add("/a", ``, "/a", `{}`)
	f.Add("/a", `{"x":1,"x":2}`, "/a", `{"x":2}`)

	meaning := func(t *testing.T, body string) (value any) {
		if body == "" {
			body = "{}"
		}
		decoder := json.NewDecoder(strings.NewReader(body))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&value))
		return value
	}
	f.Fuzz(func(t *testing.T, pathA, bodyA, pathB, bodyB string) {
		a, err := idempotency.Fingerprint("POST", pathA, []byte(bodyA))
		if err != nil {
			return
		}
		respelled, err := json.MarshalIndent(meaning(t, bodyA), "", "\t")
		require.NoError(t, err)
		again, err := idempotency.Fingerprint("POST", pathA, respelled)
		require.NoError(t, err)
		require.Equal(t, a, again, "equal JSON gives one fingerprint")

		if b, err := idempotency.Fingerprint("POST", pathB, []byte(bodyB)); err == nil {
			same := pathA == pathB && reflect.DeepEqual(meaning(t, bodyA), meaning(t, bodyB))
			require.Equal(t, same, bytes.Equal(a, b), "different requests never share one")
		}
	})
}
