package main

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	keyMark, uniqueMark = "{{key}}", "{{unique}}"

	maxResponse = 16 << 20 // The count may be the length of a long list.
)

var (
	errCut      = errors.New("the connection broke or timed out")
	errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", maxResponse>>20)
)

// A request's URL, body and headers may hold the placeholders {{key}} and {{unique}}. They are filled in when it is sent.
type request struct {
	method, url, body string
	key, unique       string      // The GET for the count has neither.
	user              http.Header // These headers replace the sender's, to make another caller.
	lastByteAt        time.Time
	hangUpAfter       time.Duration
}

// newRequest returns a new purchase, which has a new key and a new business key.
func (c *checker) newRequest(body string) request {
	return request{method: c.method, url: c.target, body: body, key: newUUID(), unique: newUUID()}
}

// newUUID makes a UUID of version 4, because some servers accept no other kind of key.
func newUUID() string {
	return fmt.Sprintf("%08x-%04x-4%03x-8%03x-%012x", rand.Uint32(), rand.N(1<<16), rand.N(1<<12), rand.N(1<<12), rand.Int64N(1<<48))
}

func (r request) fill(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, keyMark, r.key), uniqueMark, r.unique)
}

// send sends r once, on a connection of its own. It does not use an http.Client, for two
// reasons. A Client cannot delay the last byte, which is how a burst arrives together.
// A Client also resends a request by itself if it has an Idempotency-Key.
func (c *checker) send(r request) response {
	req, err := c.build(r)
	if err != nil {
		return response{err: err}
	}
	var wire bytes.Buffer
	if err := req.Write(&wire); err != nil {
		return response{err: err}
	}
	timeout := c.patience + time.Duration(c.copies)*c.latency() // A copy may have to wait for all the others.
	conn, err := c.connect(req, timeout)
	if err != nil {
		return response{err: err}
	}
	defer conn.Close()

	// Write errors are ignored, because the server may have responded early. If it has not, the read fails too.
	text := wire.String()
	_, _ = conn.Write(wire.Next(wire.Len() - 1))
	time.Sleep(time.Until(r.lastByteAt))
	_, _ = wire.WriteTo(conn)
	sent := time.Now()
	_ = conn.SetDeadline(sent.Add(cmp.Or(r.hangUpAfter, timeout)))

	limited := &io.LimitedReader{R: conn, N: maxResponse + 1}
	got, err := readResponse(bufio.NewReader(limited), req)
	switch {
	case limited.N == 0:
		return response{err: errTooLarge}
	case err != nil:
		return response{err: errCut}
	}
	got.took, got.code = time.Since(sent), got.printableCode(text)
	return got
}

func (c *checker) build(r request) (*http.Request, error) {
	req, err := http.NewRequest(r.method, r.fill(r.url), strings.NewReader(r.fill(r.body)))
	if err != nil {
		return nil, err
	}
	header := c.header.Clone()
	maps.Copy(header, r.user)
	for name, values := range header {
		for _, value := range values {
			req.Header.Add(name, r.fill(value))
		}
	}
	switch {
	case r.key == "": // This is the GET for the count. With a pasted key, it could get a replay.
		req.Header.Del(c.keyHeader)
		req.Header.Del("Content-Type")
	case c.keyHeader == "":
	case strings.HasPrefix(header.Get(c.keyHeader), `"`): // The pasted key was in quotes, as in the IETF draft.
		req.Header.Set(c.keyHeader, `"`+r.key+`"`)
	case !strings.Contains(header.Get(c.keyHeader), keyMark):
		req.Header.Set(c.keyHeader, r.key)
	}
	if _, decided := header["Content-Type"]; !decided && r.body != "" { // There was no -d, but this is -other-body or -bad-body.
		req.Header.Set("Content-Type", contentType(r.body))
	}
	req.Header.Set("User-Agent", req.Header.Get("User-Agent")) // An empty value stops Go from adding its own.
	req.Host, req.Close = req.Header.Get("Host"), true
	return req, nil
}

func (c *checker) connect(req *http.Request, timeout time.Duration) (net.Conn, error) {
	u := req.URL
	conn, err := c.dial("tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)))
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(timeout))
	if u.Scheme != "https" {
		return conn, nil
	}
	secure := tls.Client(conn, &tls.Config{ServerName: u.Hostname(), InsecureSkipVerify: c.insecure})
	if err := secure.Handshake(); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secure, nil
}

// readResponse skips any 1xx, which only says that the real response is still to come.
func readResponse(wire *bufio.Reader, req *http.Request) (response, error) {
	for {
		parsed, err := http.ReadResponse(wire, req)
		if err != nil {
			return response{}, err
		}
		body, err := io.ReadAll(parsed.Body)
		_ = parsed.Body.Close()
		if err != nil || parsed.StatusCode >= 200 {
			text := strings.TrimPrefix(string(body), "\ufeff")
			return response{status: parsed.StatusCode, location: parsed.Header.Get("Location"), body: text}, err
		}
	}
}
