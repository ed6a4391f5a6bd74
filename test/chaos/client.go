package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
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

type answer struct {
	status int
	body   []byte
	since  time.Time // when the key first gave a final answer, even one that was thrown away

	ID        string `json:"id"`
	Total     int64  `json:"total"`
	Amount    int64  `json:"amount"`
	Code      string `json:"code"`
	Retryable bool   `json:"retryable"`
}

// A client is the correct client of the guide, unless -buggy-client is set.
type client struct {
	url, secret string
	http        *http.Client

	requests, replays, internalErrors atomic.Int64
}

func newClient(url, secret string) *client {
	// It gives up well before the server does, as a phone would, which makes twins.
	return &client{url: url, secret: secret, http: &http.Client{
		Timeout:   requestTimeout / 3,
		Transport: &http.Transport{MaxIdleConnsPerHost: 2 * clients},
	}}
}

// settle resends until the answer is final. With lose, it first throws one such answer away.
func (c *client) settle(ctx context.Context, in intent, lose bool) (answer, error) {
	token, err := auth.Issue([]byte(c.secret), in.caller, time.Hour)
	if err != nil {
		return answer{}, err
	}
	var since time.Time
	for backoff := 25 * time.Millisecond; ; backoff = min(2*backoff, 400*time.Millisecond) {
		if *buggyClient {
			in.key = rand.Text()
		}
		a, retryAfter, err := c.send(ctx, in, token)
		if err == nil && a.status < 500 && !a.Retryable {
			since = cmp.Or(since, time.Now())
			if !lose {
				a.since = since
				return a, nil
			}
			lose = false
		}
		if err := pause(ctx, max(backoff, retryAfter)); err != nil {
			return answer{}, fmt.Errorf("%s %s never settled: %w", in.method, in.path, err)
		}
	}
}

func (c *client) send(ctx context.Context, in intent, token string) (a answer, retryAfter time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, in.method, c.url+in.path, strings.NewReader(in.body))
	if err != nil {
		return a, 0, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set(idempotency.KeyHeader, in.key)

	c.requests.Add(1)
	response, err := c.http.Do(request)
	if err != nil {
		return a, 0, err
	}
	defer response.Body.Close()

	a.status = response.StatusCode
	if a.body, err = io.ReadAll(response.Body); err == nil {
		err = json.Unmarshal(a.body, &a) // fails on the balancer's own error pages
	}
	if response.Header.Get(idempotency.ReplayedHeader) != "" {
		c.replays.Add(1)
	}
	if a.Code == "internal_error" {
		c.internalErrors.Add(1)
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return a, time.Duration(seconds) * time.Second, err
}

func (a answer) same(b answer) bool {
	return a.status == b.status && bytes.Equal(a.body, b.body)
}
