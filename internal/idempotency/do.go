// Package idempotency is for people who read the shop: it is the transaction that
// lets a client resend a request safely. Other services import pkg/idempotency
// instead, which builds middleware on this package.
//
// The key, the request's writes and its response commit in one PostgreSQL
// transaction. After any crash, either all three exist or none does.
//
// Start at [Store.Do]. The package knows nothing of the shop, and needs one table,
// which is in schema.sql.
package idempotency

import (
	"bytes"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Work is the business code. It writes only through tx, and it cannot commit tx.
// It ends in one of three ways:
//
//   - A success is a response with a status below 400. Its writes commit, and so
//     does the response.
//   - A refusal is a response with a 4xx status, such as "too few points". Its writes
//     are undone, but the response commits. So a late copy gets the same refusal.
//   - After an error or a panic, nothing commits, and the key stays unused.
type Work func(ctx context.Context, tx pgx.Tx) (Response, error)

// Do runs work and stores its response under the request's key. If the key already
// has a response, Do returns that one instead, which is called a replay. So at most
// one run of work ever commits for a key.
//
// [ErrInProgress], [ErrKeyReused] and [ErrKeyExpired] mean that work did not run.
// After any other error, the outcome may be unknown: the connection can break after
// PostgreSQL has committed. The client finds out by resending with the same key.
func (s *Store) Do(ctx context.Context, req Request, work Work) (Response, error) {
	if err := req.validate(); err != nil {
		return Response{}, err
	}
	tx, ctx, err := s.acquireConnection(ctx)
	if err != nil {
		return Response{}, err
	}
	defer tx.release(ctx) // This rolls back whatever has not committed.

	// Step 1 of the guide: begin the transaction, and claim the key.
	claimed, err := s.claim(ctx, tx, req)
	if err != nil {
		return Response{}, fmt.Errorf("claim the key: %w", err)
	}

	// Step 2: if another copy of the request has the key, replay its response.
	if !claimed {
		return replay(ctx, tx, req)
	}

	// Step 3: do the work.
	response, err := work(ctx, tx)
	if err != nil {
		return Response{}, err
	}

	// Steps 4 and 5: undo the work if it refused, save the response, and commit. Only
	// then may the client get the response.
	if err := s.complete(ctx, tx, req, response); err != nil {
		return Response{}, fmt.Errorf("commit the response: %w", err)
	}
	return response, nil
}

// claim begins the transaction and tries to insert the key's row. The row is
// 'processing' only inside this transaction, so a crash leaves no row behind.
func (s *Store) claim(ctx context.Context, tx *transaction, req Request) (claimed bool, err error) {
	var batch pgx.Batch // The statements of a batch share one round trip.
	batch.BeginTx(pgx.TxOptions{IsoLevel: s.config.Isolation})

	// This sets timeouts, which free the key if this server freezes. It also adds a guard
	// that makes every COMMIT fail, so that the work cannot commit without its response.
	tx.queueSafeguards(&batch)

	// A twin is a copy of the request that arrives while this copy is still running.
	// The unique index on (caller, key) would stop a twin, but the twin would wait for
	// us and hold a connection meanwhile. So each copy first tries an advisory lock on a
	// hash of the key. A twin does not get the lock, so it inserts no row and does not wait.
	// If two different keys have the same hash, one request is told to resend, which is harmless.
	//
	// The two times are for the background job that clears old responses, and keeps their keys.
	batch.Queue(`/* claim the key */
		INSERT INTO idempotency_keys (caller, key, fingerprint, state, expires_at, reap_after)
		SELECT $1::text, $2::text, $3, 'processing', now() + $4, now() + $4
		WHERE pg_try_advisory_xact_lock(hashtextextended($2, hashtextextended($1, 0)))
		ON CONFLICT DO NOTHING`,
		req.Caller, req.Key, req.Fingerprint, s.config.TTL,
	).Exec(func(tag pgconn.CommandTag) error {
		claimed = tag.RowsAffected() == 1
		return nil
	})

	// A refusal rolls back to this savepoint. It comes after the claim, so the key's
	// row and the lock survive that rollback.
	batch.Queue(`SAVEPOINT claimed`)

	err = tx.begin(ctx, &batch)
	return claimed, err
}

// replay returns the stored response of the copy that claimed the key.
func replay(ctx context.Context, tx *transaction, req Request) (Response, error) {
	var first keyRow
	var batch pgx.Batch
	batch.Queue(`/* look up the key */
		SELECT `+keyColumns+` FROM idempotency_keys WHERE caller = $1 AND key = $2`,
		req.Caller, req.Key,
	).QueryRow(first.scan)

	// If the database has a synchronous standby, a replay waits until the standby has
	// the row too. Otherwise a failover could lose an order that the client has seen.
	tx.queueWaitForStandby(&batch, req)

	err := commit(ctx, tx, &batch) // This sends the SELECT, and ends the transaction. The work has not run.
	switch {
	case err != nil:
		return Response{}, fmt.Errorf("look up the key: %w", err)
	case !first.found: // The other copy is still running, and we cannot see its row until it commits.
		return Response{}, ErrInProgress
	case !bytes.Equal(first.fingerprint, req.Fingerprint):
		return Response{}, ErrKeyReused
	case first.Expired: // An old response is cleared, but its key is kept for ever.
		return Response{Status: first.Status, Location: first.Location}, ErrKeyExpired
	}
	return first.asReplay() // The client gets it with the header Idempotent-Replayed.
}

// complete saves the response on the key's row, and commits.
func (s *Store) complete(ctx context.Context, tx *transaction, req Request, response Response) error {
	if err := response.validate(); err != nil { // Only a success or a refusal may be stored.
		return err
	}
	var batch pgx.Batch
	if response.IsRefusal() {
		tx.queueRollback(ctx, &batch, `ROLLBACK TO SAVEPOINT claimed`) // This undoes the work, and keeps the key.
	}

	// The work must never commit without its response. If the UPDATE finds no row, the last
	// line divides by zero, and that error makes PostgreSQL skip the COMMIT.
	batch.Queue(`/* save the response */
		WITH saved AS (
			UPDATE idempotency_keys
			SET state = 'completed', status = $3, content_type = $4, location = $5, body = $6, header = $7,
			    expires_at = clock_timestamp() + $8
			WHERE caller = $1 AND key = $2 AND state = 'processing'
			RETURNING key
		)
		SELECT 1 / count(*) FROM saved`,
		req.Caller, req.Key, response.Status, response.ContentType, response.Location, response.Body, response.encodedHeader(),
		s.config.TTL)
	return commit(ctx, tx, &batch)
}

// commit sends the batch, followed by COMMIT. The key, the work's writes and the
// response all become visible at that moment, and all locks are released.
func commit(ctx context.Context, tx *transaction, batch *pgx.Batch) error {
	// An interrupted COMMIT has an unknown outcome. So it gets a full timeout of its
	// own, even if the request's deadline is near.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tx.config.Timeout)
	defer cancel()

	tx.queueAllowCommit(batch) // This removes the guard that claim has added.
	if tx.hasStandby {
		return tx.commitAndAwaitStandby(ctx, batch) // This sends the same COMMIT, and checks that the standby has it.
	}
	batch.Queue(`COMMIT`)
	return tx.SendBatch(ctx, batch).Close()
}
