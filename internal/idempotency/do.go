// Package idempotency lets a client resend a request without it taking effect
// twice. The key, the request's writes and its answer commit in one PostgreSQL
// transaction, so after any crash there are all three or none.
//
// Start at [Store.Do]. The package knows nothing of the service around it, and
// needs one table: migrations/00001_idempotency_keys.sql.
package idempotency

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

var (
	// ErrInProgress means that a twin, another request with this key, is
	// running. The client should wait a moment and resend.
	ErrInProgress = errors.New("a request with this key is in progress")

	// ErrKeyReused means that the key has answered a different request.
	ErrKeyReused = errors.New("this key was used for a different request")
)

// Request identifies one intent, however many copies of it arrive.
type Request struct {
	Caller      string // whose key it is; two callers may choose the same key
	Key         string // from [ParseKey]
	Fingerprint []byte // from [Fingerprint]
}

// Do runs work, the business code, unless the key already has an answer, which
// it then replays. Until the key expires, at most one run of work commits for it.
//
// An error other than [ErrInProgress] and [ErrKeyReused] means that the outcome
// is unknown: the commit may have gone through and only its reply been lost.
// Resending with the same key finds out.
func (s *Store) Do(ctx context.Context, req Request, work Work) (Response, error) {
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return Response{}, fmt.Errorf("acquire a connection: %w", err)
	}
	defer release(ctx, conn) // rolls back whatever has not committed

	ctx, cancel := s.outliveClient(ctx)
	defer cancel()

	// 1. Replay a finished request. That takes no transaction and no lock, so any
	// number of retries can do it at once.
	if answer, found, err := replay(ctx, conn, req); found || err != nil {
		return answer, err
	}

	// 2. Begin, and claim the key without waiting for it.
	tx, claimed, err := s.claim(ctx, conn, req)
	if err != nil {
		return Response{}, fmt.Errorf("claim the key: %w", err)
	}
	if !claimed {
		// A twin has the key. If it finished after step 1, this new statement
		// sees its answer; otherwise it is still running.
		if answer, found, err := replay(ctx, conn, req); found || err != nil {
			return answer, err
		}
		return Response{}, ErrInProgress
	}

	// 3. Do the work. A refusal, such as "too few points", undoes its writes but
	// keeps the claim, because a no must be replayed just as a yes is.
	answer, err := work.run(ctx, tx)
	if err != nil {
		return Response{}, err
	}
	if answer.Status >= 400 {
		if _, err := tx.Exec(ctx, `ROLLBACK TO SAVEPOINT claimed`); err != nil {
			return Response{}, fmt.Errorf("undo the refused work: %w", err)
		}
	}

	// 4. Store the answer and commit. Only then may the caller hear it.
	if err := s.commit(ctx, tx, req, answer); err != nil {
		return Response{}, fmt.Errorf("commit the answer: %w", err)
	}
	return answer, nil
}

// replay returns the key's answer, if it has one that has not expired.
func replay(ctx context.Context, conn *pgxpool.Conn, req Request) (answer Response, found bool, err error) {
	var fingerprint []byte
	err = conn.QueryRow(ctx, `
		SELECT fingerprint, status, content_type, location, body
		FROM idempotency_keys
		WHERE caller = $1 AND key = $2 AND state = 'completed' AND expires_at > clock_timestamp()`,
		req.Caller, req.Key,
	).Scan(&fingerprint, &answer.Status, &answer.ContentType, &answer.Location, &answer.Body)

	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return Response{}, false, nil
	case err != nil:
		return Response{}, false, fmt.Errorf("look up the key: %w", err)
	case !bytes.Equal(fingerprint, req.Fingerprint):
		return Response{}, true, ErrKeyReused
	}
	answer.Replayed = true
	return answer, true, nil
}

