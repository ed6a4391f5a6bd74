package idempotency

import (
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
// had a transient error, or if a statement is still running. The rules of [Tx] apply to tx.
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

// withGuard gives the work to transact, with a guard on every statement.
func (s *Store) withGuard(work Work, transact func(core.Work) (core.Response, error)) (Response, error) {
	var g *guard // It stays nil if the work does not run.
	var response Response
	cancel := func() {}
	defer func() { cancel() }()

	stored, err := transact(func(ctx context.Context, tx pgx.Tx) (_ core.Response, err error) {
		deadline, _ := ctx.Deadline()
		g = &guard{tx: tx, deadline: deadline, idleSince: time.Now()}

		// The work's context outlives the transaction, because the functions of AfterCommit may use it.
		ctx, cancel = context.WithDeadline(context.WithoutCancel(ctx), deadline)
		response, err = s.runGuarded(context.WithValue(ctx, guardKey{}, g), g, work)
		return response.toStore(), err
	})
	switch {
	case g == nil:
		return fromStore(stored), explainClaim(err)
	case err == nil:
		if response.Status < 400 {
			g.hooks.run()
		}
		return response, nil
	case g.pausedFor(s.config.Timeout/2) && Unavailable(err):
		return Response{}, fmt.Errorf("%w: %w", errPaused, err)
	case sqlState(err) == "25006": // The work has made the whole transaction read-only.
		return Response{}, errReadOnly
	}
	return Response{}, err
}

// runGuarded runs the work, and leaves the transaction ready for its response to be saved.
func (s *Store) runGuarded(ctx context.Context, g *guard, work Work) (Response, error) {
	// Work that never returns must not keep its connection. That happens when a sql.Scanner
	// panics, because database/sql then deadlocks.
	watchdog := time.AfterFunc(time.Until(g.deadline)+s.config.Timeout/2, func() { core.Abandon(g.tx) })
	defer watchdog.Stop()
	defer g.locked(func() { // This also runs after a panic.
		g.returned = true
		// A connection must not return to the pool while it is in use. After errAborted, it may
		// hold a session lock that the work has failed to release.
		if g.stopRunning != nil || errors.Is(g.failure, errAborted) {
			core.Abandon(g.tx)
		}
	})

	response, err := work(ctx, guardedTx{guard: g})

	// The guard's error comes first, because the work's own error may be only its consequence.
	success := err == nil && !response.toStore().IsRefusal()
	cause := g.end(success)
	switch {
	case cause != nil && err == nil:
		return Response{}, cause
	case cause != nil && !errors.Is(err, cause):
		return Response{}, fmt.Errorf("%w; the work then said: %s", cause, err.Error())
	case err != nil || g.status() == statusFailed:
		return response, err
	}

	// With the work's role or search_path, the response could not be saved. Deferred
	// triggers still need those settings, so they run first.
	cleanUp := restoreSettings(0)
	if success {
		cleanUp = "SET CONSTRAINTS ALL IMMEDIATE; " + cleanUp
	}
	switch _, err = g.tx.Exec(ctx, cleanUp); {
	case sqlState(err) == "22P02": // The saved settings are gone, so the work has begun another transaction.
		return Response{}, errEndedBySQL
	case err != nil && !Unavailable(err):
		return Response{}, fmt.Errorf("%w: %w", errDeferred, err)
	}
	return response, err
}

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
