package idempotency

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// This file protects the transaction of do.go from what can happen around it: a
// client that hangs up, a server that freezes, overload, and mistakes in the work.

// A transaction holds one connection, from acquireConnection until release.
type transaction struct {
	pgx.Tx // nil before BEGIN

	config     Config
	conn       *pgxpool.Conn
	cancel     context.CancelFunc
	hasStandby bool // Commits wait for a synchronous standby.
	released   sync.Once
}

// acquireConnection also returns the context for the work. That context ends at the
// request's deadline, but not when the client hangs up. The work then finishes, and
// the client's resend gets a replay. To interrupt a statement, pgx would have to close
// the connection. Under load, the reconnecting would make even more clients hang up.
func (s *Store) acquireConnection(ctx context.Context) (*transaction, context.Context, error) {
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(s.config.Timeout)
	}
	// Most of the time is kept for the work. If a request could wait until its deadline,
	// then under overload every request would get its connection too late to use it.
	waiting, stop := context.WithTimeout(ctx, time.Until(deadline)/4)
	defer stop()
	conn, err := s.pool.Acquire(waiting)
	if err != nil {
		return nil, nil, fmt.Errorf("acquire a connection: %w", err)
	}
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	return &transaction{config: s.config, conn: conn, cancel: cancel}, ctx, nil
}

// queueSafeguards adds the statements that follow BEGIN. They last only as long as the
// transaction, so they also work behind PgBouncer.
func (tx *transaction) queueSafeguards(batch *pgx.Batch) {
	// The timeouts make PostgreSQL free the key if this server freezes or dies. The last
	// line makes COMMIT wait for the disk, even if the database is set not to.
	batch.Queue(`/* set time limits */
		SELECT current_setting('synchronous_standby_names') <> '',
		       set_config('statement_timeout', $1, true),
		       set_config('idle_in_transaction_session_timeout', $2, true),
		       set_config('client_connection_check_interval', '200ms', true),
		       CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`,
		milliseconds(tx.config.Timeout), milliseconds(tx.config.Timeout/2),
	).QueryRow(func(row pgx.Row) error { return row.Scan(&tx.hasStandby, nil, nil, nil, nil) })

	// If the work committed, the points would move while the key had no response.
	// PostgreSQL runs the query of a WITH HOLD cursor during COMMIT, and this query always
	// fails. So every COMMIT turns into a rollback until queueAllowCommit closes the cursor.
	batch.Queue(`/* forbid an early commit */
		DECLARE commit_guard CURSOR WITH HOLD FOR SELECT current_setting('the work must not commit the transaction of its key')`)

	if tx.config.AfterBegin != "" {
		batch.Queue(tx.config.AfterBegin)
	}
}

// queueAllowCommit closes the cursor of queueSafeguards. If the work has rolled the
// transaction back, there is no cursor. The statement then fails, and nothing commits.
func (tx *transaction) queueAllowCommit(batch *pgx.Batch) {
	batch.Queue(`/* allow the commit */ CLOSE commit_guard`)
}

// begin sends the batch that starts with BEGIN.
func (tx *transaction) begin(ctx context.Context, batch *pgx.Batch) error {
	results := tx.conn.SendBatch(ctx, batch)
	tx.Tx = results.Tx()
	return results.Close()
}

// queueRollback starts a batch with a rollback to a savepoint. After a failed statement,
// PostgreSQL cannot prepare a batch at all, so in that case the rollback goes first, alone.
func (tx *transaction) queueRollback(ctx context.Context, batch *pgx.Batch, rollback string) {
	if tx.status() != statusFailed {
		batch.Queue(rollback)
		return
	}
	_, _ = tx.Exec(ctx, rollback) // If this fails, so does the batch.
}

// release rolls back an open transaction, and returns the connection to the pool.
func (tx *transaction) release(ctx context.Context) {
	tx.cancel()
	tx.released.Do(func() {
		tx.finish(ctx)
		if tx.conn.Conn().IsClosed() {
			tx.conn.Hijack() // The pool would keep the slot until a dead server confirmed the close.
		} else {
			tx.conn.Release()
		}
	})
}

func (tx *transaction) finish(ctx context.Context) {
	if tx.status() != statusIdle {
		// With a cancelled context, pgx would close a healthy connection. A rollback takes
		// microseconds, so after a second the connection is not worth keeping.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = tx.Rollback(ctx) // If this fails, pgx closes the connection, which also rolls back.
	} else if tx.Tx != nil {
		// pgx has not noticed the COMMIT in the batch. If the work kept tx, it could write
		// in a later request's transaction. ctx is cancelled, so this sends nothing, and
		// only marks tx as closed.
		_ = tx.Commit(ctx)
	}
}

// Abandon closes the connection of a transaction that [Work] was given, which rolls it back.
// The work must then return an error. Abandon touches only the socket, so it is safe
// even while another goroutine is using tx.
func Abandon(tx pgx.Tx) {
	t := tx.(*transaction)
	t.released.Do(func() { _ = t.conn.Hijack().PgConn().Conn().Close() })
}

// PostgreSQL reports one of these after each statement.
const (
	statusIdle   = 'I' // There is no transaction.
	statusFailed = 'E' // A statement of the transaction has failed.
)

func (tx *transaction) status() byte { return tx.conn.Conn().PgConn().TxStatus() }

func milliseconds(d time.Duration) string {
	return fmt.Sprintf("%dms", d.Milliseconds())
}
