package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/pointshop/internal/idempotency"
)

// A runner measures one contender under one workload for a length of time.
type runner func(ctx context.Context, length time.Duration) (sample, error)

// A sample is one run of one measurement.
type sample struct {
	count     int
	perSecond float64
	p50, p99  time.Duration
	note      string
}

func newSample(latencies []time.Duration, elapsed time.Duration) sample {
	slices.Sort(latencies)
	n := len(latencies)
	return sample{count: n, perSecond: float64(n) / elapsed.Seconds(), p50: latencies[n/2], p99: latencies[n*99/100]}
}

type reply struct {
	status   int
	replayed bool
	body     []byte
}

// A workload makes up the next request, and says what its answer must be.
type workload func() (request []byte, right func(reply) bool)

// drive returns a run in which each connection sends a request as soon as its last is answered.
func (srv *server) drive(next workload) runner {
	return func(ctx context.Context, length time.Duration) (sample, error) {
		latencies := make([][]time.Duration, connections)
		group, ctx := errgroup.WithContext(ctx)
		start := time.Now()

		for i := range connections {
			group.Go(func() error {
				conn, err := dial(srv.addr)
				if err != nil {
					return err
				}
				defer conn.Close()

				for time.Since(start) < length && ctx.Err() == nil {
					request, right := next()
					sent := time.Now()
					answer, err := conn.exchange(request)
					if err != nil {
						return err
					}
					if !right(answer) {
						return fmt.Errorf("wrong answer %d %s to\n%s", answer.status, answer.body, request)
					}
					latencies[i] = append(latencies[i], time.Since(sent))
				}
				return ctx.Err()
			})
		}
		if err := group.Wait(); err != nil {
			return sample{}, err
		}
		elapsed := time.Since(start)
		return newSample(slices.Concat(latencies...), elapsed), srv.noteMemory()
	}
}

// A connection writes requests as bytes. It shares the processor with what it
// measures, and http.Client would take a good deal more of it.
type connection struct {
	net.Conn
	reader *bufio.Reader
}

func dial(addr string) (connection, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return connection{}, err
	}
	return connection{conn, bufio.NewReader(conn)}, conn.SetDeadline(time.Now().Add(*duration + time.Minute))
}

func (c connection) exchange(request []byte) (reply, error) {
	if _, err := c.Write(request); err != nil {
		return reply{}, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header.Get(idempotency.ReplayedHeader) != "", body}, err
}
