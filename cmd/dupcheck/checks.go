package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	hangUps      = 4
	restarts     = 5
	streamLength = 1000 // the most requests before one kill: a second or more of them

	twoCommits = `"The obvious way, and why it charges twice"`
	oneCommit  = `"One transaction"`
)

var checks = []struct {
	name  string
	run   func(*checker) result
	needs string // a flag
	guide string // the headings that explain a wrong verdict
}{
	{"new_key", (*checker).newKey, "", `"The client's half"`}, // first, since the others need to repeat the purchase
	{"resend", (*checker).resend, "", oneCommit},
	{"at_once", (*checker).atOnce, "", twoCommits},
	{"hang_up", (*checker).hangUp, "", twoCommits},
	{"changed_body", (*checker).changedBody, "other-body", oneCommit},
	{"other_user", (*checker).anotherUser, "other-user", oneCommit},
	{"crash", (*checker).crash, "restart-cmd", twoCommits + " and \"Why nobody sees `processing`\""},
}

func (c *checker) checkAll() (results []result, exitCode int) {
	fmt.Fprintf(c.progress, "These requests to %s%s are real. Expect about %d effects, and more if it makes doubles.\n"+
		"With -restart-cmd, add up to %d.\n", c.target.Host, c.target.EscapedPath(), c.rounds+hangUps+7, restarts*streamLength)
	for _, check := range checks {
		r := found(notTested, "Not reached.")
		if check.needs != "" && !c.given[check.needs] {
			r.Detail = "Needs -" + check.needs + "."
		} else if !c.stopped {
			fmt.Fprint(c.progress, check.name, " ")
			r = c.judge(check.run)
			fmt.Fprintln(c.progress, "", r.Verdict)
		}
		if r.Verdict == wrong {
			r.Detail, exitCode = r.Detail+" See "+check.guide+" in docs/guide.md.", 1
		}
		results = append(results, result{check.name, r.Verdict, r.Detail})
	}
	if c.stopped && exitCode == 0 {
		exitCode = 2
	}
	fmt.Fprintln(c.progress)
	return results, exitCode
}

// newKey begins by learning what one effect does to the count.
func (c *checker) newKey() result {
	r := c.newRequest(c.body, nil)
	first, moved := c.try(r, anyMove, http.StatusConflict)
	if !first.ok() {
		c.giveUp("The first request got %s. Send it with curl -i to see why.", first)
	}
	if moved == 0 {
		c.giveUp("The first request got %s, but did not move the count in %s. Is it one full page of a list?", first, c.patience)
	}
	c.unit = moved

	r.key = newUUID()
	a, effects := c.try(r, anyMove, http.StatusConflict)
	switch {
	case effects == 1:
		return found(right, "The same body with a new key made a second effect (%+.10g on the count).", c.unit)
	case effects != 0:
		c.giveUpAsUneven(effects)
	}
	outcome := found(notTested, "A business key may be the reason that a new key got %s and made no effect.", a)
	if strings.Contains(c.body, placeholder) {
		return outcome
	}
	// Only the first answer again is a lie, and only if the count can still move.
	if a == first && a.body != "" && c.otherBody != "" {
		c.mustWork(c.newRequest(c.otherBody, nil), "-other-body")
		outcome = found(wrong, "A new key got the first answer again and made no effect, so nobody can buy a thing twice.")
	}
	c.stopped = true
	outcome.Detail += " The other checks must repeat the purchase. If the body has a business key, write " + placeholder +
		" as its value. If not, look at the points, the count and -key-header."
	return outcome
}

// resend asks only that a replay tells the client of its success. Its status, and
// any part but the id, may differ from the first answer.
func (c *checker) resend() result {
	return c.repeat(1, func() result {
		r, first := c.purchase()
		for range 2 {
			a, effects := c.try(r, 0, c.replayStatus)
			c.replayStatus = a.status
			switch id, firstID := a.at("/id"), first.at("/id"); {
			case effects != 0:
				return found(wrong, "A resend with the same %s made another effect.", c.keyHeader)
			case a.body != "" && a.body == first.body, id != "" && id == firstID: // the result, under any status
			case !a.ok():
				return found(wrong, "A resend got %s in place of the first answer, so a success looks like a failure.", a)
			case id != "" && firstID != "" && first.status != http.StatusAccepted: // 202 may name a job
				return found(wrong, "A resend made no effect, but its answer has another id than the first.")
			}
		}
		return found(right, "3 sends made 1 effect, and each was told of the success.")
	})
}

func (c *checker) atOnce() result {
	passed := found(right, "%d bursts of %d copies made 1 effect each.", c.rounds, c.copies)
	return c.oneEffectEach(c.rounds, passed, "After a burst of copies", func() []request {
		r := c.newRequest(c.body, nil)
		r.lastByteAt = time.Now().Add(c.latency + 2*pollPause) // time enough for every copy to connect
		var copies sync.WaitGroup
		for range c.copies {
			copies.Go(func() { c.send(r) })
		}
		copies.Wait()
		return []request{r}
	})
}

