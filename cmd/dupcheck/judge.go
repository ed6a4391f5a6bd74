package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"
)

// A checker is one run, and what it has learnt about the target.
type checker struct {
	*options
	progress io.Writer

	first       request
	firstAnswer answer
	unit        float64       // what one effect does to the count
	lag         time.Duration // the longest from an answer until the count shows its effect
	latency     time.Duration // of a request with a new key
	volatile    []string      // the parts in which a replay differs from its first answer
	replaysWith int           // the status of a replay, if it is not a success
	stopped     error         // why no more checks can run
}

// A check that does not pass ends in one of these errors. Any other stops the run.
type (
	// A fault is behaviour that is wrong. Unless it is sure, the only witness is
	// the count, which somebody else could have moved.
	fault struct {
		what string
		sure bool
	}
	doubt   string // this check cannot be judged, but the next may be
	skipped string // this check does not apply
)

func (f fault) Error() string   { return f.what }
func (d doubt) Error() string   { return string(d) }
func (s skipped) Error() string { return string(s) }

func (c *checker) checkAll() []result {
	fmt.Fprintf(c.progress, "These requests to %s%s are real. Expect about %d effects, and more if it makes doubles.\n",
		c.target.Host, c.target.EscapedPath(), c.rounds+hangUps+7)
	if c.restartCmd != "" {
		fmt.Fprintf(c.progress, "The %d restarts add up to %d.\n", restarts, restarts*streamLength)
	}
	started := time.Now()
	results := make([]result, len(checks))
	suspect := false
	for i, check := range checks {
		results[i] = result{Name: check.name, Verdict: notTested, Detail: "Not reached.", unjudged: true}
		if c.stopped == nil {
			fmt.Fprintf(c.progress, "%s ", check.name)
			detail, err := check.run(c)
			results[i] = c.conclude(check, detail, err)
			suspect = suspect || c.stopped == nil && results[i].unjudged || results[i].Verdict == wrong
			fmt.Fprintln(c.progress, "", results[i].Verdict)
		}
	}

	// Whatever else could have moved the count gets as long again to show itself.
	if suspect {
		fmt.Fprintln(c.progress, "Making sure that the count does not move by itself.")
		if err := c.watch(min(time.Since(started), c.patience)); errors.Is(err, errMoves) {
			c.stopped = err
		}
	}
	if errors.Is(c.stopped, errMoves) {
		for i, r := range results {
			results[i] = result{Name: r.Name, Verdict: notTested, Detail: "Could not judge.", unjudged: true}
		}
		results[0].advice = sentence(errMoves)
	}
	fmt.Fprintln(c.progress)
	return results
}

func (c *checker) conclude(check check, detail string, err error) result {
	r := result{Name: check.name, Verdict: notTested}
	switch {
	case err == nil:
		r.Verdict, r.Detail = right, detail+"."
	case errors.As(err, new(fault)):
		r.Verdict, r.Detail, r.advice = wrong, err.Error()+".", "See "+check.guide+" in docs/guide.md."
	case errors.As(err, new(skipped)):
		r.Detail = err.Error() + "."
	default:
		r.Detail, r.advice, r.unjudged = "Could not judge.", sentence(err), true
		if !errors.As(err, new(doubt)) {
			c.stopped = err
		}
	}
	return r
}

// learn sends the first request, to see what one effect does to the count.
func (c *checker) learn() error {
	c.first = c.newRequest(c.header, c.body)
	moved, err := c.measure(c.header, func() (float64, error) {
		sent := time.Now()
		if c.firstAnswer = c.send(c.first); !c.firstAnswer.ok() {
			return 0, fmt.Errorf("the first request got %s", c.describe(c.firstAnswer))
		}
		c.latency = time.Since(sent)
		return anyMove, nil
	})
	if err != nil {
		return err
	}
	if moved == 0 {
		return fmt.Errorf("the first request did not move the count in %s (is the count one full page of a list?); it got %s",
			c.patience, c.describe(c.firstAnswer))
	}
	c.unit = moved
	return c.watch(time.Second)
}

