package comparison

import "example.com/pointshop/internal/demo/trace"

// An attempt is one copy of a request, before a design removes the parts that it ignores.
type attempt struct {
	step     string // The page shows this as the name of the copy's lane.
	key      string
	quantity int // The default is 1.
	checkout string
	coupon   bool
	other    bool // A second member sends this copy.
	lost     bool // The response never reaches the client.
	crash    trace.Crash
}

type mishap struct {
	name   string
	story  string
	staged string // This tells the reader how the demo causes the mishap.
	wanted int    // This is the right number of orders.
	play   func(*trial)
}

// The first six mishaps are the rows of the guide's table.
var mishaps = []mishap{
	{
		"lost_answer", "The response to a one-click order is lost, and the client resends.",
		"The first response is thrown away.", 1,
		func(t *trial) {
			t.send(attempt{step: "Order", key: "K1", lost: true})
			t.send(attempt{step: "Resend", key: "K1"})
		},
	},
	{
		"overlap", "Three copies of a one-click order arrive at once.",
		"No copy may lock the account until all three have arrived.", 1,
		func(t *trial) {
			t.sendTogether(3, attempt{step: "Copy", key: "K1"})
		},
	},
	{
		"crash_before_commit", "The server crashes just before a one-click order commits, and the client resends.",
		"The crash is simulated: the demo rolls back the order's transaction, and stops that copy.", 1,
		func(t *trial) {
			t.send(attempt{step: "Order, then the crash", key: "K1", crash: trace.BeforeCommit})
			t.send(attempt{step: "Resend", key: "K1"})
		},
	},
	{
		"crash_after_commit", "The server crashes just after a one-click order commits, and the client resends.",
		"The crash is simulated: the demo stops that copy after the order's commit.", 1,
		func(t *trial) {
			t.send(attempt{step: "Order, then the crash", key: "K1", crash: trace.AfterCommit})
			t.send(attempt{step: "Resend", key: "K1"})
		},
	},
	{
		"second_tab", "One checkout is confirmed in two tabs, each with its own key.",
		"These are ordinary requests.", 1,
		func(t *trial) {
			t.send(attempt{step: "First tab", key: "K1", checkout: "cart-1"})
			t.send(attempt{step: "Second tab", key: "K2", checkout: "cart-1"})
		},
	},
	{
		"key_per_attempt", "The response to a one-click order is lost, and a buggy client resends with a new key.",
		"The first response is thrown away.", 1,
		func(t *trial) {
			t.send(attempt{step: "Order", key: "K1", lost: true})
			t.send(attempt{step: "Resend with a new key", key: "K2"})
		},
	},
	{
		"second_purchase", "A member wants to buy the same thing again.",
		"These are the same requests as in the row above. Only the client knows whether the member wants a second order, so no server can get both rows right.", 2,
		func(t *trial) {
			t.send(attempt{step: "Order", key: "K1"})
			t.send(attempt{step: "Order another", key: "K2"})
		},
	},
	{
		"lost_checkout_answer", "The response to a checkout is lost, and the client resends.",
		"The first response is thrown away.", 1,
		func(t *trial) {
			t.send(attempt{step: "Check out", key: "K1", checkout: "cart-1", lost: true})
			t.send(attempt{step: "Resend", key: "K1", checkout: "cart-1"})
		},
	},
	{
		"late_copy_after_refusal", "An order is refused for too few points. The member tops up, and then a delayed copy arrives.",
		"The copy is sent after the top-up.", 0,
		func(t *trial) {
			t.send(attempt{step: "Order more than the balance covers", key: "K1", quantity: 6, checkout: "cart-1"})
			t.grant(t.member, "top-up")
			t.send(attempt{step: "The late copy, after a top-up", key: "K1", quantity: 6, checkout: "cart-1"})
		},
	},
	{
		"changed_body", "A client reuses a key for another quantity.",
		"These are ordinary requests.", 1,
		func(t *trial) {
			t.send(attempt{step: "Order one", key: "K1"})
			t.send(attempt{step: "Order two, same key", key: "K1", quantity: 2})
		},
	},
	{
		"coupon_twice", "A member asks twice for a once-per-member coupon.",
		"These are ordinary requests.", 1,
		func(t *trial) {
			t.send(attempt{step: "Claim the coupon", key: "K1", coupon: true})
			t.send(attempt{step: "Claim it again", key: "K2", coupon: true})
		},
	},
	{
		"expired_key", "The response to a checkout is lost, and the client resends a day later.",
		"The demo expires the key at once, as each design would after a day.", 1,
		func(t *trial) {
			t.send(attempt{step: "Check out", key: "K1", checkout: "cart-1", lost: true})
			t.passDay("K1")
			t.send(attempt{step: "Resend, a day later", key: "K1", checkout: "cart-1"})
		},
	},
	{
		"shared_key", "Two members happen to pick the same key.",
		"These are ordinary requests.", 2,
		func(t *trial) {
			t.addMember(t.other)
			t.send(attempt{step: "One member orders", key: "K1"})
			t.send(attempt{step: "Another member orders", key: "K1", other: true})
		},
	},
}
