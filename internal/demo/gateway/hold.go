package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/point"
)

// A hold is a lock on a member's account. It makes that member's requests wait
// inside their transactions. It has its own connection, outside the pool.
type hold struct {
	tx pgx.Tx
}

func holdAccount(ctx context.Context, pool *pgxpool.Pool, member string) (hold, error) {
	conn, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return hold{}, err
	}
	tx, err := conn.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
	if err == nil {
		_, err = point.Lock(ctx, tx, member)
	}
	if err != nil {
		return hold{}, errors.Join(err, conn.Close(ctx))
	}
	return hold{tx}, nil
}

// keysBehindHold finds the requests that wait for this connection while they hold a key's
// lock. The voucher worker may wait for this connection too, but it holds no key.
const keysBehindHold = `
	SELECT pid FROM pg_locks
	WHERE locktype = 'advisory' AND granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))`

// await returns true as soon as a request waits for the hold. It returns false if
// done is closed first, which means that the request finished without waiting.
func (h hold) await(ctx context.Context, done <-chan struct{}) (bool, error) {
	for {
		var waiting bool
		err := h.tx.QueryRow(ctx, `SELECT EXISTS (`+keysBehindHold+`)`).Scan(&waiting)
		if err != nil || waiting {
			return waiting, err
		}
		select {
		case <-done:
			return false, nil
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// look shows what another connection can see of the waiting request.
// The trace in ctx records each query's result or failure.
func (h hold) look(ctx context.Context, caller auth.Caller, key string) {
	_, _ = h.tx.Exec(ctx, `/* look for the key's lock */`+keysBehindHold)
	_, _ = h.tx.Exec(ctx, `/* look up the key */ SELECT state FROM idempotency_keys WHERE caller = $1 AND key = $2`, caller.String(), key)
}

// release closes the connection. PostgreSQL then rolls back, which frees the lock.
func (h hold) release() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = h.tx.Conn().Close(ctx) // The socket is closed even if this fails.
}
