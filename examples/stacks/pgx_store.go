package stacks

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/pkg/idempotency"
)

// A database gives the repositories a handle for their statements.
type database struct{ pool *pgxpool.Pool }

// A handle is a pool or a transaction.
type handle interface {
	Begin(ctx context.Context) (pgx.Tx, error)
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

type txKey struct{}

// handle needs the request's context. With any other context, it returns the pool, and
// the key does not protect what is written there.
func (db database) handle(ctx context.Context) handle {
	if tx, ok := ctx.Value(txKey{}).(pgx.Tx); ok { // We are inside inTransaction.
		return tx
	}
	if tx := idempotency.Tx(ctx); tx != nil { // We are behind the middleware.
		return tx
	}
	return db.pool // This is a GET, or a background job.
}

// inTransaction is the service's own transaction helper. Behind the middleware, it makes
// a savepoint in the key's transaction. Elsewhere, it makes a real transaction.
func (db database) inTransaction(ctx context.Context, f func(context.Context) error) error {
	return pgx.BeginFunc(ctx, db.handle(ctx), func(tx pgx.Tx) error {
		return f(context.WithValue(ctx, txKey{}, tx))
	})
}

type orderRepository struct{ db database }

func (r orderRepository) insert(ctx context.Context, member string, points int64) (Order, error) {
	order := Order{Member: member, Points: points}
	err := r.db.handle(ctx).QueryRow(ctx, insertOrder, member, points).Scan(&order.ID, &order.CreatedAt)
	return order, err
}

type accountRepository struct{ db database }

var errTooFewPoints = errors.New("not enough points")

func (r accountRepository) balance(ctx context.Context, member string) (balance int64, err error) {
	err = r.db.handle(ctx).QueryRow(ctx, `SELECT balance FROM accounts WHERE member = $1`, member).Scan(&balance)
	return balance, err
}

func (r accountRepository) debit(ctx context.Context, member string, points int64) error {
	result, err := r.db.handle(ctx).Exec(ctx, debit, member, points)
	if err == nil && result.RowsAffected() == 0 {
		return errTooFewPoints
	}
	return err
}

func (r accountRepository) addFirstBonus(ctx context.Context, member string) error {
	if _, err := r.db.handle(ctx).Exec(ctx, addBonus, member); err != nil {
		return err
	}
	_, err := r.db.handle(ctx).Exec(ctx, noteBonus, member)
	return err
}
