package main

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	pollPause = 25 * time.Millisecond
	anyChange = math.SmallestNonzeroFloat64 // This stands for an effect whose size is not known.
	maxOutput = 1024                        // -count-cmd may print this many bytes.

	changesByItself = "The count changes by itself. Use an account or a database that nothing else touches."
	needsPatience   = "If the target is slow, or slow to start, give it more -patience."
)

var (
	errLongOutput = fmt.Errorf("-count-cmd printed more than the limit of %d bytes", maxOutput)
	errFailedGET  = errors.New("the GET for -count failed")
)

// effectsSince returns the effects since the count was before. An effect may show
// some time after its response, so it first waits for the awaited number of them.
// user has the headers of -other-user, or is nil for the usual sender.
func (c *checker) effectsSince(before float64, user http.Header, awaited float64) float64 {
	return c.watchCount(before, user, func(effects float64) bool { return math.Abs(effects) >= awaited })
}

// watchCount returns the effects when the count has stopped changing. If they are as
// expected, a short quiet time is enough. If not, it waits for all of -patience.
func (c *checker) watchCount(before float64, user http.Header, expected func(effects float64) bool) (effects float64) {
	started := time.Now()
	for changed := started; ; time.Sleep(max(pollPause, time.Since(changed)/8)) {
		asked := time.Now()
		now := (c.count(user) - before) / c.unit
		if whole := math.Round(now); math.Abs(now-whole) < 0.001 && (whole != 0 || math.Abs(now) < 1e-9) {
			now = whole // Floating-point numbers have small rounding errors.
		}
		if now != effects {
			if asked.Sub(started) > 2*c.patience {
				c.giveUp(changesByItself)
			}
			c.lag = max(c.lag, min(asked.Sub(started), c.patience))
			effects, changed = now, asked
		}
		if quiet := asked.Sub(changed); quiet >= 2*c.lag+pollPause && (expected(effects) || quiet > c.patience) {
			return effects
		}
	}
}

// count reads the count. The target may be restarting, so count keeps trying for -patience.
func (c *checker) count(user http.Header) float64 {
	for deadline := time.Now().Add(c.patience); ; time.Sleep(4 * pollPause) {
		n, err := c.readCount(user)
		switch {
		case err == nil:
			return n
		case errors.Is(err, errLongOutput), errors.Is(err, errTooLarge), errors.Is(err, errTooDeep):
			c.giveUp("Cannot read the count: %v.", err)
		case time.Now().After(deadline):
			c.giveUpAsDown(fmt.Sprintf("Cannot read the count for %s: %v.", c.patience, err))
		}
	}
}

func (c *checker) readCount(user http.Header) (float64, error) {
	if c.countCmd != "" {
		return c.runCountCmd()
	}
	got := c.send(request{method: http.MethodGet, url: c.countURL, user: user})
	switch {
	case got.err != nil:
		return 0, fmt.Errorf("%w with no response (%w)", errFailedGET, got.err)
	case !got.ok():
		return 0, fmt.Errorf("%w with %s", errFailedGET, got)
	}
	text, err := got.at(c.countPointer)
	if err != nil {
		return 0, err
	}
	if text == "null" { // Go writes an empty list as null, and SQL's sum of no rows is null too.
		text = "0"
	}
	if n, ok := number(text); ok {
		return n, nil
	}
	return 0, fmt.Errorf("the GET for -count got %s, with no number or array at #%s (a pointer looks like #/balance)", got, c.countPointer)
}

func (c *checker) runCountCmd() (float64, error) {
	var out shortOutput
	err := c.shell(command{text: c.countCmd, timeout: c.patience, stdout: &out})
	n, ok := number(string(out))
	switch {
	case len(out) > maxOutput:
		return 0, errLongOutput
	case ok: // A number counts even if the command fails, because grep -c fails when it prints 0.
		return n, nil
	case err != nil:
		return 0, fmt.Errorf("-count-cmd failed (%w)", err)
	}
	return 0, errors.New("-count-cmd must print only a number")
}

func number(text string) (float64, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

// A shortOutput collects a command's output. Past the limit it returns an error, which closes the command's pipe.
type shortOutput []byte

func (o *shortOutput) Write(p []byte) (int, error) {
	if *o = append(*o, p...); len(*o) > maxOutput {
		return 0, errLongOutput
	}
	return len(p), nil
}
