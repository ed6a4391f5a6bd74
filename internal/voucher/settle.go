package voucher

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/point"
	"example.com/pointshop/internal/product"
)

// ErrNotSettled means that [Settle] changed nothing. Either the order has already
// ended, or an operator asked for a refund while the shop is still asking for the voucher.
var ErrNotSettled = errors.New("the order cannot be settled now")

// Settle ends a pending order: it delivers the code, or it refunds the points. Both workers
// and operators use it. If several try at the same time, only the first one finds the order
// still pending.
func Settle(ctx context.Context, tx pgx.Tx, job Job, decision Decision) error {
	status, reason, err := decision.orderStatus()
	if err != nil {
		return err
	}
	// Only a refund locks the account. A delivery moves no points, so it need not wait.
	var account *point.Account
	if decision.Outcome != Issued {
		if account, err = point.Lock(ctx, tx, job.Member); err != nil {
			return err
		}
		account.Actor = decision.Operator
	}

	// Operators must not see a voucher's code, but an earlier response may have contained it.
	// So when the order is delivered, the SET clause removes the code from last_answer.
	//
	// The last line of the WHERE clause limits an operator's refund. That refund is allowed
	// only before the first attempt, or when the shop has finished asking for the voucher.
	var productID string
	var price int64
	err = tx.QueryRow(ctx, `/* settle the order */
		UPDATE orders
		SET status = $3, cancel_reason = nullif($4, ''), voucher_code = nullif($5, ''),
		    settled_by = nullif($6, ''), settle_note = nullif($7, ''),
		    last_answer = CASE WHEN $5 = '' THEN last_answer ELSE coalesce(nullif($8, ''), replace(last_answer, $5, '`+hidden+`')) END
		WHERE member_id = $1 AND id = $2 AND status = 'pending'
		  AND ($4 <> 'operator' OR `+neverAsked+` OR `+doneAsking+`)
		RETURNING product_id, unit_price`,
		job.Member, job.OrderID, status, reason, decision.Code,
		decision.Operator, hideCode(decision.Note, decision.Code), decision.Summary).Scan(&productID, &price)

	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return ErrNotSettled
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

// orderStatus returns the status and the cancel_reason that the decision gives an order.
func (d Decision) orderStatus() (status, reason string, err error) {
	switch {
	case d.Outcome == Issued:
		return "delivered", "", nil
	case d.Outcome == Refused:
		return "cancelled", "supplier_refused", nil
	case d.Outcome == Voided && d.Operator != "":
		return "cancelled", "operator", nil
	case d.Outcome == Voided:
		return "cancelled", "supplier_unavailable", nil
	}
	return "", "", errors.New("an unknown outcome cannot settle an order")
}

// settle runs [Settle] for the worker, in a transaction of its own.
func (w *Worker) settle(ctx context.Context, job Job, decision Decision) error {
	err := database.Transact(ctx, w.pool, func(tx pgx.Tx) error {
		// A few refunds that wait for a locked account or product could hold all of the worker's
		// connections. So a refund waits at most 50 ms for a lock. If it does not get the lock, it
		// fails, and the worker tries again later.
		if decision.Outcome != Issued {
			if _, err := tx.Exec(ctx, `/* limit the wait for locks */ SET LOCAL lock_timeout = '50ms'`); err != nil {
				return err
			}
		}
		return Settle(ctx, tx, job, decision)
	})
	switch {
	case err == nil:
		status, reason, _ := decision.orderStatus()
		w.config.Log.InfoContext(ctx, "voucher order ended", "order_id", job.OrderID, "status", status, "cancel_reason", reason)
	case errors.Is(err, ErrNotSettled) && decision.Outcome == Issued:
		return w.checkLateCode(ctx, job, decision.Code)
	case errors.Is(err, ErrNotSettled):
		return nil
	}
	return err
}

// checkLateCode handles a code that arrives after its order has ended. Usually another
// attempt has delivered the same code. If not, an operator or the supplier made a
// mistake. Only a person can correct that, so the worker logs an error.
func (w *Worker) checkLateCode(ctx context.Context, job Job, code string) error {
	var delivered *string
	err := w.pool.QueryRow(ctx, `/* read the order */ SELECT voucher_code FROM orders WHERE member_id = $1 AND id = $2`,
		job.Member, job.OrderID).Scan(&delivered)
	switch {
	case err != nil:
		return fmt.Errorf("read the order: %w", err)
	case delivered == nil:
		w.config.Log.ErrorContext(ctx, "the supplier issued a voucher for a refunded order", "order_id", job.OrderID)
	case *delivered != code:
		w.config.Log.ErrorContext(ctx, "the supplier's code differs from the code that was delivered", "order_id", job.OrderID)
	}
	return nil
}
