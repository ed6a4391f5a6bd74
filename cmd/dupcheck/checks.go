package main

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const hangUps = 4

type check struct {
	name  string
	run   func(*checker) (detail string, err error)
	guide string // the headings that explain a wrong verdict
}

const (
	twoCommits = `"The obvious way, and why it charges twice"`
	oneCommit  = `"One transaction"`
)

// new_key is first because the others need what it proves: that the same request can be made again.
var checks = []check{
	{"new_key", (*checker).newKey, `"The client's half"`},
	{"resend", (*checker).resend, oneCommit},
	{"at_once", (*checker).atOnce, twoCommits},
	{"hang_up", (*checker).hangUp, twoCommits},
	{"changed_body", (*checker).changedBody, oneCommit},
	{"other_user", (*checker).anotherUser, oneCommit},
	{"crash", (*checker).crash, twoCommits + " and \"Why nobody sees `processing`\""},
}

func (c *checker) newKey() (string, error) {
	if err := c.learn(); err != nil {
		return "", err
	}
	again := c.first
	again.key = newUUID()
	hasBusinessKey := strings.Contains(c.body, placeholder)
	a, effects, err := c.try(again, http.StatusConflict)
	switch {
	case err != nil:
		return "", err
	case effects == 1:
		return fmt.Sprintf("The same body with a new key made a second effect (%+.10g on the count)", c.unit), nil
	case effects != 0:
		return "", c.uneven(effects)
	case a.busy():
		return "", c.refused(a)
	case hasBusinessKey:
		return "", skipped(fmt.Sprintf("A new key got %s and made no effect. A business key may be the reason", a))
	}

	c.stopped = fmt.Errorf("a new key made no second effect, so no other check can run. A business key may be the reason "+
		"(write %s as its value), or the points ran out, or the count is one page of a list; the answer was %s", placeholder, c.describe(a))
	// Only the first answer again is a lie, and only if the count can still move.
	if c.otherBody != "" && len(differences(a, c.firstAnswer)) == 0 && c.works(c.header, c.otherBody, "-other-body") == nil {
		return "", fault{"A new key got the first answer again and made no effect, so nobody can buy a thing twice", true}
	}
	return "", c.stopped
}

func (c *checker) resend() (string, error) {
	err := c.repeat(1, func(int) error {
		r, first, err := c.control()
		if err != nil {
			return err
		}
		var second, third answer
		more, err := c.measure(c.header, func() (float64, error) {
			second = c.settle(r)
			third = c.settle(r, second.status)
			return 0, nil
		})
		switch {
		case err != nil:
			return err
		case more != 0:
			return fault{what: fmt.Sprintf("3 sends with one %s made %.3g effects", c.keyHeader, 1+more)}
		}
		for _, a := range []answer{second, third} {
			if err := c.judgeReplay(r, first, a); err != nil {
				return err
			}
			c.volatile = append(c.volatile, differences(first, a)...)
		}
		return nil
	})
	if c.volatile = slices.Compact(slices.Sorted(slices.Values(c.volatile))); len(c.volatile) > 0 {
		parts := c.quote(strings.Join(c.volatile, ", "))
		return "3 sends made 1 effect. Their answers differ in " + strings.ReplaceAll(parts, "|", `\|`), err
	}
	return "3 sends made 1 effect, and got the same answer", err
}

// judgeReplay asks only that a tells the client of its success. Its status, and
// any part but the id, may differ from the first answer.
func (c *checker) judgeReplay(r request, first, a answer) error {
	if a.id() != "" && first.id() != "" && a.id() != first.id() && a.ok() {
		return fault{"A resend made no effect, but its answer has another id than the first", true}
	}
	if a.ok() {
		return nil
	}
	if _, _, err := c.control(); err != nil {
		return err
	}
	if c.send(r).ok() {
		return doubt("a resend worked only at times; it got " + c.describe(a))
	}
	c.replaysWith = a.status // the other checks must not take it for a stuck key
	if a.id() != "" && a.id() == first.id() || len(a.body) > 0 && bytes.Equal(a.body, first.body) {
		return nil
	}
	return fault{fmt.Sprintf("A resend got %s in place of the first answer, so a success looks like a failure", a), true}
}

func (c *checker) atOnce() (string, error) {
	statuses := map[string]bool{}
	err := c.repeat(c.rounds, func(int) error {
		r := c.newRequest(c.header, c.body)
		return c.oneEffectEach(fmt.Sprintf("Sent %d times at once and then again", c.copies), func() ([]request, error) {
			for _, a := range c.burst(r) {
				statuses[a.String()] = true
			}
			return []request{r}, nil
		})
	})
	return fmt.Sprintf("%s of %d copies made 1 effect each (answers: %s)",
		plural(c.rounds, "burst"), c.copies, strings.Join(slices.Sorted(maps.Keys(statuses)), ", ")), err
}

