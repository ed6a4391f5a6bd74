package main

// After an error, a good client resends its request until it gets a final response.
// That is called settling the request. This file settles requests, and then judges the count.

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"
)

// An exchange is a request, and the latest response to it.
type exchange struct {
	request
	response
}

// settle resends r until its response is final, for at most -patience.
// It treats the statuses in alsoFinal as final too.
func (c *checker) settle(r request, alsoFinal ...int) response {
	return c.settleBy(time.Now().Add(c.patience), r, alsoFinal)
}

func (c *checker) settleBy(deadline time.Time, r request, alsoFinal []int) response {
	for pause := pollPause; ; pause = min(2*pause, time.Second) {
		got := c.send(r)
		if errors.Is(got.err, errTooLarge) {
			c.giveUp("A request got %s.", got)
		}
		if got.final() || got.err == nil && slices.Contains(alsoFinal, got.status) || time.Now().After(deadline) {
			return got
		}
		time.Sleep(pause)
	}
}

// A trial is one round of a check, in which some requests overlapped, failed or were interrupted.
type trial struct {
	description string     // This says what was sent.
	before      float64    // This was the count before anything was sent.
	sent        []exchange // These have their first responses.
	purchases   int        // Copies of one request are one purchase.
	ifDoubled   cause      // This is the likeliest cause if there are too many effects.
}

// resendAndJudge settles the trial's requests. Each purchase must then have exactly one effect.
func (c *checker) resendAndJudge(t trial) *fault {
	resent := slices.Clone(t.sent)
	f := c.judgeResends(t, resent)
	if f == nil {
		f = c.judgeFirstResponses(t, resent)
	}
	if f != nil {
		f.sent = t.description + ", and then resends"
		f.received = "at first " + tally(t.sent) + ". In the end, " + tally(resent)
	}
	return f
}

// judgeResends settles the requests in resent, and stores their new responses there.
func (c *checker) judgeResends(t trial, resent []exchange) *fault {
	want := float64(t.purchases)

	// In the first pass, only the clients that saw no success resend. If all of them did,
	// the target would repeat a purchase that it had confirmed and lost, and that would hide the loss.
	for _, everybody := range []bool{false, true} {
		for i, e := range resent {
			if everybody || !e.ok() {
				resent[i].response = c.settle(e.request, c.replayStatus)
			}
			if !resent[i].final() && !c.accepts(resent[i].response) {
				return c.stuck(t, resent[i])
			}
		}
		effects := c.effectsSince(t.before, nil, want)
		if i := slices.IndexFunc(resent, func(e exchange) bool { return !c.accepts(e.response) }); i >= 0 {
			return c.refused(t, resent[i], effects)
		}
		f := c.compare(effects, want, c.whyDoubled(t.ifDoubled), successTooEarly)
		if f == nil {
			continue
		}
		if effects > want || !slices.ContainsFunc(resent, func(e exchange) bool { return !e.ok() }) {
			return f
		}
		// This target replays with an error status such as 409, which can also mean
		// "still running". So the missing effect may come with the second pass.
		if everybody {
			f.cause = keySavedFirst
			return f
		}
	}
	return nil
}

// judgeFirstResponses looks for a client that was misled, although the count is right.
func (c *checker) judgeFirstResponses(t trial, resent []exchange) *fault {
	f := &fault{count: c.describeCount(float64(t.purchases), float64(t.purchases))}
	for i, e := range t.sent {
		hasTwin := slices.ContainsFunc(t.sent[:i], e.sameKey) || slices.ContainsFunc(t.sent[i+1:], e.sameKey)
		if hasTwin && c.keyed() && e.saysGiveUp() && !c.accepts(e.response) {
			f.summary = fmt.Sprintf("A copy got a final %s, so its client gives up on a purchase that succeeds.", e.response)
			f.cause = twinNotToldToWait
			return f
		}
		// The count may show one debit for two orders. The ids in the responses then differ.
		if loss := e.lossFrom(resent[i].response); c.replaysKeepID && e.ok() && e.status != http.StatusAccepted && loss != "" {
			f.summary, f.cause = fmt.Sprintf("One copy got %s %s.", e.response, loss), twinNotToldToWait
			if loss == anotherID {
				f.cause = t.ifDoubled
			}
			return f
		}
	}
	return nil
}

func (e exchange) sameKey(other exchange) bool { return e.key == other.key }

// accepts reports whether got is a success, or has the status with which this target replays a success.
func (c *checker) accepts(got response) bool {
	return got.ok() || got.err == nil && got.status == c.replayStatus
}

// stuck is for a request that got no final response. The whole target may only have been
// down. So the key is blamed only if it still fails after a new purchase has succeeded.
func (c *checker) stuck(t trial, e exchange) *fault {
	effects := c.effectsSince(t.before, nil, 0)
	c.purchaseAt(e.url)
	if c.send(e.request).final() {
		c.giveUp("A resend got %s for %s, and a final response only after that. Give the target more -patience.", e.response, c.patience)
	}
	f := &fault{
		summary: fmt.Sprintf("A key is stuck: its resends still got %s after %s.", e.response, c.patience),
		count:   c.describeCount(effects, float64(t.purchases)),
		cause:   keySavedFirst,
	}
	if e.status >= 500 {
		f.cause = failureStored
	}
	return f
}

// refused is for a request whose resend got a final error.
func (c *checker) refused(t trial, e exchange, effects float64) *fault {
	if effects < float64(t.purchases) {
		c.purchaseAt(e.url)
		c.giveUp("A resend got %s and made no effect. It followed %s. Only you can tell whether that refusal is right.",
			e.response, t.description)
	}
	return &fault{
		summary: fmt.Sprintf("A resend got %s although the purchase was made, so a success looks like a failure.", e.response),
		count:   c.describeCount(effects, float64(t.purchases)),
		cause:   separateCommits,
	}
}

// compare returns a fault unless the number of effects is right. The caller adds what was sent and received.
func (c *checker) compare(effects, want float64, ifTooMany, ifTooFew cause) *fault {
	if effects != math.Round(effects) || effects < 0 {
		c.giveUpAsUneven(effects / max(want, 1))
	}
	if effects == want {
		return nil
	}
	f := &fault{
		summary: fmt.Sprintf("The count showed %s instead of %v.", inWords(effects), want),
		count:   c.describeCount(effects, want),
		cause:   ifTooFew,
	}
	if effects > want {
		f.cause = ifTooMany
	}
	return f
}
