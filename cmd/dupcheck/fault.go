package main

import (
	"fmt"
	"slices"
	"strings"
)

// A fault is the evidence for a wrong verdict.
type fault struct {
	summary  string // This is one sentence, for the report's table.
	sent     string
	received string
	count    string
	cause    cause
}

// lines returns everything but the summary.
func (f *fault) lines() []string {
	return []string{
		"Sent: " + f.sent + ".",
		"Received: " + f.received + ".",
		"Count: " + f.count + ".",
		"Likely cause: " + f.cause.text,
		"Cure: " + f.cause.cure,
	}
}

// describeCount says what the count did, and what it should have done.
func (c *checker) describeCount(effects, want float64) string {
	did := "it did not change"
	if effects != 0 {
		did = fmt.Sprintf("it changed by %+.10g, which is %s", effects*c.unit, inWords(effects))
	}
	if effects == want {
		return did + ". That is right"
	}
	return did + ". There should be " + inWords(want)
}

func inWords(effects float64) string {
	switch effects {
	case 0:
		return "no effect"
	case 1:
		return "1 effect"
	}
	return fmt.Sprintf("%.10g effects", effects)
}

// tally lists the different responses, as in "201, 409 request_in_progress (9 times)".
func tally(sent []exchange) string {
	var kinds []string
	times := map[string]int{}
	for _, e := range sent {
		kind := e.String()
		if times[kind]++; times[kind] == 1 {
			kinds = append(kinds, kind)
		}
	}
	slices.Sort(kinds)
	for i, kind := range kinds {
		if times[kind] > 1 {
			kinds[i] = fmt.Sprintf("%s (%d times)", kind, times[kind])
		}
	}
	return strings.Join(kinds, ", ")
}
