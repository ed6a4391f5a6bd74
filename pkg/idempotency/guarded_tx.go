package idempotency

import (
	"context"
	"errors"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A guardedTx is the transaction as the work gets it. Each statement passes through the
// guard. savepoint.go has its Begin, Commit and Rollback.
type guardedTx struct {
	guard     *guard
	savepoint *savepoint // It is nil for the key's own transaction.
}

func guarded[T any](ctx context.Context, t guardedTx, statement func(context.Context) (T, error)) (result T, err error) {
	if ctx, err = t.guard.start(ctx, t.savepoint); err != nil {
		return result, err
	}
	result, err = statement(ctx) // After a panic in here, the statement counts as still running.
	t.guard.finish(err, false)
	return result, err
}

func (t guardedTx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	return guarded(ctx, t, func(ctx context.Context) (pgconn.CommandTag, error) { return t.guard.tx.Exec(ctx, sql, args...) })
}

func (t guardedTx) Prepare(ctx context.Context, name, sql string) (*pgconn.StatementDescription, error) {
	return guarded(ctx, t, func(ctx context.Context) (*pgconn.StatementDescription, error) {
		return t.guard.tx.Prepare(ctx, name, sql)
	})
}

func (t guardedTx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, from pgx.CopyFromSource) (int64, error) {
	return guarded(ctx, t, func(ctx context.Context) (int64, error) { return t.guard.tx.CopyFrom(ctx, table, columns, from) })
}

func (t guardedTx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	ctx, err := t.guard.start(ctx, t.savepoint)
	if err != nil {
		return pgx.FailedBatchResults(&pgx.Batch{}, err).Query()
	}
	rows, err := t.guard.tx.Query(ctx, sql, args...)
	if err != nil {
		t.guard.finish(err, false)
		return rows, err
	}
	return &guardedRows{Rows: rows, guard: t.guard}, nil
}

func (t guardedTx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	rows, _ := t.Query(ctx, sql, args...) // The rows keep the error.
	return firstRow{rows}
}

func (t guardedTx) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	ctx, err := t.guard.start(ctx, t.savepoint)
	if err != nil {
		return pgx.FailedBatchResults(batch, err)
	}
	return &guardedBatch{BatchResults: t.guard.tx.SendBatch(ctx, batch), guard: t.guard}
}

// The next two methods return pgx's own objects, which the guard cannot watch.

func (t guardedTx) Conn() *pgx.Conn {
	t.guard.markUsed()
	return t.guard.tx.Conn()
}

func (t guardedTx) LargeObjects() pgx.LargeObjects {
	t.guard.markUsed()
	return t.guard.tx.LargeObjects()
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
