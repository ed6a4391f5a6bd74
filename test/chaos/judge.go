package main

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The evidence is all that the judge knows of a run.
type evidence struct {
	history
	books

	outages                []span
	promotions, leftBehind int
	memory                 []float64 // in MiB, once a second
}

// These are the violations that the judge looks for. A run passes only if it has none.
const (
	lost          = "lost"
	doubled       = "doubled"
	disagreement  = "disagreements"
	forgotten     = "forgotten keys"
	ranAgain      = "ran again"
	wrongResponse = "wrong responses"
	both          = "voucher and refund"
	noOrder       = "voucher, no order"
	wrongVoucher  = "wrong voucher"
	earlyRefund   = "unconfirmed refund"
	leftPending   = "left pending"
	brokenRule    = "broken rules"
	neverHappened = "never happened"
)

var violations = []string{lost, doubled, disagreement, forgotten, ranAgain, wrongResponse,
	both, noOrder, wrongVoucher, earlyRefund, leftPending, brokenRule, neverHappened}

// Each of these must happen, or a shop that refuses everything would pass.
var (
	requestKinds = []string{"grant", "parcel", "voucher", "cancel", "ship"}
	voucherEnds  = []string{"delivered", "supplier_refused", "supplier_unavailable", "delivered by hand", "cancelled by hand"}
)

const clearedKey = "a resend of a key whose response was cleared"

const (
	// A request can wait in the queue and run for one timeout, and then its server may freeze.
	// PostgreSQL lets the running statement wait for one more timeout. After that statement, it
	// ends the idle transaction within half a timeout.
	holdLimit = requestTimeout + requestTimeout + requestTimeout/2

	// The clients overload a slow machine, so one of them can get many 503s in a row. This limit
	// only catches a shop that does not recover.
	waitLimit = time.Minute
)

type result struct {
	found    map[string][]string // This lists the cases of each violation.
	happened map[string]int

	longestHold, longestWait time.Duration

	memoryEarly, memoryLate, memoryPeak float64
}

func judge(e evidence) result {
	r := result{found: map[string][]string{brokenRule: e.broken}, happened: map[string]int{}}
	r.compareEffects(e.told, e.effects)
	r.compareResponses(e.heard, e.keys)
	r.checkLateResends(e.late)
	r.compareVouchers(e.books, e.settled)

	for _, kind := range slices.Concat(requestKinds, voucherEnds, []string{clearedKey}) {
		if r.happened[kind] == 0 {
			r.find(neverHappened, kind)
		}
	}
	if e.promotions > 0 && e.leftBehind <= 0 {
		r.find(neverHappened, "a promotion that left commits behind")
	}

	r.longestHold, r.longestWait = longestWhileUp(e.holds, e.outages), longestWhileUp(e.waits, e.outages)
	if n := len(e.memory); n >= 4 { // The first quarter of the run is a warm-up.
		r.memoryEarly, r.memoryLate, r.memoryPeak = median(e.memory[n/4:n/2]), median(e.memory[n*3/4:]), slices.Max(e.memory)
	}
	return r
}

func (r result) find(violation string, about ...any) {
	r.found[violation] = append(r.found[violation], strings.TrimSpace(fmt.Sprintln(about...)))
}

func (r result) compareEffects(told, stored []effect) {
	unclaimed := map[effect]int{}
	for _, e := range stored {
		unclaimed[e]++
	}
	unseen := map[effect]int{} // These successes had their responses cleared. They are counted by kind and member.
	for _, e := range told {
		r.happened[e.kind]++
		if e.id == "" {
			unseen[e]++
		} else if unclaimed[e]--; unclaimed[e] < 0 {
			r.find(lost, e)
		}
	}
	for e, n := range unclaimed {
		for range n {
			like := effect{kind: e.kind, member: e.member}
			if unseen[like]--; unseen[like] < 0 {
				r.find(doubled, e)
			}
		}
	}
	for e, n := range unseen {
		for range n {
			r.find(lost, e)
		}
	}
}

// compareResponses checks that each key had only one final response. The stored response
// counts too, because a later resend would get it.
func (r result) compareResponses(heard map[string][]reply, stored map[string]reply) {
	for key, replies := range heard {
		if i := slices.IndexFunc(replies, reply.wrong); i >= 0 {
			r.find(wrongResponse, key, replies[i])
			continue
		}
		last, ok := stored[key]
		if !ok {
			r.find(forgotten, key, replies[0])
			last = replies[0]
		}
		all := append(slices.Clone(replies), last)
		for _, one := range all {
			if slices.ContainsFunc(all, one.differs) {
				r.find(disagreement, key, slices.Compact(all))
				break
			}
		}
	}
}

func (r reply) differs(other reply) bool {
	return r.status != other.status || r.location != other.location || (r.body != other.body && !r.cleared && !other.cleared)
}

// checkLateResends finds a key that ran again, even if it got the same refusal both times.
func (r result) checkLateResends(late map[string]response) {
	for key, a := range late {
		if a.ran {
			r.find(ranAgain, key, a.reply)
		}
		if a.cleared {
			r.happened[clearedKey]++
		}
	}
}

// wrong reports whether this is a response that no request should get, whatever the fault.
func (r reply) wrong() bool {
	expected := []int{http.StatusOK, http.StatusCreated, http.StatusConflict, http.StatusUnprocessableEntity}
	return !slices.Contains(expected, r.status) || strings.Contains(r.body, "idempotency_key_reused")
}

// compareVouchers matches the shop's orders with the supplier's vouchers by reference. An
// order's id can repeat after a promotion, but a reference cannot.
func (r result) compareVouchers(b books, settled map[string]bool) {
	unclaimed := maps.Clone(b.issued)
	for _, o := range b.orders {
		code, issued := unclaimed[o.reference]
		delete(unclaimed, o.reference)

		switch {
		case o.refunded && issued:
			r.find(both, o.reference)
		case o.refunded && o.byOperator && settled[o.reference]:
			r.happened["cancelled by hand"]++
		case o.refunded && !b.declined[o.reference]:
			r.find(earlyRefund, o.reference)
		case o.refunded:
			r.happened[o.cancelReason]++
		case o.status == "pending":
			r.find(leftPending, o.reference)
		case !issued || o.code != code:
			r.find(wrongVoucher, o.reference)
		case o.byOperator:
			r.happened["delivered by hand"]++
		default:
			r.happened[o.status]++
		}
	}
	for reference := range unclaimed {
		r.find(noOrder, reference)
	}
}

// longestWhileUp returns the longest part of any wait that lies outside every outage.
func longestWhileUp(waits, outages []span) (longest time.Duration) {
	for _, wait := range waits {
		for _, outage := range outages {
			if outage.to.After(wait.from) && outage.from.Before(wait.to) {
				longest = max(longest, outage.from.Sub(wait.from))
				wait.from = outage.to
			}
		}
		longest = max(longest, wait.to.Sub(wait.from))
	}
	return longest
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func (r result) verdict() error {
	var failures []error
	for _, violation := range violations {
		if cases := r.found[violation]; len(cases) > 0 {
			failures = append(failures, fmt.Errorf("%s: %d, such as %s", violation, len(cases), cases[0]))
		}
	}
	check := func(ok bool, failure string) {
		if !ok {
			failures = append(failures, errors.New(failure))
		}
	}
	check(r.longestHold <= holdLimit, "a key was held for too long")
	check(r.longestWait <= waitLimit, "a key had no response for too long")
	check(r.memoryPeak > 0, "the run was too short to measure memory")
	check(r.memoryLate <= 1.25*r.memoryEarly, "memory grew by more than a quarter")
	return errors.Join(failures...)
}
