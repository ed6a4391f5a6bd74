package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/pointshop/internal/idempotency"
)

// A client talks to one server for one run. It shares the processor with that server, so it
// writes requests as plain bytes. http.Client would use more processor time.
type client struct {
	*server
	lastOld string // the id of the last order before this run

	mu     sync.Mutex
	idle   []connection
	orders map[string]bool // the id in every 201, except replays of old orders
	times  []float64       // in milliseconds
}

type connection struct {
	net.Conn
	reader *bufio.Reader
}

// A request has a function that checks its response.
type request struct {
	text  []byte
	right func(reply) bool
}

type reply struct {
	status   int
	location string
	replayed bool
	body     []byte
}

func (r reply) has(format string, args ...any) bool {
	return bytes.Contains(r.body, fmt.Appendf(nil, format, args...))
}

func (r reply) retryable() bool {
	return r.status == http.StatusServiceUnavailable || r.status == http.StatusConflict && r.has("request_in_progress")
}

// attempt sends the request once. It returns an error unless the response is correct or
// retryable.
func (c *client) attempt(req request) (response reply, err error) {
	conn, err := c.connect()
	if err != nil {
		return response, err
	}
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.idle = append(c.idle, conn)
		if id := path.Base(response.location); response.status == http.StatusCreated && (!response.replayed || id > c.lastOld) {
			c.orders[id] = true
		}
	}()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = conn.Write(req.text) // If this fails, the read fails too.
	received, err := http.ReadResponse(conn.reader, nil)
	if err != nil {
		return response, err
	}
	defer received.Body.Close()
	response = reply{received.StatusCode, received.Header.Get("Location"), received.Header.Get(idempotency.ReplayedHeader) != "", nil}
	if response.body, err = io.ReadAll(received.Body); err == nil && !response.retryable() && !req.right(response) {
		err = fmt.Errorf("wrong response %d %s to\n%s", response.status, response.body, req.text)
	}
	return response, err
}

func (c *client) connect() (connection, error) {
	c.mu.Lock()
	if last := len(c.idle) - 1; last >= 0 {
		defer c.mu.Unlock()
		conn := c.idle[last]
		c.idle = c.idle[:last]
		return conn, nil
	}
	c.mu.Unlock()
	conn, err := net.Dial("tcp", c.addr)
	return connection{conn, bufio.NewReader(conn)}, err
}

// send resends until it has a final response. It waits for one second each time, as
// Retry-After asks.
func (c *client) send(ctx context.Context, req request) (reply, error) {
	for ctx.Err() == nil {
		if response, err := c.attempt(req); err != nil || !response.retryable() {
			return response, err
		}
		time.Sleep(time.Second)
	}
	return reply{}, ctx.Err()
}

func (c *client) noteTime(since time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.times = append(c.times, time.Since(since).Seconds()*1000)
}

// together runs n copies of do at once.
func together(n int, do func(i int) error) error {
	var group errgroup.Group
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

// offer starts do at a fixed rate until ctx ends, even if the earlier calls have not finished.
// Each call gets the time when it was due, so that a late start counts as waiting.
func offer(ctx context.Context, perSecond float64, do func(due time.Time) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for due := time.Now(); ctx.Err() == nil; time.Sleep(time.Until(due)) {
		at := due
		group.Go(func() error { return do(at) })
		due = due.Add(time.Duration(float64(time.Second) / perSecond))
	}
	return group.Wait()
}
