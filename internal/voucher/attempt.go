package voucher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/database"
)

// The retry period is the time during which the shop asks for an order's voucher. It starts
// with the first attempt, and ends at the order's asking_until. Each of these SQL conditions
// describes one stage of a pending order.
const (
	// No attempt has been recorded.
	neverAsked = `(asking_until IS NULL)`
	// The shop may send another request for the voucher.
	stillAsking = `(refusal IS NULL AND (asking_until IS NULL OR now() <= asking_until))`
	// The retry period is over, and the last request for the voucher has ended too.
	doneAsking = `(now() > asking_until AND now() > call_ends_at)`
)

// An attempt holds what [Worker.Fulfil] reads from the order before it calls the supplier.
type attempt struct {
	pending        bool // If false, the order has already ended, and the other fields are empty.
	asking         bool // If true, the call asks for the voucher. If false, it asks for a void.
	reference, sku string
	refusal        refusal
}

// A refusal is the value of the order's refusal column. The column is NULL until the supplier
// refuses the order. It is then "final" if a refund is safe. It is "doubtful" if another
// attempt may have bought a voucher. Both "final" and "doubtful" end the retry period.
type refusal string

const (
	notRefused   refusal = ""
	finalRefusal refusal = "final" // There was one attempt, and the supplier refused it. So no voucher exists.
)

// callLimit is the longest time from the start of an attempt to the end of its call.
// It allows two seconds for recording the attempt.
func (w *Worker) callLimit() time.Duration { return w.config.Timeout + 2*time.Second }

// recordAttempt counts the attempt, and commits before the supplier is called. After
// a crash, the shop therefore still knows that a voucher may exist.
func (w *Worker) recordAttempt(ctx context.Context, job Job) (a attempt, err error) {
	err = database.Transact(ctx, w.pool, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `/* record the attempt */
			UPDATE orders o
			SET supplier_tries = supplier_tries + 1,
			    asking_until = coalesce(asking_until, now() + $3::interval),
			    call_ends_at = CASE WHEN `+stillAsking+` THEN greatest(call_ends_at, now() + $4::interval) ELSE call_ends_at END
			FROM products p
			WHERE o.member_id = $1 AND o.id = $2 AND o.status = 'pending' AND p.id = o.product_id
			RETURNING true, `+stillAsking+`, voucher_reference, voucher_sku, coalesce(refusal, '')`,
			job.Member, job.OrderID, w.config.Patience, w.callLimit(),
		).Scan(&a.pending, &a.asking, &a.reference, &a.sku, &a.refusal)
	})
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return attempt{}, fmt.Errorf("record the attempt: %w", err)
	}
	return a, nil
}

// recordResponse saves a summary of the response in last_answer, which operators see. After a
// call of [Supplier.Void], operators still need to know why [Supplier.Issue] failed. So the
// summary from Issue is also kept in issue_answer, and is shown before the summary from Void.
//
// recordResponse also decides whether a refusal is final. A refusal is final only if there was
// one attempt. Another worker may have started a second attempt during our call, so the
// attempts are counted after the call.
func (w *Worker) recordResponse(ctx context.Context, job Job, a attempt, decision Decision) (r refusal, err error) {
	err = database.Transact(ctx, w.pool, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `/* record the response */
			UPDATE orders
			SET issue_answer = CASE WHEN $4 THEN $3 ELSE issue_answer END,
			    last_answer  = CASE WHEN $4 THEN $3 ELSE concat_ws('; ', issue_answer, $3::text) END,
			    refusal      = CASE WHEN NOT $5 THEN refusal WHEN supplier_tries = 1 THEN 'final' ELSE 'doubtful' END,
			    asking_until = CASE WHEN NOT $5 THEN asking_until ELSE least(asking_until, now()) END
			WHERE member_id = $1 AND id = $2 AND status = 'pending'
			RETURNING coalesce(refusal, '')`,
			job.Member, job.OrderID, decision.Summary, a.asking, decision.Outcome == Refused).Scan(&r)
	})
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return notRefused, fmt.Errorf("record the response: %w", err)
	}
	return r, nil
}

// OldestPending returns the age of the oldest pending order, or 0 if there is none.
func OldestPending(ctx context.Context, db database.Reader) (age time.Duration, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce(now() - min(created_at), '0') FROM orders WHERE status = 'pending'`).Scan(&age)
	return age, err
}

// AwaitingOperator counts the orders that are still pending, although the shop has stopped
// asking for their vouchers. Each one needs a void or an operator.
func AwaitingOperator(ctx context.Context, db database.Reader) (n int64, err error) {
	err = db.QueryRow(ctx, `SELECT count(*) FROM orders WHERE status = 'pending' AND `+doneAsking).Scan(&n)
	return n, err
}
