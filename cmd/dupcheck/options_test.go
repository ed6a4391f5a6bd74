package main

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests only read command lines, whose words are separated by "|". They send nothing.

func parse(t *testing.T, args string) *checker {
	o, err := parseOptions(strings.Split("-count|/n|"+args, "|"))
	require.NoError(t, err, args)
	return &checker{options: o}
}

func build(t *testing.T, args string) *http.Request {
	c := parse(t, args)
	r := c.newRequest(c.body)
	r.key, r.unique = "K", "U"
	req, err := c.build(r)
	require.NoError(t, err)
	return req
}

func TestTheKeyGoesWhereTheCommandSays(t *testing.T) {
	for args, want := range map[string]http.Header{
		`-H|idempotency-key: pasted`:                            {"Idempotency-Key": {"K"}},
		`-H|idempotency-key: "pasted"`:                          {"Idempotency-Key": {`"K"`}},
		`-H|Idempotency-Key: order-{{key}}`:                     {"Idempotency-Key": {"order-K"}},
		`-H|X-Idempotency-Key: a|-key-header|x-idempotency-key`: {"X-Idempotency-Key": {"K"}},
		`-H|X-Checkout: {{unique}}|-key-header|none`:            {"X-Checkout": {"U"}},
	} {
		got := build(t, "localhost:1|"+args).Header
		got.Del("Accept")
		got.Del("User-Agent")
		assert.Equal(t, want, got, args)
	}
	assert.Equal(t, "/carts/U/pay?key=K", build(t, "localhost:1/carts/{{unique}}/pay?key={{key}}").URL.RequestURI())
	assert.Equal(t, "a=x+{{key}}&b={{unique}}", parse(t, "localhost:1|--data-urlencode|a=x {{key}}|--data-urlencode|b={{unique}}").body)
}

func TestTheCountIsReadWithoutAKey(t *testing.T) {
	c := parse(t, "localhost:1|-H|Idempotency-Key: pasted|-u|ann:pw")
	req, err := c.build(request{method: http.MethodGet, url: c.countURL})
	require.NoError(t, err)
	assert.Empty(t, req.Header.Get("Idempotency-Key"))
	assert.NotEmpty(t, req.Header.Get("Authorization"))
}

func TestWhereDupcheckDiffersFromCurlOnPurpose(t *testing.T) {
	req := build(t, `localhost:1|-d|{"a": 1}|-H|Accept-Encoding: br|-H|Content-Length: 99|--compressed`)
	assert.Equal(t, "application/json", req.Header.Get("Content-Type"))
	assert.Empty(t, req.Header.Get("Accept-Encoding"))
	assert.EqualValues(t, 8, req.ContentLength)
	assert.Equal(t, http.MethodPost, build(t, "localhost:1").Method)
}

func TestOwnFlagsTakeOneDashOrTwo(t *testing.T) {
	c := parse(t, `--json|[::1]:1/pay|--rounds|3|-copies=4|-business-key|-d|-rounds`)
	assert.Equal(t, []any{true, 3, 4, true, "-rounds"}, []any{c.json, c.rounds, c.copies, c.businessKey, c.body})
	assert.False(t, parse(t, `localhost:1|--json|{"a": 1}`).json, "with a body, it is curl's flag")
}

func TestASecondServerTakesTheTargetsPathUnlessItHasOne(t *testing.T) {
	assert.Equal(t, "http://localhost:2/pay/{{unique}}?a=b", parse(t, "localhost:1/pay/{{unique}}?a=b|-also|localhost:2").also)
	assert.Equal(t, "http://localhost:1/b/pay", parse(t, "localhost:1/a/pay|-also|localhost:1/b/pay").also)
}

func TestAMistakeIsNamedAndNoHeaderValueIsShown(t *testing.T) {
	for _, c := range [][2]string{
		{`-H|Authorization:|Bearer|SECRET`, "put quotes around"},
		{`-H|Bearer SECRET`, "-H: a header must look like"},
		{"-H|A: SECRET\r\nB: c", "'Name: value'"},
		{`-H|@headers.txt`, "-H: a header must look like"},
		{`-H|Transfer-Encoding: chunked`, "Transfer-Encoding is not supported"},
		{`--proxy-header=SECRET`, "--proxy-header is not supported"},
		{`-sxSECRET`, "-x is not supported"},
		{`-u|SECRET`, "-u: write USER:PASSWORD"},
		{`-b|jar.txt`, "-b: give all the cookies in one flag"},
		{`-b|a=SECRET|--cookie|b=SECRET`, "--cookie: give all the cookies in one flag"},
		{`--form|a=b`, "--form is not supported"},
		{`-G`, "-G is not supported"},
		{`-dry-run`, "-dry-run is not supported"},
		{`-d|@no-such-file`, "no-such-file"},
		{`--data-binary|@-`, "--data-binary: the standard input"},
		{`-e|http://localhost/SECRET;auto`, "-e: an empty value and ;auto are not supported"},
		{`-e|`, "-e: an empty value"},
		{`--data-urlencode|a@` + os.DevNull, "--data-urlencode: an empty file"},
		{`-also|localhost:2/a/../pay`, "/../ and /./ are not supported"},
		{`-break-cmd|true`, "together"},
		{`-mend-cmd|true`, "together"},
		{`-only|resend,typo`, `-only has "typo", but the checks are new_key, resend`},
		{`-only|failed_save`, "failed_save needs -break-cmd and -mend-cmd"},
		{`-only|new_key|-key-header|none|-d|{{unique}}`, "needs a request with an idempotency key"},
		{`-d`, "-d needs a value"},
		{`-X|GET /`, "only a method"},
		{`-also`, "-also needs a value"},
		{`-also|localhost:1`, "a second server"},
		{`-count|http://localhost:SECRET@shop.invalid/n`, "password in -u"},
		{`-count|/carts/{{unique}}`, "one fixed URL"},
		{`-count-cmd|true`, "either -count or -count-cmd"},
		{`-copies|1`, "-copies 2 to 200"},
		{`-patience|10`, "bad value for -patience"},
		{`-key-header|Key: SECRET`, "only the name"},
		{`-key-header|none`, "needs {{unique}}"},
		{`-H|X-Idempotency-Key: SECRET`, "add -key-header X-Idempotency-Key"},
		{`-d|a=1|-other-body|a=1`, "must differ"},
		{`-d|a=1|-bad-body|a=1`, "must differ"},
		{`-d|k={{key}}|-other-body|a=1`, "need it too"},
		{`-H|X-User: SECRET|-other-user|x-user: SECRET`, "another value"},
		{`-H|Authorization: SECRET|-other-user|Authorisation: SECRET-TOO`, "another value"},
	} {
		_, err := parseOptions(strings.Split("localhost:1|-count|/n|"+c[0], "|"))
		require.ErrorContains(t, err, c[1], c[0])
		assert.NotContains(t, err.Error(), "SECRET")
	}
}

func TestAnyHostButLoopbackNeedsAllowRemote(t *testing.T) {
	for _, args := range [][]string{
		{"shop.invalid/pay", "-count-cmd", "true"},
		{"127.0.0.1.invalid/pay", "-count-cmd", "true"},
		{"localhost:1/pay", "-count", "https://shop.invalid/n"},
		{"localhost:1/pay", "-count", "/n", "-also", "shop.invalid"},
	} {
		_, err := parseOptions(args)
		assert.ErrorContains(t, err, "-allow-remote", args)
		_, err = parseOptions(append(args, "-allow-remote"))
		assert.NoError(t, err, args)
	}
}
