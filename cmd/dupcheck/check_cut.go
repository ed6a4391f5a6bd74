package main

// These checks interrupt a request. Either the client disconnects, or the server is killed.

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A stream is the new requests that are sent while -restart-cmd runs.
const (
	streamLength = 1000 // A stream has at most this many requests. They take a second or more.
	streamWidth  = 4    // This many of them run at once.
	streamBusy   = 50   // A stream ends after this many responses such as 429 or 503. A few do not mean that the target is down.
)

func (c *checker) hangUp() result {
	for range 3 {
		c.purchase() // Measure the latency again. The target has warmed up, and may be much quicker now.
	}
	round := 0
	f := c.repeat(c.rounds, func() *fault {
		before, sent := c.count(nil), c.leaveEarly()
		purchases := len(sent)

		// Every second client resends at once. That finds a lock which ends with the connection
		// while the work goes on. If at_once was wrong, this would only show the same race again.
		if round++; round%2 == 0 && c.faults["at_once"] == nil {
			r := sent[purchases-1].request
			sent = append(sent, exchange{r, c.send(r)})
		}
		time.Sleep(2*c.latency() + 200*time.Millisecond)
		return c.resendAndJudge(trial{
			description: "a request whose client disconnected before the response",
			before:      before, purchases: purchases, sent: sent, ifDoubled: stopsWithClient,
		})
	})
	return verdict(f, "%d clients disconnected and then resent, and each made 1 effect.", c.rounds)
}

// leaveEarly sends a new request, and hangs up at some moment of the work. If the
// response arrives before that moment, it sends another request and hangs up sooner.
func (c *checker) leaveEarly() (sent []exchange) {
	moment := c.nextMoment()
	for _, wait := range []time.Duration{moment, moment / 2, 0} {
		r := c.newRequest(c.body)
		leaving := r
		leaving.hangUpAfter = max(wait, 1)
		got := c.send(leaving)
		if sent = append(sent, exchange{r, got}); got.err != nil {
			break
		}
	}
	return sent
}

func (c *checker) restarts() int { return max(5, c.rounds/4) }

func (c *checker) crash() result {
	const mustKillAll = "-restart-cmd must kill every process of the target within a second, as kill -9 does. " +
		"If it kills only a master process, such as gunicorn's, the workers finish their requests."

	wasCut := false // This becomes true when the target takes a request and never responds.
	f := c.repeat(c.restarts(), func() *fault {
		before, sent := c.count(nil), c.restartUnderLoad()
		wasCut = wasCut || slices.ContainsFunc(sent, func(e exchange) bool {
			return errors.Is(e.err, errCut) || e.status == http.StatusBadGateway
		})
		if (c.count(nil)-before)/c.unit < 0 {
			c.giveUp("The restart set the count back to an older value. The target must keep its data through -restart-cmd.")
		}
		return c.resendAndJudge(trial{
			description: fmt.Sprintf("%d different purchases while -restart-cmd ran", len(sent)),
			before:      before, purchases: len(sent), sent: sent, ifDoubled: separateCommits,
		})
	})
	if f == nil && !wasCut {
		c.giveUp("No restart interrupted a request. " + mustKillAll)
	}
	return verdict(f, "The target was restarted %d times while requests ran, and each request made 1 effect.", c.restarts())
}

// restartUnderLoad sends new requests until the target goes down. It returns them when the command has ended.
func (c *checker) restartUnderLoad() []exchange {
	restarted := make(chan error, 1)
	time.AfterFunc(2*c.latency()+pollPause+c.nextMoment(), func() { // The stream starts before the command does.
		// The command's output is not read, because the new target would hold the pipe open for ever.
		restarted <- c.shell(command{text: c.restartCmd, timeout: commandTimeout})
	})
	slots := make(chan struct{}, streamWidth)
	if c.faults["many_keys"] != nil { // Requests that overlap would only show that fault again.
		slots = make(chan struct{}, 1)
	}

	var down atomic.Bool
	var busy atomic.Int32
	var clients sync.WaitGroup
	sent, n := make([]exchange, streamLength), 0
	for ; n < streamLength && !down.Load() && busy.Load() < streamBusy && len(restarted) == 0; n++ {
		slots <- struct{}{}
		e, r := &sent[n], c.newRequest(c.body)
		clients.Go(func() {
			*e = exchange{r, c.send(r)}
			if e.err != nil || e.status == http.StatusBadGateway {
				down.Store(true)
			} else if e.down() {
				busy.Add(1)
			}
			<-slots
		})
		if n < streamWidth {
			time.Sleep(c.latency() / streamWidth) // The kill then finds each request at a different step.
		}
		time.Sleep(time.Millisecond)
	}
	clients.Wait()
	if err := <-restarted; err != nil {
		c.giveUp("-restart-cmd failed (%v). It must start the target in the background, and then return.", err)
	}
	c.afterCommand = "Check that -restart-cmd starts the target again. It must first kill every old process, workers included, " +
		"because one that survives can keep the port."
	return sent[:n]
}