// burst holds back the last byte of every copy, and then releases them together.
func (c *checker) burst(r request) []answer {
	answers := make([]answer, c.copies)
	ready, gate := make(chan struct{}, c.copies), make(chan struct{})
	var copies sync.WaitGroup
	for i := range answers {
		copies.Go(func() { answers[i] = c.sendOnCue(r, func() { ready <- struct{}{}; <-gate }) })
	}
	// A server with one thread and a short queue never lets them all connect.
	for waiting, late := c.copies, time.After(time.Second); waiting > 0; waiting-- {
		select {
		case <-ready:
		case <-late:
			waiting = 0
		}
	}
	close(gate)
	copies.Wait()
	return answers
}

func (c *checker) hangUp() (string, error) {
	return fmt.Sprintf("%d clients hung up and resent, and made 1 effect each", hangUps), c.repeat(hangUps, func(i int) error {
		r := c.newRequest(c.header, c.body)
		return c.oneEffectEach("After a hang-up", func() ([]request, error) {
			conn, err := c.write(r, func() {})
			if err != nil {
				return nil, c.refused(answer{err: err})
			}
			time.Sleep(c.latency * time.Duration(i%hangUps) / hangUps) // each at another moment of the work
			conn.Close()
			time.Sleep(2*c.latency + 200*time.Millisecond) // a resend that overlaps is at_once's business
			return []request{r}, nil
		})
	})
}

func (c *checker) changedBody() (string, error) {
	if c.otherBody == "" {
		return "", skipped("Needs -other-body")
	}
	var a answer
	err := c.repeat(1, func(int) error {
		r, first, err := c.control()
		if err != nil {
			return err
		}
		r.body = c.newRequest(c.header, c.otherBody).body
		effects, err := c.measure(c.header, func() (float64, error) {
			a = c.settle(r, http.StatusConflict, http.StatusInternalServerError)
			return 0, nil
		})
		switch {
		case err != nil:
			return err
		case effects != 0:
			return fault{what: "A used key with another body made a second effect"}
		case a.ok() && c.repeats(first, a):
			return fault{fmt.Sprintf("A used key with another body got %s, a success, though nothing was done", a), true}
		case a.ok() || a.busy():
			return doubt("a used key with another body made no effect, but only you can tell if this is a refusal: " + c.describe(a))
		}
		return nil
	})
	if err == nil {
		err = c.works(c.header, c.otherBody, "-other-body") // or else the refusal was not about the key
	}
	return fmt.Sprintf("A used key with another body got %s, and made no effect", a), err
}

// repeats reports whether a claims the success of first. Its status is not
// enough, since some servers send their errors with 200 or 303.
func (c *checker) repeats(first, a answer) bool {
	return a.status == http.StatusCreated || !slices.ContainsFunc(differences(first, a), func(part string) bool {
		return part == "body" || part == "Location" && a.status/100 == 3 || !slices.Contains(c.volatile, part)
	})
}

func (c *checker) anotherUser() (string, error) {
	if len(c.otherUser) == 0 {
		return "", skipped("Needs -other-user")
	}
	return "Another caller with a used key had an effect of their own", c.repeat(1, func(int) error {
		used, _, err := c.control()
		if err != nil {
			return err
		}
		r := c.newRequest(c.otherUser, c.body)
		r.key = used.key
		var a answer
		effects, err := c.measure(r.header, func() (float64, error) {
			// By now the lag is well known, so a missing effect need not cost all the patience.
			a = c.settle(r)
			time.Sleep(min(time.Second+4*c.lag, c.patience))
			return 0, nil
		})
		if err != nil {
			return doubt("as -other-user, " + err.Error())
		}
		if a.ok() && effects != 0 {
			return nil
		}
		if err := c.works(c.otherUser, c.body, "-other-user"); err != nil {
			return err
		}
		return fault{what: fmt.Sprintf("Another caller with a used key got %s, and no effect", a)}
	})
}

// try settles r, and measures its effects as its sender sees them.
func (c *checker) try(r request, alsoFinal ...int) (a answer, effects float64, err error) {
	effects, err = c.measure(r.header, func() (float64, error) {
		if a = c.settle(r, alsoFinal...); a.ok() {
			return anyMove, nil
		}
		return 0, nil
	})
	return a, effects, err
}

// works makes sure that what a flag describes has an effect when its key is new.
func (c *checker) works(header http.Header, body, flag string) error {
	a, effects, err := c.try(c.newRequest(header, body))
	if err == nil && (!a.ok() || effects == 0) {
		return doubt(fmt.Sprintf("%s does not move the count even with a new key; it got %s", flag, c.describe(a)))
	}
	return err
}
