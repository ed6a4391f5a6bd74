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

// A client talks to one server for one run. It writes requests as bytes, since it
// shares the processor with what it measures, and http.Client would take more.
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

// A request knows what its answer must be.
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

// try sends the request once. Any answer is an error, unless it is right or retryable.
func (c *client) try(req request) (answer reply, err error) {
	conn, err := c.connect()
	if err != nil {
		return answer, err
	}
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.idle = append(c.idle, conn)
		if id := path.Base(answer.location); answer.status == http.StatusCreated && (!answer.replayed || id > c.lastOld) {
			c.orders[id] = true
		}
	}()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = conn.Write(req.text) // if this fails, so does the read
	response, err := http.ReadResponse(conn.reader, nil)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	answer = reply{response.StatusCode, response.Header.Get("Location"), response.Header.Get(idempotency.ReplayedHeader) != "", nil}
	if answer.body, err = io.ReadAll(response.Body); err == nil && !answer.retryable() && !req.right(answer) {
		err = fmt.Errorf("wrong answer %d %s to\n%s", answer.status, answer.body, req.text)
	}
	return answer, err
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

// send resends until it has an answer, each time after the second that Retry-After asks for.
func (c *client) send(ctx context.Context, req request) (reply, error) {
	for ctx.Err() == nil {
		if answer, err := c.try(req); err != nil || !answer.retryable() {
			return answer, err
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

// offer starts do at a fixed rate until ctx ends, whether or not the earlier ones
// have finished. Each is told when it was due, so a late start counts as waiting.
func offer(ctx context.Context, perSecond float64, do func(due time.Time) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for due := time.Now(); ctx.Err() == nil; time.Sleep(time.Until(due)) {
		at := due
		group.Go(func() error { return do(at) })
		due = due.Add(time.Duration(float64(time.Second) / perSecond))
	}
	return group.Wait()
}
