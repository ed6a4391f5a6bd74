package comparison

import (
	"cmp"
	"net/http"
	"path"
	"strconv"

	"example.com/pointshop/internal/demo/trace"
	"example.com/pointshop/internal/problem"
)

// A response can mislead the client in these ways.
const (
	othersOrder  = "the other's order shown"
	falseSuccess = "false success"
	stuck        = "409 for ever"
)

// judge compares the orders in the database with what was wanted, and with what
// the client was told.
func (t *trial) judge(wanted int) (c cell) {
	t.check(t.pool.QueryRow(t.ctx, `
		SELECT (SELECT count(*) FROM orders WHERE member_id IN ($1, $2)),
		       (SELECT coalesce(-sum(amount), 0)::bigint FROM point_entries WHERE member_id IN ($1, $2) AND kind = 'debit')`,
		t.member, t.other).Scan(&c.Orders, &c.PointsSpent))

	c.Verdict = "right"
	madeUnder := map[string]string{} // This maps each order's id to the key that made the order.
	for _, e := range t.exchanges {
		switch {
		case e.Status != http.StatusCreated:
			if madeUnder[cmp.Or(e.body.OrderID, path.Base(e.body.FirstLocation))] == e.attempt.key {
				c.Verdict = "safe" // The resend got an error because its first copy had succeeded.
			}
		case e.body.MemberID != e.Member:
			c.Lie = othersOrder
		case e.body.Quantity != e.attempt.quantity:
			c.Lie = falseSuccess
		default:
			madeUnder[e.body.ID] = e.attempt.key
		}
	}

	last := t.exchanges[len(t.exchanges)-1]
	c.Told = strconv.Itoa(last.Status)
	if last.body.Code != "" {
		c.Told += " " + last.body.Code
	}
	if last.Replayed {
		c.Told += " replayed"
	}
	if last.body.Code == problem.RequestInProgress.Name {
		c.Lie = stuck // The client is told to wait, but no copy is running.
	}
	if c.Orders != wanted || c.Lie != "" {
		c.Verdict = "wrong"
	}
	c.Why = t.why(c, wanted)
	c.Steps = t.trace.Read()
	return c
}

// why explains the cell's verdict. It chooses the text from what happened in the trial.
func (t *trial) why(c cell, wanted int) string {
	first, last := t.exchanges[0], t.exchanges[len(t.exchanges)-1]
	switch {
	case c.Lie == stuck:
		return "The key was committed as processing, and the copy that crashed never saved its response. So every resend is told to wait for a request that is not running."
	case c.Lie == othersOrder:
		return "All members share one set of keys, so the second member got the first member's order and bought nothing."
	case c.Lie == falseSuccess:
		return "This design compares only the key, and not the request. So an order for two items got the saved response of an order for one."
	case c.Orders > wanted:
		return t.whyTooMany(first, last)
	case last.Replayed && len(t.exchanges) > 2:
		return "Only one copy could claim the key, so the others were told to wait. Their resends got the first copy's response as a replay."
	case last.Replayed && last.Status != http.StatusCreated:
		return "The refusal was saved under the key, so the late copy got the same refusal."
	case last.Replayed:
		return "The first response was saved under the key, so the resend got that response and ran nothing."
	case last.body.Code == problem.KeyReused.Name:
		return "The key's row remembers which request used it, so a different request with that key was refused."
	case last.body.Code == problem.KeyExpired.Name:
		return "The saved response was gone, but the key was still known, so nothing ran. The error told the client where its order is."
	case c.Verdict == "safe":
		return "A checkout may have only one order, and the first copy had made it. So the resend got an error, although the purchase succeeded."
	case last.body.OrderID != "":
		return "A unique index allows only one such order, whatever key the request carries, so the second was refused."
	case first.attempt.crash == trace.BeforeCommit:
		return "The crash undid everything that the first copy wrote, so the resend ran as a new order."
	default:
		return "These are two separate purchases, and the design rightly ran both."
	}
}

func (t *trial) whyTooMany(first, last *exchange) string {
	switch {
	case first.Status >= http.StatusBadRequest:
		return "The refusal was not saved, so the late copy made an order. But the member had been told that this order failed."
	case !t.design.Keyed && t.design.BusinessKey:
		return "A one-click order has no business key, and this design ignores the idempotency key, so each copy made an order."
	case !t.design.Keyed:
		return "Nothing remembers the first copy, so each copy made an order."
	case first.Key != last.Key:
		return "A new key looks like a new purchase. No business key applied here, so nothing stopped the second order."
	case first.attempt.crash == trace.AfterCommit:
		return "The order committed but the crash came before its key was saved, so the resend's look-up found nothing."
	case len(t.exchanges) > 2:
		return "Every copy looked up the key before any copy had saved it. So every look-up found nothing, and every copy made an order."
	default:
		return "This design had forgotten the key, and it has no business key. So the resend ran as a new order."
	}
}
