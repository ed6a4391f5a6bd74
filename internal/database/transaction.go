package database

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Reader is a pool or a transaction, for a query that runs on either.
type Reader interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Transact runs a short transaction that has no idempotency key, and commits it
// unless work fails.
func Transact(ctx context.Context, pool *pgxpool.Pool, work func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{BeginQuery: begin}, work)
}

// The first setting makes PostgreSQL free the locks if this server freezes. The second lets
// followPrimary see its warning. The third makes COMMIT wait for the disk, even if the
// database is set not to.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
	SET LOCAL idle_in_transaction_session_timeout = '2s';
	SET LOCAL client_min_messages = warning;
	SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`
