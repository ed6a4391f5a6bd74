package comparison

import (
	"context"
	"crypto/rand"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/demo/trace"
	"example.com/pointshop/internal/order"
	"example.com/pointshop/internal/voucher"
)

// A voucherDesign is one way to call the supplier. Only "ours" is correct, so DO NOT COPY the others.
type voucherDesign struct {
	name string

	// If commitsFirst is true, the order commits first, and a worker makes the attempts.
	// Otherwise each attempt is a request from the client.
	commitsFirst bool

	// The trial repeats attempt if it returns an error.
	attempt func(*voucherTrial, context.Context) error
}

var voucherDesigns = []voucherDesign{
	{"call_in_transaction", false, (*voucherTrial).callInTransaction},
	{"new_reference", true, (*voucherTrial).newReference},
	{"refund_on_timeout", true, (*voucherTrial).refundOnTimeout},
	{"ours", true, (*voucherTrial).fulfil},
}

var readCommitted = pgx.TxOptions{IsoLevel: pgx.ReadCommitted}

// callInTransaction trusts a rollback to undo everything. It cannot undo the call.
func (t *voucherTrial) callInTransaction(ctx context.Context) error {
	return pgx.BeginTxFunc(ctx, t.pool, readCommitted, func(tx pgx.Tx) error {
		if err := t.place(ctx, tx); err != nil {
			return err
		}
		decision, err := t.client.Issue(ctx, t.reference, labSKU)
		if err != nil {
			return err
		}
		return voucher.Settle(ctx, tx, t.job, decision)
	})
}

// newReference makes the mistake of a client that makes a new key for each attempt.
func (t *voucherTrial) newReference(ctx context.Context) error {
	decision, err := t.client.Issue(ctx, rand.Text(), labSKU)
	if err != nil {
		return err
	}
	return t.settle(ctx, decision)
}

// refundOnTimeout assumes that no response means no voucher.
func (t *voucherTrial) refundOnTimeout(ctx context.Context) error {
	decision, err := t.client.Issue(ctx, t.reference, labSKU)
	if err != nil {
		decision.Outcome = voucher.Voided
	}
	return t.settle(ctx, decision)
}

// fulfil runs the shop's real worker against this trial's supplier.
func (t *voucherTrial) fulfil(ctx context.Context) error {
	worker, err := voucher.NewWorker(t.ctx, t.pool, t.config)
	if err != nil {
		return err
	}
	defer worker.Close()
	return worker.Fulfil(ctx, t.job)
}

// commitOrder commits the pending order before any call, as the shop's route does.
func (t *voucherTrial) commitOrder(ctx context.Context) error {
	return pgx.BeginTxFunc(ctx, t.pool, readCommitted, func(tx pgx.Tx) error {
		if err := t.place(ctx, tx); err != nil {
			return err
		}
		// The trial makes the attempts itself, so the shop's worker must leave the order
		// alone for now. If the trial dies, the worker settles the order later.
		_, err := tx.Exec(trace.Off(ctx), `UPDATE orders SET next_try_at = now() + $3::interval WHERE member_id = $1 AND id = $2`,
			t.job.Member, t.job.OrderID, 2*timeout)
		return err
	})
}

func (t *voucherTrial) place(ctx context.Context, tx pgx.Tx) error {
	placed, err := order.Place(ctx, tx, order.Request{Member: t.member, ProductID: t.voucherID(), Quantity: 1})
	if err != nil {
		return err
	}
	t.job = voucher.Job{Member: t.member, OrderID: placed.ID}
	return tx.QueryRow(trace.Off(ctx), `SELECT voucher_reference FROM orders WHERE member_id = $1 AND id = $2`,
		t.member, placed.ID).Scan(&t.reference)
}

func (t *voucherTrial) settle(ctx context.Context, decision voucher.Decision) error {
	return database.Transact(ctx, t.pool, func(tx pgx.Tx) error { return voucher.Settle(ctx, tx, t.job, decision) })
}