// claim begins the transaction and tries to write the key's row, all in one
// round trip. It fails to claim if a twin is running or has finished.
func (s *Store) claim(ctx context.Context, conn *pgxpool.Conn, req Request) (tx pgx.Tx, claimed bool, err error) {
	var batch pgx.Batch

	// At READ COMMITTED each statement sees what has committed before it, such
	// as the work of whoever held a lock that we waited for.
	batch.BeginTx(pgx.TxOptions{IsoLevel: pgx.ReadCommitted})

	// If this server freezes or dies, PostgreSQL must free the key on its own.
	// The lock timeout starts again for each holder in a queue, so the statement
	// timeout caps the sum. The settings are local to the transaction, which is
	// the only kind that survives PgBouncer.
	batch.Queue(`
		SELECT set_config('lock_timeout', $1, true),
		       set_config('statement_timeout', $1, true),
		       set_config('idle_in_transaction_session_timeout', $2, true),
		       set_config('client_connection_check_interval', '200ms', true)`,
		milliseconds(s.timeout), milliseconds(s.timeout/2))

	// The primary key alone would stop a twin, but by making it wait, and each
	// waiting twin holds a pooled connection. The try-lock turns it away at
	// once. If two keys ever share a hash, one is told to resend, nothing worse.
	batch.Queue(`
		INSERT INTO idempotency_keys AS old (caller, key, fingerprint, state, expires_at, reap_after)
		SELECT $1::text, $2::text, $3, 'processing', now() + $4, now() + $4
		WHERE pg_try_advisory_xact_lock(hashtextextended($2, hashtextextended($1, 0)))
		ON CONFLICT ON CONSTRAINT one_row_per_key DO UPDATE
		SET fingerprint = excluded.fingerprint, state = excluded.state, reap_after = excluded.reap_after
		WHERE old.expires_at <= clock_timestamp()`,
		req.Caller, req.Key, req.Fingerprint, s.ttl,
	).Exec(func(tag pgconn.CommandTag) error {
		claimed = tag.RowsAffected() == 1
		return nil
	})

	// Last, because rolling back to a savepoint releases the locks taken after it.
	batch.Queue(`SAVEPOINT claimed`)

	results := conn.SendBatch(ctx, &batch)
	err = results.Close()
	return results.Tx(), claimed, err
}

// commit stores the answer and commits, in one round trip. If the update fails,
// PostgreSQL skips the COMMIT. It cannot miss its row, which claim wrote.
func (s *Store) commit(ctx context.Context, tx pgx.Tx, req Request, answer Response) error {
	// COMMIT gets a full timeout of its own, however little the request has left.
	// Interrupting it cancels the wait for a synchronous standby, and exposes an
	// answer that is not yet safe.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.timeout)
	defer cancel()

	var batch pgx.Batch
	batch.Queue(`
		UPDATE idempotency_keys
		SET state = 'completed', status = $3, content_type = $4, location = $5, body = $6,
		    expires_at = clock_timestamp() + $7
		WHERE caller = $1 AND key = $2`,
		req.Caller, req.Key, answer.Status, answer.ContentType, answer.Location, answer.Body, s.ttl)
	batch.Queue(`COMMIT`)
	return tx.SendBatch(ctx, &batch).Close()
}

// outliveClient returns a context that ends at the request's deadline, but not
// when the client hangs up. Its resend can then be a replay. Abandoning the work
// would also cost pgx the connection, and under load the reconnecting makes more
// clients hang up, until no request finishes at all.
func (s *Store) outliveClient(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(s.timeout)
	}
	return context.WithDeadline(context.WithoutCancel(ctx), deadline)
}

// release rolls back any open transaction and returns conn to the pool.
func release(ctx context.Context, conn *pgxpool.Conn) {
	defer conn.Release()

	const idle = 'I' // PostgreSQL's mark for "not in a transaction"
	if conn.Conn().PgConn().TxStatus() == idle {
		return
	}
	// On a cancelled context pgx would discard a healthy connection. A rollback
	// takes microseconds, so after a second the connection is not worth saving.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = conn.Exec(ctx, `ROLLBACK`) // on failure the pool closes conn, which rolls back too
}

func milliseconds(d time.Duration) string {
	return fmt.Sprintf("%dms", d.Milliseconds())
}
