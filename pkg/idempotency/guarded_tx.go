package idempotency

import (
	"context"
	"errors"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A guardedTx is the transaction as the work gets it. Each statement passes
// through the guard, and only a savepoint of the work's own can be ended: a commit
// by the work would move the money while the key had no answer yet.
type guardedTx struct {
	tx        pgx.Tx
	guard     *guard
	savepoint bool
}

var errBorrowed = errors.New("only Store.Do may end this transaction")

func guarded[T any](g *guard, statement func() (T, error)) (result T, err error) {
	if err := g.start(); err != nil {
		return result, err
	}
	result, err = statement() // after a panic in here, it counts as still running
	g.finish(err, false)
	return result, err
}

func (t guardedTx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	return guarded(t.guard, func() (pgconn.CommandTag, error) { return t.tx.Exec(ctx, sql, args...) })
}

func (t guardedTx) Prepare(ctx context.Context, name, sql string) (*pgconn.StatementDescription, error) {
	return guarded(t.guard, func() (*pgconn.StatementDescription, error) { return t.tx.Prepare(ctx, name, sql) })
}

func (t guardedTx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, from pgx.CopyFromSource) (int64, error) {
	return guarded(t.guard, func() (int64, error) { return t.tx.CopyFrom(ctx, table, columns, from) })
}

func (t guardedTx) Begin(ctx context.Context) (pgx.Tx, error) {
	return guarded(t.guard, func() (pgx.Tx, error) {
		savepoint, err := t.tx.Begin(ctx)
		if err != nil {
			return nil, err
		}
		return guardedTx{tx: savepoint, guard: t.guard, savepoint: true}, nil
	})
}

func (t guardedTx) Commit(ctx context.Context) error   { return t.end(ctx, t.tx.Commit) }
func (t guardedTx) Rollback(ctx context.Context) error { return t.end(ctx, t.tx.Rollback) }

func (t guardedTx) end(ctx context.Context, how func(context.Context) error) error {
	if !t.savepoint {
		return errBorrowed
	}
	if err := t.guard.start(); err != nil {
		return err
	}
	err := how(ctx)
	t.guard.finish(err, true) // the usual deferred Rollback, after Commit, is no fault
	return err
}

func (t guardedTx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if err := t.guard.start(); err != nil {
		return pgx.FailedBatchResults(&pgx.Batch{}, err).Query()
	}
	rows, err := t.tx.Query(ctx, sql, args...)
	if err != nil {
		t.guard.finish(err, false)
		return rows, err
	}
	return &guardedRows{Rows: rows, guard: t.guard}, nil
}

func (t guardedTx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	rows, _ := t.Query(ctx, sql, args...) // the rows keep the error
	return firstRow{rows}
}

func (t guardedTx) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	if err := t.guard.start(); err != nil {
		return pgx.FailedBatchResults(batch, err)
	}
	return &guardedBatch{BatchResults: t.tx.SendBatch(ctx, batch), guard: t.guard}
}

// What these two return is pgx's own, and the guard cannot watch it.

func (t guardedTx) Conn() *pgx.Conn {
	t.guard.locked(func() { t.guard.used = true })
	return t.tx.Conn()
}

func (t guardedTx) LargeObjects() pgx.LargeObjects {
	t.guard.locked(func() { t.guard.used = true })
	return t.tx.LargeObjects()
}

// guardedRows count as running until pgx has closed them.
type guardedRows struct {
	pgx.Rows
	guard  *guard
	closed sync.Once
}

func (r *guardedRows) Close() {
	r.closed.Do(func() {
		r.Rows.Close()
		r.guard.finish(r.Err(), true)
	})
}

func (r *guardedRows) Next() bool {
	more := r.Rows.Next()
	if !more {
		r.Close()
	}
	return more
}

func (r *guardedRows) Scan(dest ...any) error {
	err := r.Rows.Scan(dest...)
	if err != nil {
		r.Close()
	}
	return err
}

type firstRow struct{ rows pgx.Rows }

func (r firstRow) Scan(dest ...any) error {
	_, err := pgx.CollectOneRow(r.rows, func(row pgx.CollectableRow) (any, error) { return nil, row.Scan(dest...) })
	return err
}

type guardedBatch struct {
	pgx.BatchResults
	guard  *guard
	closed sync.Once
	err    error
}

func (b *guardedBatch) Close() error {
	b.closed.Do(func() {
		b.err = b.BatchResults.Close()
		_, unsent := errors.AsType[pgx.ErrPreprocessingBatch](b.err)
		b.guard.finish(b.err, !unsent)
	})
	return b.err
}
