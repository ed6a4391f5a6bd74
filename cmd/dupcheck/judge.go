package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

const (
	right, wrong, notTested = "right", "wrong", "not_tested"

	pollPause     = 25 * time.Millisecond
	anyMove       = math.SmallestNonzeroFloat64 // for an effect whose size is not known
	movesByItself = "The count moves by itself. Use an account or a database that nothing else touches."
)

// A checker is one run, and what it has learnt about the target.
type checker struct {
	*options
	progress io.Writer

	unit         float64       // what one effect does to the count; 1 until that is known
	lag          time.Duration // the longest from an answer until the count shows its effect
	latency      time.Duration // of a request with a new key
	replayStatus int           // what a resend gets when its key is settled, even if that is 409
	stopped      bool          // no more checks can run
}

// A result is one row of the report.
type result struct {
	Name    string `json:"name"`
	Verdict string `json:"verdict"`
	Detail  string `json:"detail"`
}

func found(verdict, format string, args ...any) result {
	return result{Verdict: verdict, Detail: fmt.Sprintf(format, args...)}
}

// giveUp ends the check from any depth, as t.Fatal ends a test, and the run with it.
func (c *checker) giveUp(format string, args ...any) {
	c.stopped = true
	panic(found(notTested, "Could not judge. "+format, args...))
}

func (c *checker) judge(check func(*checker) result) (r result) {
	defer func() {
		if reason := recover(); reason != nil {
			r = reason.(result) // any other panic goes on
		}
	}()
	return check(c)
}

// repeat runs a trial n times. Somebody else could move the count, so a fault is
// believed only if it is seen twice, an ordinary purchase works after each, and
// the count then stands still. A fault that is seen once earns more trials.
func (c *checker) repeat(n int, trial func() result) (r result) {
	started, seen := time.Now(), ""
	for i := 0; i < n || seen != "" && i < 2*n+2; i++ {
		fmt.Fprint(c.progress, ".")
		if r = trial(); r.Verdict == right {
			continue
		}
		c.purchase()
		if seen != "" {
			before := c.count(nil)
			time.Sleep(min(3*time.Since(started), c.patience)) // what moved it twice would most likely move it again
			if c.count(nil) != before {
				c.giveUp(movesByItself)
			}
			return r
		}
		seen = r.Detail
	}
	if seen != "" {
		c.giveUp("%s That happened only once in %d tries: it is a rare fault, or the count moves by itself.", seen, 2*n+2)
	}
	return r
}

// purchase makes an ordinary request, which must have exactly one effect. If it
// does not, the points have run out or the count is of no use, and a surprise
// just before it proves nothing.
func (c *checker) purchase() (request, answer) {
	r := c.newRequest(c.body, nil)
	a, effects := c.try(r, anyMove)
	if !a.ok() {
		c.giveUp("A new request got %s. Have the points or the stock run out?", a)
	}
	if effects != 1 {
		c.giveUpAsUneven(effects)
	}
	return r, a
}

func (c *checker) giveUpAsUneven(effects float64) {
	c.giveUp("The first request moved the count by %.10g, but a later one by %.10g. "+
		"The count must not move by itself, be one page of a list, or follow a price that changes.", c.unit, effects*c.unit)
}

// try settles r, and returns its effects as its sender sees them. promised is what a success must bring.
func (c *checker) try(r request, promised float64, alsoFinal ...int) (answer, float64) {
	before, sent := c.count(r.as), time.Now()
	a := c.settle(r, alsoFinal...)
	switch {
	case a.down():
		c.giveUp("A request and its resends got %s for %s.", a, c.patience)
	case !a.ok():
		promised = 0
	case promised > 0:
		c.latency = time.Since(sent)
	}
	return a, c.effectsSince(before, r.as, promised)
}

// effectsSince waits for the promised effects, which may come after their
// answers, and then until the count stands still.
func (c *checker) effectsSince(before float64, as http.Header, promised float64) (effects float64) {
	answered := time.Now()
	for changed := answered; ; time.Sleep(pollPause) {
		asked := time.Now()
		now := (c.count(as) - before) / c.unit
		if whole := math.Round(now); whole != 0 && math.Abs(now-whole) < 0.001 { // floating point is a little off each time
			now = whole
		}
		if now != effects {
			if asked.Sub(answered) > 2*c.patience {
				c.giveUp(movesByItself)
			}
			c.lag = max(c.lag, min(asked.Sub(answered), c.patience))
			effects, changed = now, asked
		}
		if still := asked.Sub(changed); still >= 2*c.lag+pollPause && (math.Abs(effects) >= promised || still > c.patience) {
			return effects
		}
	}
}

// count has patience only once the target has worked, so that a typing mistake shows at once.
func (c *checker) count(as http.Header) float64 {
	for deadline := time.Now().Add(c.patience); ; time.Sleep(4 * pollPause) {
		text, complaint := c.readCount(as)
		if n, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
			return n
		}
		if c.latency == 0 || time.Now().After(deadline) {
			c.giveUp("Cannot read the count: %s.", complaint)
		}
	}
}

// readCount also returns what to say if text is not a number.
func (c *checker) readCount(as http.Header) (text, complaint string) {
	if c.countCmd != "" {
		var out strings.Builder
		err := shell(c.countCmd, c.patience, &out)
		return out.String(), fmt.Sprintf("-count-cmd must print only a number (its error: %v)", err)
	}
	a := c.send(request{method: http.MethodGet, url: c.countURL, as: as})
	if a.ok() {
		text = strings.Replace(a.at(c.countURL.Fragment), "null", "0", 1) // how Go writes an empty list, and SQL the sum of no rows
	}
	return text, fmt.Sprintf("the GET got %s, with no number or array at #%s (a pointer looks like #/balance)", a, c.countURL.Fragment)
}

func shell(command string, timeout time.Duration, stdout io.Writer) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Stdout, cmd.WaitDelay = stdout, time.Second // a child of the shell could hold the output open
	return cmd.Run()
}
