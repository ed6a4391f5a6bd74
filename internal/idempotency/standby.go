package idempotency

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// With a synchronous standby, COMMIT first writes on the primary and then waits for
// the standby. If that wait is cut short, the primary shows an answer that a
// failover would lose. This file keeps such an answer from reaching a client.

// awaitStandby returns once the standby has everything that has committed so far.
// PostgreSQL waits only for a transaction that wrote, so this one writes an empty
// message to the log. With no synchronous standby it writes nothing.
func (s *Store) awaitStandby(ctx context.Context, tx *transaction) error {
	var batch pgx.Batch
	batch.Queue(`
		SELECT pg_logical_emit_message(true, 'idempotency', '')
		WHERE current_setting('synchronous_standby_names') <> ''`)
	batch.Queue(`COMMIT`)
	return s.sendUninterrupted(ctx, tx, &batch)
}

// FailUnconfirmedCommit belongs in the pool's ConnConfig.OnNotice if the database
// has a synchronous standby. When somebody cancels the wait for the standby,
// PostgreSQL only warns, and reports success. This closes the connection, so that
// COMMIT ends with an error and its outcome counts as unknown.
func FailUnconfirmedCommit(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "SyncRepWaitForLSN" { // its text depends on the server's language
		_ = conn.Close(context.Background())
	}
}
