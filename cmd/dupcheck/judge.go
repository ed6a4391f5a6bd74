package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"time"
)

// A checker is one run of dupcheck. It holds what the run has learnt about the target.
type checker struct {
	*options
	progress io.Writer
	dial     func(network, address string) (net.Conn, error)
	shell    func(command) error
	breakage breakage

	first         exchange          // This is the first purchase.
	unit          float64           // One effect changes the count by this much. It is 1 until that is known.
	lag           time.Duration     // The count has taken at most this long to show an effect after its response.
	latencies     []time.Duration   // These are the times of the purchases that were sent alone.
	moment        float64           // This is nextMoment's last result, as a fraction of the latency.
	replayStatus  int               // The resend of a success gets this status. It may be 409.
	replaysKeepID bool              // A first response and its replay name the same result.
	faults        map[string]*fault // These are the wrong verdicts so far, by the name of the check.
	afterCommand  string            // This is the advice to give if the target stops working after a user's command.
	stopped       bool              // No more checks can run.
}

func newChecker(o *options, progress io.Writer) *checker {
	dialer := &net.Dialer{Timeout: o.patience}
	return &checker{options: o, progress: progress, dial: dialer.Dial, shell: runShell, unit: 1, faults: map[string]*fault{}}
}

// judge runs one check. Before the first check, it makes the first purchase.
func (c *checker) judge(check func(*checker) result) (r result) {
	isFirst := !c.first.ok()
	defer func() {
		if reason := recover(); reason != nil {
			r = reason.(result) // A panic that did not come from endCheck panics again here.
		}
		if name := c.headerLike(mayCarryKey); isFirst && c.stopped && name != "" {
			r.Detail += fmt.Sprintf(" If %s carries the key, add -key-header %[1]s.", name)
		}
	}()
	if isFirst {
		c.firstPurchase()
		if !c.selected("resend") { // Other checks need to know what a replay looks like.
			c.resendAndLearn(c.first.request, c.first.response)
		}
	}
	return check(c)
}

// endCheck ends the check from any depth, as t.Fatal ends a test.
func endCheck(r result) { panic(r) }

// giveUp ends the check without a verdict, and stops the run.
func (c *checker) giveUp(format string, args ...any) {
	c.stopped = true
	endCheck(found(notTested, "Could not judge. "+format, args...))
}

// giveUpAsDown is giveUp for a target that has stopped working.
func (c *checker) giveUpAsDown(what string) {
	if c.afterCommand != "" {
		what += " " + c.afterCommand
	}
	c.giveUp("%s %s", what, needsPatience)
}

func (c *checker) giveUpAsUneven(effects float64) {
	c.giveUp("The first purchase changed the count by %.10g, but a later one changed it by %.10g. "+
		"Every purchase must change it by the same amount. The count may change by itself, "+
		"it may be one page of a list, or it may follow a price that changes.", c.unit, effects*c.unit)
}

// verdict is wrong if there is a fault. Otherwise it is right, with the given detail.
func verdict(f *fault, format string, args ...any) result {
	if f != nil {
		return wrongBy(f)
	}
	return found(right, format, args...)
}

// repeat runs n rounds of a check, and returns a fault if one is proven.
//
// Somebody else could change the count, and that would look like a fault. So a fault is
// proven only if it appears twice, an ordinary purchase works after each time, and the
// count then stays the same. After a first fault, repeat runs extra rounds to find a second.
func (c *checker) repeat(n int, round func() *fault) *fault {
	var seen *fault
	started, most := time.Now(), 2*n+2
	for i := 0; i < n || seen != nil && i < most; i++ {
		fmt.Fprint(c.progress, ".")
		f := round()
		if f == nil {
			continue
		}
		c.purchase()
		if seen != nil {
			before := c.count(nil)
			// If something else changed the count twice, it will probably do so again in this time.
			time.Sleep(min(3*time.Since(started), c.patience))
			if c.count(nil) != before {
				c.giveUp(changesByItself)
			}
			return f
		}
		seen = f
	}
	if seen != nil {
		c.giveUp("%s That happened only once in %d rounds. Either the fault is rare, or something else changes the count.", seen.summary, most)
	}
	return nil
}

