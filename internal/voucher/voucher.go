// Package voucher gets the code for a pending order from an outside supplier.
//
// That call cannot be rolled back, so it is made outside every transaction, and
// repeated under one reference until the supplier gives a decision. Points go back
// only on the supplier's word that no voucher exists and none ever will.
//
// Start at [Worker.Fulfil].
package voucher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/point"
	"example.com/pointshop/internal/product"
)

// Fulfil makes one try to settle an order. An error means that the outcome is
// unknown: the points stay debited, and the job runs again. It may run any number
// of times, even at once, because the supplier's first decision stands for ever.
func (w *Worker) Fulfil(ctx context.Context, job Job) error {
	var status, reference, sku string
	var age time.Duration
	err := w.pool.QueryRow(ctx, `
		SELECT o.status, o.voucher_reference, p.voucher_sku, clock_timestamp() - o.created_at
		FROM orders o JOIN products p ON p.id = o.product_id
		WHERE o.member_id = $1 AND o.id = $2`,
		job.Member, job.OrderID).Scan(&status, &reference, &sku, &age)
	if err != nil {
		return fmt.Errorf("read the order: %w", err)
	}
	if status != "pending" {
		return nil // an earlier try settled it
	}

	// No connection is held during the call.
	var decision Decision
	if age < w.config.Patience {
		decision, err = w.supplier.Issue(ctx, reference, sku)
	} else {
		// To give up without asking would leave a delayed copy free to land later.
		decision, err = w.supplier.Void(ctx, reference)
	}
	w.config.Observe(decision.Outcome)
	if err != nil {
		return fmt.Errorf("ask the supplier about %s: %w", reference, err)
	}

	return database.Transact(ctx, w.pool, func(tx pgx.Tx) error { return Settle(ctx, tx, job, decision) })
}

// Settle records the supplier's decision on a pending order: its code, or else a
// refund. Of two workers on one job, only the first finds the order still pending.
func Settle(ctx context.Context, tx pgx.Tx, job Job, decision Decision) error {
	var status, reason string
	switch decision.Outcome {
	case Issued:
		status = "delivered"
	case Refused:
		status, reason = "cancelled", "supplier_refused"
	case Voided:
		status, reason = "cancelled", "supplier_unavailable"
	default:
		return errors.New("an unknown outcome settles nothing")
	}

	// Give way to a busy account or product, so that one cannot stop all vouchers.
	if _, err := tx.Exec(ctx, `SET LOCAL lock_timeout = '1s'`); err != nil {
		return err
	}
	account, err := point.Lock(ctx, tx, job.Member)
	if err != nil {
		return err
	}
	var productID string
	var price int64
	err = tx.QueryRow(ctx, `
		UPDATE orders SET status = $3, voucher_code = nullif($4, ''), cancel_reason = nullif($5, '')
		WHERE member_id = $1 AND id = $2 AND status = 'pending'
		RETURNING product_id, unit_price`,
		job.Member, job.OrderID, status, decision.Code, reason).Scan(&productID, &price)

	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case err != nil:
		return fmt.Errorf("mark the order %s: %w", status, err)
	case decision.Outcome == Issued:
		return nil
	}
	if err := account.Refund(ctx, job.OrderID, price); err != nil {
		return err
	}
	return product.Restock(ctx, tx, productID, 1)
}

// OldestPending returns how long the oldest pending order has waited, or 0.
func OldestPending(ctx context.Context, db database.Reader) (age time.Duration, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce(now() - min(created_at), '0') FROM orders WHERE status = 'pending'`).Scan(&age)
	return age, err
}
