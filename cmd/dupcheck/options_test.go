package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests only read command lines. They send nothing.

// wire returns what would be sent for args, which are separated by "|".
func wire(t *testing.T, args string) (r *http.Request, body string) {
	o, err := parseOptions(strings.Split(args+"|-count|/n", "|"))
	require.NoError(t, err, args)
	c := &checker{options: o}
	r, err = http.ReadRequest(bufio.NewReader(c.encode(c.newRequest(c.body, nil))))
	require.NoError(t, err)
	data, err := io.ReadAll(r.Body)
	require.NoError(t, err)
	return r, string(data)
}

func TestACopiedCurlCommandSendsTheSameRequest(t *testing.T) {
	file := filepath.Join(t.TempDir(), "body.json")
	require.NoError(t, os.WriteFile(file, []byte("\ufeff{\"a\":1}\r\n"), 0o600))
	const auth = "Authorization: Basic YW5uOnB3"

	for _, args := range []string{
		`-H|` + auth + `|-d|{"a":1}|http://localhost:1/pay?x=y`,
		`curl|localhost:1/pay?x=y|-sSiL|-XPOST|-H|` + auth + `|-d|{"a":1}`,
		`--request|POST|--url|localhost:1/pay?x=y|--header|` + auth + `|--data={"a":1}`,
		`-s|-X|POST|-u|ann:pw|localhost:1/pay?x=y|-d|@` + file,
		`curl|http://localhost:1/pay?x=y|-H|` + strings.ToLower(auth[:14]) + auth[14:] + `|-H|content-type: application/json|-H|content-length: 99` +
			`|-H|accept-encoding: gzip, br|-H|idempotency-key: pasted|-b|a=b|--data-raw|{"a":1}|--compressed`,
	} {
		r, body := wire(t, args)
		assert.Equal(t, `POST localhost:1/pay?x=y {"a":1}`, r.Method+" "+r.Host+r.RequestURI+" "+body, args)
		assert.Equal(t, auth, "Authorization: "+r.Header.Get("Authorization"), args)
		assert.Equal(t, []string{"application/json"}, r.Header["Content-Type"], args)
		assert.Regexp(t, `^[0-9a-f-]{36}$`, strings.Join(r.Header["Idempotency-Key"], ","), args)
		assert.Empty(t, r.Header["Accept-Encoding"], args)
	}
}

func TestAFormIsJoinedAsCurlDoes(t *testing.T) {
	r, body := wire(t, `-X|PATCH|[::1]:1|-d|a=1|--data-raw|b={{unique}}`)
	assert.Equal(t, "PATCH", r.Method)
	assert.Regexp(t, `^a=1&b=[0-9a-f-]{36}$`, body)
	assert.Equal(t, "application/x-www-form-urlencoded", r.Header.Get("Content-Type"))
}

func TestAnEmptyBodyHasALength(t *testing.T) {
	r, _ := wire(t, `localhost:1`)
	assert.Equal(t, "0", r.Header.Get("Content-Length"))
}

func TestAPastedKeyIsReplacedInItsOwnForm(t *testing.T) {
	r, _ := wire(t, `localhost:1|-H|idempotency-key: "pasted"`)
	assert.Regexp(t, `^"[0-9a-f-]{36}"$`, r.Header.Get("Idempotency-Key"))

	r, _ = wire(t, `localhost:1|-H|Request-Id: pasted|-key-header|request-id`)
	assert.Regexp(t, `^[0-9a-f-]{36}$`, r.Header.Get("Request-Id"))
}

func TestAMistakeIsNamedAndNoHeaderValueIsShown(t *testing.T) {
	for args, message := range map[string]string{
		`-H|Authorization:|Bearer|SECRET`:               "put quotes around",
		`-H|Bearer SECRET`:                              "'Name: value'",
		"-H|A: SECRET\r\nB: c":                          "'Name: value'",
		`--proxy-header=SECRET`:                         "-proxy-header is not supported",
		`-HAuthorization: SECRET`:                       "-H is not supported, or needs a space",
		`-uSECRET:SECRET`:                               "-u is not supported, or needs a space",
		`--json|{"a":1}`:                                "write -d for curl's --json",
		`--form|a=b`:                                    "-form is not supported",
		`-count|http://localhost:SECRET@shop.invalid/n`: "password in -u",
		`-F|a=b`:                  "-F is not supported",
		`-dry-run`:                "-dry-run is not supported",
		`-d|@no-such-file`:        "no-such-file",
		`-d`:                      "needs an argument: -d",
		`-copies|1`:               "-copies 2 to 200",
		`-patience|10`:            "for flag -patience",
		`-count-cmd|true`:         "either -count or -count-cmd",
		`-key-header|Key: SECRET`: "only the name",
		`-d|a=1|-other-body|a=1`:  "must differ",
		`-H|X-User: SECRET|-other-user|x-user: SECRET`:                   "another value",
		`-H|Authorization: SECRET|-other-user|Authorisation: SECRET-TOO`: "another value",
	} {
		_, err := parseOptions(strings.Split("localhost:1|-count|/n|"+args, "|"))
		require.ErrorContains(t, err, message, args)
		assert.NotContains(t, err.Error(), "SECRET")
	}
}

func TestAnyHostButLoopbackNeedsAllowRemote(t *testing.T) {
	for _, args := range [][]string{
		{"shop.invalid/pay", "-count-cmd", "true"},
		{"127.0.0.1.invalid/pay", "-count-cmd", "true"},
		{"localhost:1/pay", "-count", "https://shop.invalid/n"},
	} {
		_, err := parseOptions(args)
		assert.ErrorContains(t, err, "-allow-remote", args)
		_, err = parseOptions(append(args, "-allow-remote"))
		assert.NoError(t, err, args)
	}
}
