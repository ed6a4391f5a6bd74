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
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const placeholder = "{{unique}}"

var errCut = errors.New("the connection broke or timed out")

type request struct {
	method, key, body string
	url               *url.URL
	as                http.Header // replaces some of the sender's headers
	lastByteAt        time.Time
	hangUpAfter       time.Duration
}

// newRequest is a new purchase: it has a new key, and new values in its body.
func (c *checker) newRequest(body string, as http.Header) request {
	return request{method: c.method, url: c.target, as: as, key: newUUID(), body: strings.ReplaceAll(body, placeholder, newUUID())}
}

// newUUID makes version 4, since some servers accept no other kind of key.
func newUUID() string {
	return fmt.Sprintf("%08x-%04x-4%03x-8%03x-%012x", rand.Uint32(), rand.N(1<<16), rand.N(1<<12), rand.N(1<<12), rand.Int64N(1<<48))
}

// settle resends r as a good client would, until its answer is final or the
// patience is spent. It takes the statuses in alsoFinal as final too.
func (c *checker) settle(r request, alsoFinal ...int) answer {
	deadline := time.Now().Add(c.patience)
	for pause := pollPause; ; pause = min(2*pause, time.Second) {
		a := c.send(r)
		if a.final() || a.err == nil && slices.Contains(alsoFinal, a.status) || time.Now().After(deadline) {
			return a
		}
		time.Sleep(pause)
	}
}

// send gives r a connection of its own. An http.Client cannot hold the last byte
// back, and it resends a request with an Idempotency-Key by itself.
func (c *checker) send(r request) answer {
	dialer := &net.Dialer{Timeout: c.patience}
	dial := dialer.Dial
	if r.url.Scheme == "https" {
		dial = (&tls.Dialer{NetDialer: dialer, Config: &tls.Config{InsecureSkipVerify: c.insecure}}).Dial
	}
	conn, err := dial("tcp", net.JoinHostPort(r.url.Hostname(), cmp.Or(r.url.Port(), r.url.Scheme)))
	if err != nil {
		return answer{err: err}
	}
	defer conn.Close()

	// A failed write shows when the answer is read, and the server may have answered early.
	wire, timeout := c.encode(r), c.patience+time.Duration(c.copies)*c.latency // a twin may wait for all the others
	_ = conn.SetDeadline(time.Now().Add(timeout))
	_, _ = io.CopyN(conn, wire, int64(wire.Len()-1))
	time.Sleep(time.Until(r.lastByteAt))
	_, _ = io.Copy(conn, wire)
	_ = conn.SetDeadline(time.Now().Add(cmp.Or(r.hangUpAfter, timeout)))

	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 16<<20)), nil) // room for a long list as the count
	if err != nil {
		return answer{err: errCut}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{err: errCut}
	}
	return answer{status: response.StatusCode, body: strings.TrimPrefix(string(body), "\ufeff")}
}

func (c *checker) encode(r request) *bytes.Buffer {
	header := c.header.Clone()
	maps.Copy(header, r.as)
	switch {
	case r.key == "":
	case strings.HasPrefix(header.Get(c.keyHeader), `"`): // the pasted key stood in quotes, as the IETF draft has it
		header.Set(c.keyHeader, `"`+r.key+`"`)
	default:
		header.Set(c.keyHeader, r.key)
	}
	switch {
	case r.body == "" || header.Get("Content-Type") != "":
	case jsontext.Value(r.body).IsValid():
		header.Set("Content-Type", "application/json")
	default:
		header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	var wire bytes.Buffer
	req, _ := http.NewRequest("", r.url.String(), strings.NewReader(r.body)) // the URL has been checked
	req.Method, req.Header, req.Host, req.Close = r.method, header, header.Get("Host"), true
	_ = req.Write(&wire)
	return &wire
}

// An answer has a status, or else an error.
type answer struct {
	status int
	body   string
	err    error
}

// ok includes the redirects with which a form sends the browser to its result,
// and 304 for "you have this already".
func (a answer) ok() bool { return a.status/100 == 2 || a.status >= 302 && a.status <= 304 }

// down is an answer that says nothing about the request, such as a proxy's or a rate limit's.
func (a answer) down() bool { return a.err != nil || a.status == 429 || a.status >= 502 }

// final is false for whatever a server may use to say "resend".
func (a answer) final() bool {
	return a.err == nil && a.status < 500 && !slices.Contains([]int{408, 409, 423, 425, 429}, a.status)
}

// String leaves out the body, because an error page may repeat a header's value.
func (a answer) String() string {
	if a.err != nil {
		return fmt.Sprintf("no answer (%v)", a.err)
	}
	return strconv.Itoa(a.status)
}

// at returns the value at a JSON pointer in the body, or the length of the array there.
func (a answer) at(pointer string) string {
	for decoder := jsontext.NewDecoder(strings.NewReader(a.body)); ; {
		parent, length := decoder.StackIndex(decoder.StackDepth())
		token, err := decoder.ReadToken()
		isName := parent == '{' && length%2 == 0
		switch {
		case err != nil:
			return ""
		case isName || token.Kind() == '[' || string(decoder.StackPointer()) != pointer:
		case token.Kind() == ']':
			return strconv.FormatInt(length, 10)
		default:
			return token.String()
		}
	}
}
