package idempotency

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// With a synchronous standby, COMMIT first writes on the primary, and then waits for
// the standby. If that wait is cancelled, the primary has a response that a failover
// would lose. This file keeps such a response from reaching a client.

// queueWaitForStandby makes a replay's COMMIT wait until the standby has the key's
// row. PostgreSQL waits only for a transaction that wrote something, so this writes an
// empty message to the write-ahead log.
func (tx *transaction) queueWaitForStandby(batch *pgx.Batch, req Request) {
	if tx.hasStandby {
		batch.Queue(`/* wait for a standby */
			SELECT pg_logical_emit_message(true, 'idempotency', '') FROM idempotency_keys WHERE caller = $1 AND key = $2`,
			req.Caller, req.Key)
	}
}

// commitAndAwaitStandby sends the batch and COMMIT, and fails if the wait for the standby
// is cancelled. PostgreSQL then reports success, with only a warning. pgx shows warnings
// only to a hook of the pool, which belongs to our caller, so this reads the reply itself.
func (tx *transaction) commitAndAwaitStandby(ctx context.Context, batch *pgx.Batch) (failure error) {
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return err
	}
	conn := tx.conn.Conn().PgConn()
	conn.Frontend().Send(&pgproto3.Query{String: `SET LOCAL client_min_messages = warning; COMMIT`})
	err := conn.Frontend().Flush()
	for err == nil {
		var reply pgproto3.BackendMessage
		reply, err = conn.ReceiveMessage(ctx)
		switch reply := reply.(type) {
		case *pgproto3.NoticeResponse:
			if reply.Routine == StandbyWaitRoutine {
				failure = &pgconn.PgError{Severity: "ERROR", Code: "57014", Message: reply.Message}
			}
		case *pgproto3.ErrorResponse:
			failure = pgconn.ErrorResponseToPgError(reply)
		case *pgproto3.ReadyForQuery:
			return failure
		}
	}

	// PostgreSQL does not notice a closed connection while it waits for a standby, and
	// would keep the transaction's locks. So the wait is cancelled first.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if !conn.IsClosed() {
		_ = conn.CancelRequest(ctx)
	}
	_ = conn.Close(ctx)
	return err
}

// StandbyWaitRoutine is the function in PostgreSQL that sends that warning. We recognise
// the warning by this name, because its text depends on the server's language.
const StandbyWaitRoutine = "SyncRepWaitForLSN"
