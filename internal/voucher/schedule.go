package voucher

// A pending order's next_try_at is the time of its next attempt. When that time has
// come, the order is "due". This file decides when each order becomes due.

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/database"
)

// takeDueOrders reserves due orders for this server. To do that, it moves their next_try_at
// into the future. Other servers then leave them alone. If this server dies, the orders simply
// become due again.
//
// It visits the products in random order, so that one product's backlog cannot keep the others
// waiting. SKIP LOCKED skips the rows that another server is reserving right now.
const takeDueOrders = `/* take due orders */
	WITH due AS MATERIALIZED (
		SELECT oldest.member_id, oldest.id, product.voucher_sku
		FROM (
			SELECT id, voucher_sku FROM products
			WHERE voucher_sku IS NOT NULL AND voucher_sku <> ALL ($1::text[])
			ORDER BY random()
		) AS product, LATERAL (
			SELECT member_id, id FROM orders
			WHERE product_id = product.id AND status = 'pending' AND next_try_at <= now()
			ORDER BY next_try_at LIMIT $2
			FOR NO KEY UPDATE SKIP LOCKED
		) AS oldest
		LIMIT $2
	)
	UPDATE orders SET next_try_at = now() + $3::interval
	FROM due WHERE orders.member_id = due.member_id AND orders.id = due.id
	RETURNING due.*, supplier_tries, coalesce(asking_until - now(), $4::interval)`

// A dueOrder is one row that takeDueOrders returns.
type dueOrder struct {
	Job
	SKU             string
	EarlierAttempts int
	RetryPeriodLeft time.Duration
}

// takeDue runs that statement. The parameter limit is the largest number of orders to reserve.
// The parameter skip lists the SKUs to leave out.
func (w *Worker) takeDue(ctx context.Context, limit int, skip []string) (due []dueOrder, err error) {
	err = w.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, takeDueOrders, skip, limit, w.attemptLimit(), w.config.Patience)
		due, err = pgx.CollectRows(rows, pgx.RowToStructByPos[dueOrder])
		return err
	})
	return due, err
}

// reschedule makes the order due again after wait.
func (w *Worker) reschedule(ctx context.Context, job Job, wait time.Duration) error {
	return w.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `/* schedule the next attempt */
			UPDATE orders SET next_try_at = now() + $3::interval WHERE member_id = $1 AND id = $2 AND status = 'pending'`,
			job.Member, job.OrderID, wait)
		return err
	})
}

// backoff returns how long to wait after an attempt that failed with err.
func backoff(err error, earlierAttempts int, retryPeriodLeft time.Duration) time.Duration {
	if errors.Is(err, errNeedsVoid) {
		return 0
	}
	// The wait doubles from a second to about a minute. Part of the wait is random, so that
	// orders which failed together are not all attempted together again.
	wait := min(time.Second<<min(earlierAttempts, 6), 48*time.Second)
	wait += rand.N(wait / 4)
	if retryPeriodLeft > 0 {
		wait = min(wait, retryPeriodLeft) // Ask for the void as soon as the retry period ends.
	}
	if unclear, ok := errors.AsType[unclearResponse](err); ok {
		wait = max(wait, min(unclear.retryAfter, 24*time.Hour)) // A Retry-After of more than a day is surely a mistake.
	}
	return wait
}

// extendRetryPeriods runs until ctx ends. With a rate limit, an order can be due for a
// long time before its attempt starts. Its retry period could run out during that wait.
// So this function regularly adds the waiting time to the retry period.
//
// By default, the loop runs every 9 seconds. Each run adds at most 9 seconds. So if the server
// was down for ten minutes, its next run adds 9 seconds, and not ten minutes. A period that
// has ended is never extended, because an operator may already be refunding the order.
func (w *Worker) extendRetryPeriods(ctx context.Context) {
	interval := max(w.config.Patience/100, pollInterval)
	for next := time.Now().Add(interval); sleep(ctx, time.Until(next)); next = next.Add(interval) {
		err := w.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
			_, err := tx.Exec(ctx, `/* extend the retry periods */
				UPDATE orders
				SET asking_until = asking_until + least(now() - greatest(next_try_at, extended_at), $1::interval),
				    extended_at = now()
				WHERE (member_id, id) IN (
					SELECT member_id, id FROM orders
					WHERE status = 'pending' AND greatest(next_try_at, extended_at) < now()
					  AND `+stillAsking+` AND NOT `+neverAsked+`
					FOR NO KEY UPDATE SKIP LOCKED)`, interval)
			return err
		})
		if err != nil && ctx.Err() == nil {
			w.config.Log.WarnContext(ctx, "cannot extend the retry periods", "error", err.Error())
		}
	}
}

// transact runs a transaction with a timeout, so that a dead connection cannot stop the worker.
func (w *Worker) transact(ctx context.Context, work func(context.Context, pgx.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	return database.Transact(ctx, w.pool, func(tx pgx.Tx) error { return work(ctx, tx) })
}
