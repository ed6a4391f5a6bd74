package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/idempotency"
)

// An intent is one thing that a caller wants done once.
type intent struct {
	caller             auth.Caller
	method, path, body string
	key                string
}

// A reply is the part of a response that a replay must repeat.
type reply struct {
	status   int
	location string
	body     string
	cleared  bool // The response has expired, so only its status and location are known.
}

type response struct {
	reply `json:"-"`
	ran   bool      // The request really ran: the response is not a replay, and has not expired.
	since time.Time // The key gave its first final response at this time, even if the client threw it away.

	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	Total     int64     `json:"total"`
	Amount    int64     `json:"amount"`
	Retryable bool      `json:"retryable"`

	FirstStatus   int    `json:"first_status"`
	FirstLocation string `json:"first_location"`
}

// A history is all that the clients were told.
type history struct {
	heard map[string][]reply // For each key, this has every final response and every 500, even those thrown away.
	told  []effect           // Each intent that succeeded has one effect.
	waits []span             // A wait lasts from an intent's first request to its first final response.
	holds []span             // A hold lasts from an "in progress" to a later one, with no other response between them.

	late    map[string]response // For each key, this has the response to a much later resend.
	settled map[string]bool     // the references that the operator tried to settle
}

// A client is the correct client of the guide, unless -buggy-client is set.
type client struct {
	url, secret string
	http        *http.Client

	requests, replays atomic.Int64

	mu sync.Mutex
	history
}

func newClient(url, secret string) *client {
	history := history{heard: map[string][]reply{}, late: map[string]response{}, settled: map[string]bool{}}
	// The client gives up long before the server does, as a phone would. Its resends then become
	// twins.
	return &client{url: url, secret: secret, history: history, http: &http.Client{
		Timeout:   requestTimeout / 3,
		Transport: &http.Transport{MaxIdleConnsPerHost: 2 * clients},
	}}
}

// settle resends until the response is final. If lose is true, it throws the first final
// response away.
func (c *client) settle(ctx context.Context, in intent, lose bool) (response, error) {
	token, err := auth.Issue([]byte(c.secret), in.caller, time.Hour)
	if err != nil {
		return response{}, err
	}
	var since, held time.Time
	for backoff := 25 * time.Millisecond; ; backoff = min(2*backoff, 400*time.Millisecond) {
		if *buggyClient {
			in.key = rand.Text()
		}
		a, retryAfter, err := c.send(ctx, in, token)
		final := err == nil && a.status < 500 && !a.Retryable

		c.mu.Lock()
		if (final && in.method == http.MethodPost) || a.status == http.StatusInternalServerError {
			c.heard[in.key] = append(c.heard[in.key], a.reply)
		}
		if a.status == http.StatusConflict && a.Retryable {
			held = cmp.Or(held, time.Now())
			c.holds = append(c.holds, span{held, time.Now()})
		} else if err == nil {
			held = time.Time{}
		}
		c.mu.Unlock()

		if final {
			since = cmp.Or(since, time.Now())
			if !lose {
				a.since = since
				return a, nil
			}
			lose = false
		}
		if err := pause(ctx, max(backoff, retryAfter)); err != nil {
			return response{}, fmt.Errorf("%s %s never settled: %w", in.method, in.path, err)
		}
	}
}

func (c *client) send(ctx context.Context, in intent, token string) (a response, retryAfter time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, in.method, c.url+in.path, strings.NewReader(in.body))
	if err != nil {
		return a, 0, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set(idempotency.KeyHeader, in.key)

	c.requests.Add(1)
	received, err := c.http.Do(request)
	if err != nil {
		return a, 0, err
	}
	defer received.Body.Close()

	body, err := io.ReadAll(received.Body)
	if err == nil {
		err = json.Unmarshal(body, &a) // This fails on the load balancer's own error pages.
	}
	a.reply = reply{status: received.StatusCode, location: received.Header.Get("Location"), body: string(body)}
	switch {
	case a.FirstStatus != 0:
		a.reply = reply{status: a.FirstStatus, location: a.FirstLocation, cleared: true}
	case received.Header.Get(idempotency.ReplayedHeader) != "":
		c.replays.Add(1)
	default:
		a.ran = true
	}
	seconds, _ := strconv.Atoi(received.Header.Get("Retry-After"))
	return a, time.Duration(seconds) * time.Second, err
}
