package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each value is a shell command. $URL is a server, and $FILE is a file with Windows line endings.
var pastedCommands = map[string]string{
	"Chrome": `curl "$URL/orders?from=cart%20page" \
		-H 'accept: application/json, text/plain, */*' -H 'accept-language: ko-KR,ko;q=0.9' -H 'content-type: application/json' \
		-b 'session=a%3Db; theme=dark' -H 'sec-ch-ua: "Chromium";v="140", "Not=A?Brand";v="24"' -H 'x-empty;' \
		-H 'user-agent: Mozilla/5.0 (X11; Linux x86_64)' --data-raw $'{"note":"it\'s 머그\\n"}' --insecure`,
	"Firefox": `curl "$URL/orders" --compressed -X POST -H 'Accept-Encoding: gzip, br' -H 'Connection: keep-alive' \
		-H 'Cookie: a=1' -H 'Content-Type: text/plain' --data-raw 'a b'`,
	"Postman, JSON": `curl --location --request PATCH "$URL/orders/1" --header 'Content-Type: application/json' --data '{
		"quantity": 1
	}'`,
	"Postman, a form": `curl --location --globoff "$URL/orders?item[0]=mug" --header 'Content-Type: application/x-www-form-urlencoded' \
		--data-urlencode 'note=50% off & more=~*é' --data-urlencode 'mail=a@example.com'`,
	"a reference with a form": `curl "$URL/v1/charges" -u sk_demo: -d amount=2000 -d 'metadata[cart]'=7`,
	"a reference with --url":  `curl --request POST --url "$URL/pay" --header 'accept: application/json' --user ann:p:w`,
	"a reference with --json": `curl --json '{"a": 1}' "$URL"`,

	"joined letters":         `curl -sSk -XPUT -HX-A:b -uann:pw -da=1 -sLd b=2 "$URL"`,
	"output flags":           `curl -o /dev/null -w '%{http_code}' -ivf -d a=1 "$URL"`,
	"an agent and a referer": `curl -A shop/1 -e http://localhost/cart -d a=1 "$URL"`,
	"an empty body":          `curl -d '' "$URL"`,
	"a leading ampersand":    `curl -d '&a=1' "$URL"`,
	"a raw at sign":          `curl --data-raw @x "$URL"`,
	"a file as text":         `curl -d "@$FILE" "$URL"`,
	"a file as bytes":        `curl --data-binary "@$FILE" "$URL"`,
	"encoded forms":          `curl --data-urlencode 'a b' --data-urlencode '=c=d' --data-urlencode "@$FILE" --data-urlencode "f@$FILE" "$URL"`,
	"removed headers":        `curl -H 'X:' -H 'Accept:' -H 'User-Agent:' -H 'Content-Type: ' -d a=1 "$URL"`,
	"a repeated header":      `curl -H 'X: 1' -H 'x: 2' -H 'Host: shop.test' -d a=1 "$URL"`,
	"a header beats -u":      `curl -H 'Authorization: Bearer t' -u ann:pw -d a=1 "$URL"`,
	"a header beats -b":      `curl -b a=1 -H 'Cookie: b=2' -d a=1 "$URL"`,
	"a wait for 100":         `curl -H 'Expect: 100-continue' -d a=1 "$URL"`,
	"an escaped path":        `curl -d a=1 "$URL/a%2Fb/c:d,e@f?q=a+b%26#part"`,
}

func TestAPastedCommandSendsWhatCurlSends(t *testing.T) {
	type received struct {
		method, host, target, body string
		header                     http.Header
	}
	file := filepath.Join(t.TempDir(), "body")
	require.NoError(t, os.WriteFile(file, []byte("\ufeffa=1\r\n&b=2 3\r\n"), 0o600))

	each(t, pastedCommands, func(t *testing.T, _, command string) {
		got := make(chan received, 2)
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			for _, own := range []string{"Idempotency-Key", "Connection", "Accept-Encoding"} {
				r.Header.Del(own)
			}
			if agent := r.UserAgent(); agent == "dupcheck" || strings.HasPrefix(agent, "curl/") {
				r.Header.Set("User-Agent", "the program's name")
			}
			if r.Header.Get("Content-Length") == "0" { // Without -d, curl does not send this header.
				r.Header.Del("Content-Length")
			}
			got <- received{r.Method, r.Host, r.RequestURI, string(body), r.Header}
		}))
		defer server.Close()
		shell := func(script string) string {
			cmd := exec.Command("bash", "-c", script)
			// With this environment, curl uses no proxy and reads no .curlrc.
			cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "URL=" + server.URL, "FILE=" + file}
			out, err := cmd.Output()
			require.NoError(t, err, "this test needs bash and curl")
			return string(out)
		}

		shell(command)
		words := strings.Split(shell(`printf '%s\0' `+command)+"-count=/n\x00-patience=1m", "\x00")
		o, err := parseOptions(words)
		require.NoError(t, err)
		c := newChecker(o, io.Discard)
		require.Equal(t, "200", c.send(c.newRequest(c.body)).String())
		assert.Equal(t, <-got, <-got)
	})
}
