package main

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var (
	yes = reply{status: 201, location: "/v1/orders/ord_1", body: `{"id": "ord_1"}`}
	no  = reply{status: 422, body: `{"code": "insufficient_points"}`}

	expired = reply{status: 201, location: yes.location, cleared: true}
)

func second(n int64) time.Time { return time.Unix(n, 0) }

// cleanRun has each kind of request and each end of a voucher, and nothing wrong.
func cleanRun() evidence {
	var effects []effect
	for _, kind := range requestKinds {
		effects = append(effects, effect{kind: kind, member: "member-1", id: "ord_1", created: 1, points: 10})
	}
	return evidence{
		history: history{
			heard:   map[string][]reply{"accepted": {yes, yes}, "refused": {no}, "old": {yes, expired}},
			late:    map[string]response{"accepted": {reply: yes}, "old": {reply: expired}},
			settled: map[string]bool{"f": true, "g": true, "h": true},
			told:    append(slices.Clone(effects), effect{kind: "grant", member: "member-2"}),
			waits:   []span{{second(0), second(90)}},
			holds:   []span{{second(0), second(40)}},
		},
		books: books{
			effects: append(effects, effect{kind: "grant", member: "member-2", id: "ent_2", created: 2, points: 10}),
			keys:    map[string]reply{"accepted": yes, "refused": no, "old": expired},
			orders: []voucherOrder{
				{reference: "a", status: "delivered", code: "CODE-A"},
				{reference: "b", status: "cancelled", cancelReason: "supplier_refused", refunded: true},
				{reference: "c", status: "cancelled", cancelReason: "supplier_unavailable", refunded: true},
				{reference: "d", status: "delivered", code: "CODE-D"},
				{reference: "e", status: "cancelled", cancelReason: "supplier_unavailable", refunded: true},
				{reference: "f", status: "delivered", code: "CODE-F", byOperator: true},
				{reference: "g", status: "cancelled", cancelReason: "operator", refunded: true, byOperator: true},
				{reference: "h", status: "cancelled", cancelReason: "operator", refunded: true, byOperator: true},
			},
			issued:   map[string]string{"a": "CODE-A", "d": "CODE-D", "f": "CODE-F"},
			declined: map[string]bool{"b": true, "c": true, "e": true},
		},
		outages:    []span{{second(5), second(35)}},
		promotions: 1,
		leftBehind: 1,
		memory:     []float64{10, 30, 30, 31},
	}
}

func TestJudgePassesACleanRun(t *testing.T) {
	assert.NoError(t, judge(cleanRun()).verdict())
}

