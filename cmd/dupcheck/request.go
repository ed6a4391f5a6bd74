package main

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	placeholder = "{{unique}}"
	answerLimit = 16 << 20 // room for a long list as the count
)

type request struct {
	method    string
	url       *url.URL
	header    http.Header
	key, body string
}

// newRequest is a new purchase: it has a new key, and new values in its body.
func (c *checker) newRequest(header http.Header, body string) request {
	return request{cmp.Or(c.method, http.MethodPost), c.target, header, newUUID(), strings.ReplaceAll(body, placeholder, newUUID())}
}

// newUUID makes version 4, since some servers accept no other kind of key.
func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// settle resends r as a good client would, until its answer is final or the
// patience is spent. It takes the statuses in alsoFinal as final too.
func (c *checker) settle(r request, alsoFinal ...int) answer {
	deadline := time.Now().Add(c.patience)
	for pause := 25 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		a := c.send(r)
		if a.final() || a.err == nil && slices.Contains(alsoFinal, a.status) || time.Now().After(deadline) {
			return a
		}
		time.Sleep(pause)
	}
}

func (c *checker) send(r request) answer {
	return c.sendOnCue(r, func() {})
}

func (c *checker) sendOnCue(r request, cue func()) answer {
	conn, err := c.write(r, cue)
	if err != nil {
		return answer{err: err}
	}
	defer conn.Close()
	for reader := bufio.NewReader(io.LimitReader(conn, answerLimit)); ; {
		response, err := http.ReadResponse(reader, &http.Request{Method: r.method})
		if err != nil {
			return answer{err: err, cut: true}
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil {
			return answer{err: err, cut: true}
		}
		if response.StatusCode >= 200 {
			return answer{status: response.StatusCode, location: response.Header.Get("Location"), body: body}
		}
	}
}

// write sends r on a connection of its own, and its last byte once cue returns.
// An http.Client cannot hold that byte back, and it resends a request with an
// Idempotency-Key by itself.
func (c *checker) write(r request, cue func()) (net.Conn, error) {
	wire, err := c.encode(r)
	if err != nil {
		return nil, err
	}
	port := cmp.Or(r.url.Port(), r.url.Scheme)
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(r.url.Hostname(), port), c.patience)
	if err != nil {
		return nil, err
	}
	if r.url.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: r.url.Hostname(), InsecureSkipVerify: c.insecure})
	}
	// The last twin of a burst may wait for all the others. A failed write shows
	// when the answer is read, and the server may have answered early.
	timeout := c.patience + time.Duration(c.copies)*c.latency
	_ = conn.SetDeadline(time.Now().Add(timeout))
	_, _ = conn.Write(wire[:len(wire)-1])
	cue()
	_ = conn.SetDeadline(time.Now().Add(timeout))
	_, _ = conn.Write(wire[len(wire)-1:])
	return conn, nil
}

func (c *checker) encode(r request) ([]byte, error) {
	req, err := http.NewRequest(r.method, r.url.String(), strings.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.Header, req.Close = r.header.Clone(), true
	if r.url.Host == c.target.Host {
		req.Host = cmp.Or(r.header.Get("Host"), req.Host)
	}
	switch {
	case r.key == "":
		req.Header.Del("Content-Type")
	case r.body == "" || req.Header.Get("Content-Type") != "":
	case jsontext.Value(r.body).IsValid():
		req.Header.Set("Content-Type", "application/json")
	default:
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if r.key != "" && c.quoteKey {
		req.Header.Set(c.keyHeader, `"`+r.key+`"`)
	} else if r.key != "" {
		req.Header.Set(c.keyHeader, r.key)
	}
	var wire bytes.Buffer
	err = req.Write(&wire)
	return wire.Bytes(), err
}