// control makes an ordinary purchase, which must have exactly one effect. If it
// does not, the points have run out or the count is of no use, and a surprise
// just before it proves nothing.
func (c *checker) control() (r request, a answer, err error) {
	r = c.newRequest(c.header, c.body)
	effects, err := c.measure(c.header, func() (float64, error) {
		sent := time.Now()
		if a = c.settle(r); !a.ok() {
			return 0, c.refused(a)
		}
		c.latency = time.Since(sent)
		return 1, nil
	})
	if err == nil && effects != 1 {
		err = c.uneven(effects)
	}
	return r, a, err
}

func (c *checker) refused(a answer) error {
	return fmt.Errorf("the target stopped accepting new requests (have the points or the stock run out?); it gave %s", c.describe(a))
}

func (c *checker) uneven(effects float64) error {
	return fmt.Errorf("the first request moved the count by %.10g, but a later one by %.10g; "+
		"the count must not move by itself, be one page of a list, or follow a price that changes", c.unit, effects*c.unit)
}

// repeat runs n trials, and stops at a fault that is sure or is seen twice. One
// that is seen once earns more trials, and is never a pass.
func (c *checker) repeat(n int, trial func(i int) error) error {
	var seen error
	for i := 0; i < n || seen != nil && i < 2*n+2; i++ {
		fmt.Fprint(c.progress, ".")
		err := trial(i)
		f, isFault := errors.AsType[fault](err)
		switch {
		case err == nil:
		case !isFault || f.sure:
			return err
		case seen != nil:
			return fault{what: fmt.Sprintf("%s (2 of %d tries failed)", f.what, i+1)}
		default:
			seen = err
		}
	}
	if seen != nil {
		return doubt(fmt.Sprintf("%q, but only once in %d tries; that is a rare fault, or the count moves by itself", seen, 2*n+2))
	}
	return nil
}

// oneEffectEach runs a mishap, resends each of its requests until it settles,
// and expects one effect for each. story begins the sentence about a fault.
func (c *checker) oneEffectEach(story string, mishap func() ([]request, error)) error {
	var keys, promised float64
	var refusal answer
	effects, err := c.measure(c.header, func() (float64, error) {
		requests, err := mishap()
		for i := 0; i < len(requests) && err == nil; i++ {
			var a answer
			if a, err = c.resettle(story, requests[i]); a.ok() || a.err == nil && a.status == c.replaysWith {
				promised++
			} else {
				refusal = a
			}
			keys++
		}
		return promised, err
	})
	if err != nil || effects == keys {
		return err
	}
	if _, _, err := c.control(); err != nil {
		return err
	}
	switch {
	case effects != math.Round(effects) || effects < 0:
		return c.uneven(effects / keys)
	case effects > keys || effects < promised:
		return fault{what: fmt.Sprintf("%s, %s made %s", story, plural(keys, "key"), plural(effects, "effect"))}
	default:
		return doubt("a request had no effect, and was refused with " + c.describe(refusal))
	}
}

// resettle settles a key that has been sent before. The key is stuck only if it
// still has no final answer after the target has served a new one.
func (c *checker) resettle(story string, r request) (answer, error) {
	a := c.settle(r, c.replaysWith)
	if a.final() || a.err == nil && a.status == c.replaysWith {
		return a, nil
	}
	if _, _, err := c.control(); err != nil {
		return a, err
	}
	if c.send(r).final() {
		return a, doubt(fmt.Sprintf("a key settled just after %s; give it more -patience", c.patience))
	}
	return a, fault{fmt.Sprintf("%s, a key was stuck: its resends still got %s after %s", story, a, c.patience), true}
}

func sentence(err error) string {
	return strings.ToUpper(err.Error()[:1]) + err.Error()[1:] + "."
}

func plural[N int | float64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%v %ss", n, noun)
}
