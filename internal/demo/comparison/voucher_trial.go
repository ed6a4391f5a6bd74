package comparison

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"example.com/pointshop/internal/demo/proxy"
	"example.com/pointshop/internal/demo/supplier"
	"example.com/pointshop/internal/demo/trace"
	"example.com/pointshop/internal/voucher"
)

const labSKU = "demo-comparison"

// A voucherMishap is something that goes wrong with the first call to the supplier.
type voucherMishap struct {
	name, story, staged string

	supplier supplier.Mishap
	crash    trace.Crash
}

var voucherMishaps = []voucherMishap{
	{
		"lost_answer", "The supplier issues the voucher, but its response is lost.",
		"The first response is replaced by a 502.", supplier.LoseAnswer, 0,
	},
	{
		"crash_after_call", "The supplier issues the voucher, and the shop crashes before it saves the code.",
		"No process really dies. The first attempt just sends nothing more after its call.", supplier.None, trace.AfterCall,
	},
	{
		"refusal", "The supplier refuses, because the voucher is sold out.",
		"The supplier is told to refuse.", supplier.Refuse, 0,
	},
	{
		"late_request", "The request is delayed for longer than the shop will wait, and then reaches the supplier.",
		"The first call gets a 504. The shop's retry period is set to zero, and the delayed request is delivered last.", supplier.Late, 0,
	},
}

type voucherCell struct {
	Vouchers    int          `json:"vouchers"`     // These are counted in the supplier's database.
	PointsSpent int64        `json:"points_spent"` // Refunds are subtracted.
	Verdict     string       `json:"verdict"`      // This is "right" or "wrong".
	Why         string       `json:"why"`
	Copies      []string     `json:"copies"` // These are the names of the lanes.
	Steps       []trace.Step `json:"steps"`
}

// compareVouchers plays every voucher mishap against every way to call the supplier.
// It has a supplier of its own, so the switches on the page do not affect it.
func compareVouchers(l *lab, _ bool, report func(any) error) error {
	token := rand.Text()
	service, err := supplier.Open(l.ctx, l.pool, token)
	if err != nil {
		return err
	}
	defer service.Close()

	l.offer(l.voucherID(), true, object{"voucher_sku": labSKU})
	defer l.offer(l.voucherID(), false, nil)

	for i, m := range voucherMishaps {
		cells := map[string]voucherCell{}
		for j, d := range voucherDesigns {
			t := &voucherTrial{lab: l, design: d, mishap: m, supplier: service, member: fmt.Sprintf("%s-%d-%d", l.name, i, j)}
			t.play(token)
			cells[d.name] = t.judge()
		}
		if err := report(object{"mishap": m.name, "story": m.story, "staged": m.staged, "cells": cells}); err != nil {
			return fmt.Errorf("play %s: %w", m.name, err)
		}
	}
	return nil
}

// A voucherTrial buys one voucher for a fresh member. It also plays the network
// between the shop and the supplier, and records each call.
type voucherTrial struct {
	*lab
	design   voucherDesign
	mishap   voucherMishap
	member   string
	supplier *supplier.Supplier
	config   voucher.Config
	client   *voucher.Supplier

	job       voucher.Job
	reference string // This is the order's own reference.
	trace     trace.Trace

	mu         sync.Mutex
	copies     []string
	references []string // These are all the references that were sent to the supplier.
	delayed    *http.Request
}

