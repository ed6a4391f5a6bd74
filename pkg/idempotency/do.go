package idempotency

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	core "example.com/pointshop/internal/idempotency"
)

// Request is one thing that a caller wants done. It has three fields: the Caller's id,
// which must not be empty, the Key from [ParseKey], and the [Fingerprint].
type Request = core.Request

// Work is the business code. It writes only through tx, and it cannot commit tx.
// It ends in one of three ways:
//
//   - A success is a response with a status below 400. Its writes commit, and so
//     does the response.
//   - A refusal is a response with a 4xx status. Its writes are undone, but the response
//     commits. So a late copy of the request gets the same refusal.
//   - After an error or a panic, nothing commits, and the key stays unused.
//
// Whatever the work returns, nothing commits if its deadline has passed, if a statement
// had a transient error, or if a statement is still running.
type Work func(ctx context.Context, tx pgx.Tx) (Response, error)

// Do runs work and stores its response under the request's key. If the key already
// has a response, Do returns that one instead. So at most one run of work ever commits
// for a key.
//
// [ErrInProgress], [ErrKeyReused] and [ErrKeyExpired] mean that work did not run.
// After any other error, the outcome may be unknown: the connection can break after
// PostgreSQL has committed. The client finds out by resending with the same key.
func (s *Store) Do(ctx context.Context, req Request, work Work) (Response, error) {
	return s.withGuard(work, func(guarded core.Work) (core.Response, error) { return s.keys.Do(ctx, req, guarded) })
}

// doWithoutKey is Do for a request that [Config.KeyOptional] lets through.
func (s *Store) doWithoutKey(ctx context.Context, work Work) (Response, error) {
	return s.withGuard(work, func(guarded core.Work) (core.Response, error) { return s.keys.DoWithoutKey(ctx, guarded) })
}

// withGuard has transact run the work, with a guard on every statement.
func (s *Store) withGuard(work Work, transact func(core.Work) (core.Response, error)) (Response, error) {
	var g *guard // It stays nil if the work does not run.
	var response Response
	stored, err := transact(func(ctx context.Context, tx pgx.Tx) (_ core.Response, err error) {
		g = &guard{idleSince: time.Now()}
		defer g.locked(func() {
			if g.ended = true; g.running {
				core.Abandon(tx)
			}
		})
		response, err = work(ctx, guardedTx{tx: tx, guard: g})

		// The guard's reason comes first, since the work's own error may only follow from it.
		if cause := cmp.Or(g.end(err == nil && !response.toStore().IsRefusal()), ctx.Err()); cause != nil && !errors.Is(err, cause) {
			if err != nil {
				cause = fmt.Errorf("%w; the work then said: %s", cause, err.Error())
			}
			err = cause
		}
		return response.toStore(), err
	})
	switch {
	case g == nil:
		return fromStore(stored), explainClaim(err)
	case err == nil:
		return response, nil
	case g.longestPause >= s.config.Timeout/2 && Unavailable(err):
		return Response{}, fmt.Errorf("%w: %w", errPaused, err)
	}
	return Response{}, err
}

const errPaused = mistake("the work paused between two statements for over half of Config.Timeout, and PostgreSQL ended " +
	"its transaction; make a slow call outside the transaction, as outside-calls.md shows")

var errBadCaller = errors.New("the request's Caller must be UTF-8 with no NUL, and at most 2,000 bytes")

// explainClaim recognises a claim that PostgreSQL refused because of the caller's id. Only
// PostgreSQL can tell which ids fit, because that depends on its encoding and on compression.
func explainClaim(err error) error {
	const badBytes, untranslatable, tooLongToIndex = "22021", "22P05", "54000"
	if slices.Contains([]string{badBytes, untranslatable, tooLongToIndex}, sqlState(err)) {
		return fmt.Errorf("%w: %w", errBadCaller, err)
	}
	return err
}

// sqlState returns the code of an error from PostgreSQL, and otherwise "".
func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}