func TestJudgeFindsEachViolationAndNoOther(t *testing.T) {
	untested := slices.Clone(violations)
	for _, c := range []struct {
		name  string
		spoil func(*evidence)
		want  []string
	}{
		{"an effect vanishes", func(e *evidence) { e.effects = e.effects[1:] }, []string{lost}},
		{"an effect that nobody was told of", func(e *evidence) { e.effects = append(e.effects, e.effects[1]) }, []string{doubled}},
		{"two intents are told of one effect", func(e *evidence) { e.told = append(e.told, e.told[1]) }, []string{lost}},
		{"a lost order's id goes to a double", func(e *evidence) { e.effects[1].created++ }, []string{lost, doubled}},
		{"a cleared success vanishes", func(e *evidence) { e.effects = e.effects[:5] }, []string{lost}},
		{"a cleared success has two effects", func(e *evidence) { e.effects = append(e.effects, e.effects[5]) }, []string{doubled}},

		{"a late resend runs", func(e *evidence) { e.late["refused"] = response{reply: no, ran: true} }, []string{ranAgain}},
		{"a cleared key names another order", func(e *evidence) { e.heard["old"][1].location = "/v1/orders/ord_2" }, []string{disagreement}},
		{"a cleared key has another status", func(e *evidence) { e.heard["old"][1].status = 422 }, []string{disagreement}},
		{"no, then yes", func(e *evidence) { e.heard["accepted"] = []reply{no, yes} }, []string{disagreement}},
		{"yes, no, yes", func(e *evidence) { e.heard["accepted"] = []reply{yes, no, yes} }, []string{disagreement}},
		{"another body", func(e *evidence) { e.heard["accepted"][0].body = `{"id": "ord_2"}` }, []string{disagreement}},
		{"no, with yes stored", func(e *evidence) { e.keys["refused"] = yes }, []string{disagreement}},
		{"a refusal vanishes", func(e *evidence) { delete(e.keys, "refused") }, []string{forgotten}},
		{"a 500 before the response", func(e *evidence) { e.heard["accepted"][0].status = 500 }, []string{wrongResponse}},
		{"a resend is taken for another request", func(e *evidence) { e.heard["refused"][0].body = "idempotency_key_reused" }, []string{wrongResponse}},

		{"a voucher lands after the refund", func(e *evidence) { e.issued["c"] = "CODE-C" }, []string{both}},
		{"a delivered order is refunded", func(e *evidence) { e.orders[0].refunded = true }, []string{both}},
		{"a voucher's order vanishes", func(e *evidence) { e.orders = e.orders[1:] }, []string{noOrder}},
		{"delivered with no voucher", func(e *evidence) { delete(e.issued, "a") }, []string{wrongVoucher}},
		{"delivered with another's voucher", func(e *evidence) { e.orders[0].code = "CODE-D" }, []string{wrongVoucher}},
		{"two orders share a voucher", func(e *evidence) { e.orders = append(e.orders, e.orders[0]) }, []string{wrongVoucher}},
		{"neither voucher nor refund", func(e *evidence) { e.orders[2].refunded = false }, []string{wrongVoucher}},
		{"a refund without the supplier's word", func(e *evidence) { delete(e.declined, "c") }, []string{earlyRefund}},
		{"a voucher lands after the operator's refund", func(e *evidence) { e.issued["g"] = "CODE-G" }, []string{both}},
		{"a refund that the operator did not ask for", func(e *evidence) { delete(e.settled, "g") }, []string{earlyRefund}},
		{"an order stays pending", func(e *evidence) { e.orders[0].status, e.orders[0].code = "pending", "" }, []string{leftPending}},

		{"the audit fails", func(e *evidence) { e.broken = []string{"a balance is wrong"} }, []string{brokenRule}},
		{"nothing is shipped", func(e *evidence) { e.told, e.effects = e.told[:4], e.effects[:4] }, []string{neverHappened}},
		{"no voucher is voided", func(e *evidence) { e.orders = slices.Delete(slices.Delete(e.orders, 4, 5), 2, 3) }, []string{neverHappened}},
		{"the operator refunds nothing", func(e *evidence) { e.orders = e.orders[:6] }, []string{neverHappened}},
		{"no cleared key is resent", func(e *evidence) { delete(e.late, "old") }, []string{neverHappened}},
		{"the standby missed nothing", func(e *evidence) { e.leftBehind = 0 }, []string{neverHappened}},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := cleanRun()
			c.spoil(&e)
			r := judge(e)

			maps.DeleteFunc(r.found, func(_ string, cases []string) bool { return len(cases) == 0 })
			assert.ElementsMatch(t, c.want, slices.Collect(maps.Keys(r.found)))
			assert.ErrorContains(t, r.verdict(), c.want[0])
		})
		untested = slices.DeleteFunc(untested, func(violation string) bool { return violation == c.want[0] })
	}
	assert.Empty(t, untested)
}

func TestJudgeFailsAShopThatRefusesEverything(t *testing.T) {
	e := cleanRun()
	e.history = history{heard: map[string][]reply{"refused": {no}}}
	e.books = books{keys: map[string]reply{"refused": no}}
	assert.Equal(t, slices.Concat(requestKinds, voucherEnds, []string{clearedKey}), judge(e).found[neverHappened])
}

func TestJudgeFailsALongWaitAndALeak(t *testing.T) {
	for failure, spoil := range map[string]func(*evidence){
		"held for too long":        func(e *evidence) { e.holds[0].to = second(46) },
		"no response for too long": func(e *evidence) { e.waits[0].to = second(96) },
		"memory grew":              func(e *evidence) { e.memory[3] = 38 },
		"too short to measure":     func(e *evidence) { e.memory = nil },
	} {
		e := cleanRun()
		spoil(&e)
		assert.ErrorContains(t, judge(e).verdict(), failure)
	}
}
