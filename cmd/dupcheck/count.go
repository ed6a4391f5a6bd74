package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/http"
	"os/exec"
	"strings"
	"time"
)

const (
	pollPause = 25 * time.Millisecond
	anyMove   = math.SmallestNonzeroFloat64 // for an effect whose size is not known
)

var errMoves = errors.New("the count moves by itself; use an account or a database that nothing else touches")

// measure returns the number of effects that act causes, as header's owner sees
// them. Effects may come after their answers, so it waits for as many as act
// was promised, and then until the count stands still.
func (c *checker) measure(header http.Header, act func() (promised float64, err error)) (effects float64, err error) {
	before, err := c.count(header)
	if err != nil {
		return 0, err
	}
	promised, err := act()
	if err != nil {
		return 0, err
	}
	answered := time.Now()
	for changed := answered; ; time.Sleep(pollPause) {
		asked := time.Now()
		after, err := c.count(header)
		if err != nil {
			return 0, err
		}
		if now := c.effectsBetween(before, after); now != effects {
			if effects == 0 {
				c.lag = max(c.lag, min(asked.Sub(answered), c.patience))
			}
			effects, changed = now, asked
		}
		stillFor, waited := asked.Sub(changed), asked.Sub(answered)
		if stillFor >= 2*c.lag+pollPause && (math.Abs(effects) >= promised || stillFor > c.patience) {
			return effects, nil
		}
		if waited > 2*(c.patience+c.lag) && stillFor == 0 {
			return 0, errMoves
		}
	}
}

// effectsBetween is the plain difference until the unit is known.
func (c *checker) effectsBetween(before, after *big.Rat) float64 {
	moved, _ := new(big.Rat).Sub(after, before).Float64()
	if c.unit == 0 {
		return moved
	}
	// A server that keeps money in floating point is a little off each time.
	effects := moved / c.unit
	if whole := math.Round(effects); whole != 0 && math.Abs(effects-whole) < 0.001 {
		return whole
	}
	return effects
}

// watch returns errMoves unless the count stands still for the duration.
func (c *checker) watch(duration time.Duration) error {
	const looks = 5
	before, err := c.count(c.header)
	for i := 0; i < looks && err == nil; i++ {
		time.Sleep(duration / looks)
		var now *big.Rat
		if now, err = c.count(c.header); err == nil && now.Cmp(before) != 0 {
			return errMoves
		}
	}
	return err
}

// count has patience only once the target has worked, so that a typing mistake shows at once.
func (c *checker) count(header http.Header) (*big.Rat, error) {
	for deadline := time.Now().Add(c.patience); ; time.Sleep(10 * pollPause) {
		text, err := c.readCount(header)
		if err == nil {
			if n, ok := new(big.Rat).SetString(strings.TrimSpace(text)); ok {
				return n, nil
			}
			err = fmt.Errorf("%s is not a number or an array", c.quote(text))
		}
		if c.latency == 0 || time.Now().After(deadline) {
			return nil, fmt.Errorf("cannot read the count: %w", err)
		}
	}
}

func (c *checker) readCount(header http.Header) (string, error) {
	if c.countCmd != "" {
		ctx, cancel := context.WithTimeout(context.Background(), c.patience)
		defer cancel()
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, "sh", "-c", c.countCmd)
		cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
		out, err := cmd.Output()
		if err != nil || len(bytes.TrimSpace(out)) == 0 {
			return "", fmt.Errorf("-count-cmd printed no number (%s) %s", cmd.ProcessState, c.quote(stderr.String()))
		}
		return string(out), nil
	}

	a := c.send(request{method: http.MethodGet, url: c.countURL, header: header})
	if a.status/100 != 2 {
		return "", fmt.Errorf("the GET got %s", c.describe(a))
	}
	pointer := c.countURL.Fragment
	if pointer != "" && pointer[0] != '/' {
		pointer = "/" + pointer
	}
	switch value := flatten(a.body)[pointer]; value {
	case "":
		return "", fmt.Errorf("no number or array is at #%s in the answer, which is %s", pointer, c.describe(a))
	case "null": // how Go writes an empty list, and SQL the sum of no rows
		return "0", nil
	default:
		return value, nil
	}
}