func (c *checker) hangUp() result {
	passed := found(right, "%d clients hung up and resent, and made 1 effect each.", hangUps)
	return c.oneEffectEach(hangUps, passed, "After a hang-up", func() []request {
		r := c.newRequest(c.body, nil)
		leaving := r
		leaving.hangUpAfter = 1 + rand.N(c.latency)*3/4 // at some moment of the work
		c.send(leaving)
		time.Sleep(2*c.latency + 200*time.Millisecond) // a resend that overlaps is at_once's business
		return []request{r}
	})
}

// oneEffectEach repeats a mishap, resends each of its requests until it settles,
// and expects one effect for each. story begins the sentence about a fault.
func (c *checker) oneEffectEach(n int, passed result, story string, mishap func() []request) result {
	return c.repeat(n, func() result {
		before, requests := c.count(nil), mishap()
		for _, r := range requests {
			if a := c.settle(r, c.replayStatus); !a.ok() && a.status != c.replayStatus {
				// The key is stuck only if it still has no final answer after the target has served a new one.
				c.purchase()
				if c.send(r).final() {
					c.giveUp("%s, a resend got %s. If its key settles late, give it more -patience.", story, a)
				}
				return found(wrong, "%s, a key was stuck: its resends still got %s after %s.", story, a, c.patience)
			}
		}
		keys := float64(len(requests))
		switch effects := c.effectsSince(before, nil, keys); {
		case effects != math.Round(effects) || effects < 0:
			c.giveUpAsUneven(effects / keys)
		case effects != keys:
			return found(wrong, "%s, the count showed %v effects in place of %v.", story, effects, keys)
		}
		return passed
	})
}

func (c *checker) changedBody() result {
	return c.repeat(1, func() result {
		used, _ := c.purchase()
		r := c.newRequest(c.otherBody, nil)
		r.key = used.key
		a, effects := c.try(r, 0, http.StatusConflict, http.StatusInternalServerError)
		switch {
		case effects != 0:
			return found(wrong, "A used key with another body made a second effect.")
		case a.status == http.StatusCreated || a.status/100 == 2 && a == c.settle(used):
			return found(wrong, "A used key with another body got %s, a success, though nothing was done.", a)
		case a.ok(): // some servers send their errors with 200 or 303
			c.giveUp("A used key with another body got %s and made no effect. Only you can tell if that is a refusal.", a)
		}
		c.mustWork(c.newRequest(c.otherBody, nil), "-other-body") // or else the refusal was not about the key
		return found(right, "A used key with another body got %s, and made no effect.", a)
	})
}

func (c *checker) anotherUser() result {
	return c.repeat(1, func() result {
		used, _ := c.purchase()
		r := c.newRequest(c.body, c.otherUser)
		r.key = used.key
		before, a := c.count(r.as), c.settle(r)
		time.Sleep(time.Second) // the lag is well known by now, so a missing effect need not cost all the patience
		if c.effectsSince(before, r.as, 0) != 0 && a.ok() {
			return found(right, "Another caller with a used key had an effect of their own.")
		}
		c.mustWork(c.newRequest(c.body, c.otherUser), "-other-user")
		return found(wrong, "Another caller with a used key got %s, and no effect.", a)
	})
}

// mustWork makes sure that what a flag describes has an effect when its key is new.
func (c *checker) mustWork(r request, flag string) {
	if a, effects := c.try(r, anyMove); !a.ok() || effects == 0 {
		c.giveUp("%s does not move the count even with a new key. It got %s.", flag, a)
	}
}

func (c *checker) crash() result {
	var cut atomic.Bool // the target took a request and never answered it
	passed := found(right, "%d restarts came under a stream of requests, and every key settled with 1 effect.", restarts)
	r := c.oneEffectEach(restarts, passed, "After a restart", func() []request { return c.restartUnderLoad(&cut) })
	if r == passed && !cut.Load() {
		c.giveUp("No restart cut a request short. -restart-cmd must kill the target within a second, as kill -9 does.")
	}
	return r
}

// restartUnderLoad sends new requests until the target goes down, and returns them when the command ends.
func (c *checker) restartUnderLoad(cut *atomic.Bool) (stream []request) {
	before, restarted := c.count(nil), make(chan error, 1)
	time.AfterFunc(c.latency+pollPause+rand.N(c.latency), func() { // the stream gets a head start
		restarted <- shell(c.restartCmd, 2*time.Minute, nil) // the new target would hold a pipe open for ever
	})
	var down atomic.Bool
	var clients sync.WaitGroup
	for len(stream) < streamLength && !down.Load() && len(restarted) == 0 {
		r := c.newRequest(c.body, nil)
		stream = append(stream, r)
		clients.Go(func() {
			a := c.send(r)
			down.CompareAndSwap(false, a.down())
			cut.CompareAndSwap(false, errors.Is(a.err, errCut) || a.status == http.StatusBadGateway)
		})
		time.Sleep(max(c.latency/4, time.Millisecond)) // so that the kill finds about four, each at another step
	}
	clients.Wait()
	if err := <-restarted; err != nil {
		c.giveUp("-restart-cmd failed (%v). It must start the target in the background, and return within 2 minutes.", err)
	}
	if (c.count(nil)-before)/c.unit < 0 {
		c.giveUp("The restart set the count back. The target must keep its data through -restart-cmd.")
	}
	return stream
}
