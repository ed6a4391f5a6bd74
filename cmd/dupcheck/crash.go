package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"sync"
	"time"
)

const (
	restarts       = 5
	restartTimeout = 2 * time.Minute

	// The stream is short because its effects are real. The pause stretches it to
	// at least 100 ms, so that a kill can be aimed at it.
	streamLength  = 100
	streamPause   = time.Millisecond
	streamClients = 4
)

func (c *checker) crash() (string, error) {
	if c.restartCmd == "" {
		return "", skipped("Needs -restart-cmd")
	}
	var keys, cut int
	headStart := c.latency + 10*streamPause // of the stream over the command
	err := c.repeat(restarts, func(int) error {
		return c.oneEffectEach("After a restart", func() ([]request, error) {
			before, err := c.count(c.header)
			if err != nil {
				return nil, err
			}
			s, err := c.restartUnderLoad(headStart + rand.N(c.latency+1))
			if err != nil {
				return nil, err
			}
			keys, cut = keys+len(s.requests), cut+s.cut

			// Aim the next kill at the middle of the stream.
			if half := streamLength * streamPause / 2; s.missedBy > 0 {
				headStart -= s.missedBy + half
			} else if len(s.requests) <= streamClients {
				headStart += half
			}
			after, err := c.count(c.header)
			if err == nil && c.effectsBetween(before, after) < 0 {
				err = errors.New("the restart set the count back; the target must keep its data through -restart-cmd")
			}
			return s.requests, err
		})
	})
	if err == nil && cut == 0 {
		err = doubt("no restart cut a request short; -restart-cmd must kill the target, as kill -9 does")
	}
	return fmt.Sprintf("%d restarts cut %s short, and all %d keys settled with 1 effect each", restarts, plural(cut, "request"), keys), err
}

// A stream is the requests that were sent around one restart.
type stream struct {
	requests []request
	cut      int           // those that the target took and never answered
	missedBy time.Duration // from the end of the stream to the kill, if the kill came later
}

// restartUnderLoad returns once the target answers again.
func (c *checker) restartUnderLoad(headStart time.Duration) (stream, error) {
	ctx, cancel := context.WithTimeout(context.Background(), restartTimeout+max(headStart, 0))
	defer cancel()
	restarted := make(chan error, 1)
	go func() {
		time.Sleep(headStart)
		// The output goes nowhere: the new target would hold a pipe open for ever.
		restarted <- exec.CommandContext(ctx, "sh", "-c", c.restartCmd).Run()
	}()
	time.Sleep(-headStart)

	s, down := c.sendUntilDown()
	for ended := time.Now(); !down && len(restarted) == 0; time.Sleep(5 * streamPause) {
		if down = c.isDown(); down {
			s.missedBy = time.Since(ended)
		}
	}
	if err := <-restarted; err != nil {
		return s, fmt.Errorf("-restart-cmd failed (%w); it must start the target in the background, and return within %s", err, restartTimeout)
	}
	for deadline := time.Now().Add(c.patience); c.isDown(); time.Sleep(pollPause) {
		if time.Now().After(deadline) {
			return s, fmt.Errorf("the target was still down %s after -restart-cmd; it may need more -patience", c.patience)
		}
	}
	return s, nil
}

func (c *checker) sendUntilDown() (s stream, down bool) {
	pace := time.NewTicker(streamPause)
	defer pace.Stop()
	var mu sync.Mutex
	var clients sync.WaitGroup
	for i := range streamClients {
		clients.Go(func() {
			time.Sleep(c.latency * time.Duration(i) / streamClients) // so that the kill finds each at another step
			for range streamLength / streamClients {
				<-pace.C
				r := c.newRequest(c.header, c.body)
				a := c.send(r)
				mu.Lock()
				s.requests, down = append(s.requests, r), down || a.down()
				if a.cut || a.status == http.StatusBadGateway {
					s.cut++
				}
				mu.Unlock()
				if a.down() {
					return
				}
			}
		})
	}
	clients.Wait()
	return s, down
}

// isDown asks with OPTIONS, which has no effect. Even a 405 is a sign of life.
func (c *checker) isDown() bool {
	return c.send(request{method: http.MethodOptions, url: c.target, header: c.header}).down()
}