func (t *voucherTrial) play(token string) {
	network := httptest.NewServer(t)
	defer network.Close()
	t.client = voucher.NewSupplier(network.URL, token, timeout)
	quiet := slog.New(slog.DiscardHandler)
	t.config = voucher.Config{
		URL: network.URL, Token: token, Timeout: timeout, Patience: time.Hour,
		Log: quiet, Observe: func(voucher.Outcome) {},
	}
	if t.mishap.supplier == supplier.Late {
		t.config.Patience = 0 // The second attempt then asks for a void.
	}
	t.grant(t.member, "welcome")

	first, second := "Order", "The client's resend"
	if t.design.commitsFirst {
		t.check(t.commitOrder(t.newLane("Order", 0).In(t.ctx)))
		first, second = "The worker's first attempt", "The worker's second attempt"
	}
	if t.design.attempt(t, t.newLane(first, t.mishap.crash).In(t.ctx)) != nil {
		t.check(t.design.attempt(t, t.newLane(second, 0).In(t.ctx)))
	}

	t.mu.Lock()
	delayed := t.delayed
	t.mu.Unlock()
	if delayed != nil {
		t.newLane("The late request", 0)
		proxy.Ask(t, delayed)
	}
}

func (t *voucherTrial) newLane(name string, crash trace.Crash) *trace.Lane {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.copies = append(t.copies, name)
	lane := t.trace.Lane(len(t.copies))
	lane.Crash = crash
	return lane
}

// ServeHTTP carries one call. Calls come one at a time, so each belongs to the newest lane.
func (t *voucherTrial) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()

	var behind http.Handler = t.supplier
	switch {
	case len(t.references) > 0:
		t.supplier.SetMishap(supplier.None)
	case t.mishap.supplier == supplier.Late: // The trial holds the request itself, so that no timer decides the order of events.
		behind = http.HandlerFunc(t.delay)
	default:
		t.supplier.SetMishap(t.mishap.supplier)
	}
	response := proxy.Ask(behind, r)
	c := supplier.Describe(r, response)

	if !slices.Contains(t.references, c.Reference) {
		t.references = append(t.references, c.Reference)
	}
	t.trace.Lane(len(t.copies)).Add(fmt.Sprintf("%s (reference R%d)", c.Label, 1+slices.Index(t.references, c.Reference)), "", c.Result)
	proxy.Pass(w, response)
}

func (t *voucherTrial) delay(w http.ResponseWriter, r *http.Request) {
	delayed, err := proxy.Detach(w, r)
	t.check(err)
	t.delayed = delayed
	w.WriteHeader(http.StatusGatewayTimeout)
}

// judge compares the vouchers that the supplier issued with the points that the member spent.
func (t *voucherTrial) judge() voucherCell {
	c := voucherCell{Verdict: "wrong", Copies: t.copies, Steps: t.trace.Read()}
	var delivered int
	t.check(t.pool.QueryRow(t.ctx, `
		SELECT (SELECT count(code) FROM demo_supplier.vouchers WHERE reference = ANY ($2)),
		       (SELECT count(*) FROM orders WHERE member_id = $1 AND status = 'delivered'),
		       (SELECT coalesce(-sum(amount), 0)::bigint FROM point_entries WHERE member_id = $1 AND kind <> 'grant')`,
		t.member, t.references).Scan(&c.Vouchers, &delivered, &c.PointsSpent))
	if c.Vouchers <= 1 && delivered == c.Vouchers && c.PointsSpent == int64(c.Vouchers)*labPrice {
		c.Verdict = "right"
	}

	switch {
	case c.Vouchers > 1 && !t.design.commitsFirst:
		c.Why = "The rollback undid the order and its reference, but not the call. The resend used a new reference, so the shop pays for a voucher that nobody has."
	case c.Vouchers > 1:
		c.Why = "The supplier cannot tell that two references mean one order, so the shop pays for a voucher that nobody has."
	case c.Verdict == "wrong":
		c.Why = "The shop refunded the points although the outcome was unknown. It now pays for a voucher that nobody bought."
	case c.Vouchers == 1:
		c.Why = "The reference was committed before the first call, so the second attempt sent the same reference and got the same voucher."
	case t.delayed != nil:
		c.Why = "The shop refunded the points only after the supplier had promised never to issue this voucher. So the supplier refused the late request."
	default:
		c.Why = "The supplier refused the only attempt. No voucher exists, so the refund is safe."
	}
	return c
}