// firstPurchase sends the plain request, and learns what one effect does to the count.
func (c *checker) firstPurchase() {
	r := c.newRequest(c.body)
	before, err := c.readCount(nil)
	if err != nil {
		// If the target rejects every request, the plain request's error is more useful than the count's.
		if errors.Is(err, errFailedGET) {
			c.mustSucceed(c.send(r))
		}
		c.giveUp("Cannot read the count: %v.", err)
	}
	got := c.settle(r, http.StatusConflict)
	c.mustSucceed(got)
	c.latencies = append(c.latencies, got.took)

	change := c.effectsSince(before, nil, anyChange)
	if change == 0 {
		c.giveUp("The plain request got %s, but did not change the count in %s. "+
			"Check that the count belongs to this account, and that it is not one full page of a list.", got, c.patience)
	}
	c.first, c.unit = exchange{r, got}, change
}

// mustSucceed ends the run if got, the response to the plain request, is not a success.
func (c *checker) mustSucceed(got response) {
	advice := "Send it with curl -i, and read the response's body."
	switch {
	case got.ok():
		return
	case got.err != nil:
		advice = "Check the URL, and that the server is running."
	case got.status == http.StatusUnauthorized || got.status == http.StatusForbidden:
		advice = "Check the token, cookie or password that it carries."
	case got.status == http.StatusNotFound || got.status == http.StatusMethodNotAllowed:
		advice = "Check its path and its method."
	case got.status >= 500:
		advice = "Look for the error in the server's log."
	}
	c.giveUp("The plain request fails, before any duplicate is sent. It got %s. %s", got, advice)
}

// purchase sends an ordinary request, which must have exactly one effect. If it does not,
// the account is empty or the count is unreliable. A fault just before it then proves nothing.
func (c *checker) purchase() (request, response) { return c.purchaseAt(c.target) }

func (c *checker) purchaseAt(url string) (request, response) {
	r := c.newRequest(c.body)
	r.url = url
	got, effects := c.measure(r, anyChange)
	switch {
	case !got.ok():
		c.giveUp("A new request got %s. Has the balance or the stock run out?", got)
	case effects != 1:
		c.giveUpAsUneven(effects)
	}
	return r, got
}

// measure settles r, and returns its response and its effects on its sender's count.
// After a success, it waits for the awaited number of effects. That is 0 for a used key.
func (c *checker) measure(r request, awaited float64, alsoFinal ...int) (response, float64) {
	before := c.count(r.user)
	got := c.settle(r, alsoFinal...)
	switch isNew := awaited > 0; {
	case got.status >= 500 && isNew && r.user == nil:
		c.giveUpAsDown(fmt.Sprintf("A new key still got %s after %s of resends. If the target has stored that error, see %s.",
			got, c.patience, otherFailures))
	case got.down():
		c.giveUpAsDown(fmt.Sprintf("A request and its resends got %s for %s.", got, c.patience))
	case !got.ok():
		awaited = 0
	case isNew:
		c.latencies = append(c.latencies, got.took)
	}
	return got, c.effectsSince(before, r.user, awaited)
}

// latency is how long the work takes. It is the median of the last five purchases, because any one of them may have been delayed.
func (c *checker) latency() time.Duration {
	if len(c.latencies) == 0 {
		return 0
	}
	latest := slices.Sorted(slices.Values(c.latencies[max(0, len(c.latencies)-5):]))
	return latest[(len(latest)-1)/2]
}

// nextMoment returns some time within the work. Random times would leave gaps. Steps
// of the golden ratio cover the work evenly, however many steps are taken.
func (c *checker) nextMoment() time.Duration {
	c.moment = math.Mod(c.moment+math.Phi, 1)
	return time.Duration(c.moment * float64(c.latency()))
}
