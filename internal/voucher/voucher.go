// Package voucher gets the code for a pending order from an outside supplier.
//
// A rollback cannot undo a call to the supplier, so the call is made outside every
// transaction. If the outcome is unknown, the shop calls again. Each call is an
// attempt. Every attempt sends the order's reference, which is a random id. The supplier
// uses the reference as an idempotency key, so it issues at most one voucher for an order.
//
// The shop refunds an order only when it knows that no voucher exists and that none
// will be issued later. To be sure of that, it can ask the supplier for a void: a
// promise never to issue the voucher. If the supplier gives no void, an operator (one of
// the shop's staff) must ask the supplier and end the order by hand.
//
// Start at [Worker.Fulfil]. docs/outside-calls.md explains the design.
package voucher

import (
	"context"
	"errors"
	"fmt"
)

// A Job names a pending order. There is no table of jobs: the order's own row says
// that there is work to do.
type Job struct{ Member, OrderID string }

var errNeedsVoid = errors.New("the supplier refused a repeated request, so only a void can end the order")

// Fulfil makes one attempt to deliver or refund an order. After an error, the points stay
// debited, and the worker makes another attempt later. It is safe for two attempts to run at
// the same time, because the supplier issues at most one voucher for a reference.
func (w *Worker) Fulfil(ctx context.Context, job Job) error {
	// 1. Record the attempt and the deadline of its call. Suppose that this server freezes until
	// after the deadline, and an operator refunds the order meanwhile. The server must not buy
	// the voucher when it wakes up. callCtx has expired by then, so the call is never sent.
	callCtx, cancel := context.WithTimeout(ctx, w.callLimit())
	defer cancel()
	attempt, err := w.recordAttempt(ctx, job)
	if err != nil || !attempt.pending {
		return err
	}

	// 2. Call the supplier. The worker holds no database connection during the call.
	var decision Decision
	switch {
	case attempt.refusal == finalRefusal: // The supplier has already refused, but our refund failed. No call is needed.
		return w.settle(ctx, job, Decision{Outcome: Refused})
	case attempt.asking:
		decision, err = w.supplier.Issue(callCtx, attempt.reference, attempt.sku)
	default: // The retry period is over. An earlier request may still arrive, so a refund needs a void.
		decision, err = w.supplier.Void(callCtx, attempt.reference)
	}
	w.config.Observe(decision.Outcome)

	// 3. Save the result. If it is certain, end the order.
	if decision.Outcome == Issued {
		return w.settle(ctx, job, decision)
	}
	refusal, recordErr := w.recordResponse(ctx, job, attempt, decision)
	switch {
	case err != nil || recordErr != nil:
		return fmt.Errorf("ask the supplier about %s: %w", attempt.reference, errors.Join(err, recordErr))
	case decision.Outcome == Refused && refusal != finalRefusal:
		return errNeedsVoid // An earlier attempt may have bought the voucher.
	case refusal != notRefused:
		decision.Outcome = Refused // This attempt or an earlier one was refused. That is the reason for cancelling.
	}
	return w.settle(ctx, job, decision)
}
