package idempotency

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A guard sees every statement of the work, so that half of the work never commits.
// PostgreSQL cannot promise that alone. It knows nothing of a statement that pgx did
// not send, or of a goroutine that is still using the connection.
type guard struct {
	tx       pgx.Tx
	deadline time.Time // the request's

	mu       sync.Mutex
	used     bool // The work has started a statement, or the handler has called NoWrites.
	returned bool // The work has returned.
	txEnded  bool // The work has ended the transaction with SQL.
	escaped  bool // The work may have written after that, without protection.

	open []*savepoint // These nested transactions are open. The oldest comes first.

	stopRunning  context.CancelFunc // It is nil unless a statement is running.
	runningUntil time.Time

	failure        error // If it is set, no response may be stored.
	successFailure error // If it is set, only a refusal may be stored.

	idleSince    time.Time
	longestPause time.Duration

	hooks hooks
}

type guardKey struct{}

// start lets one statement begin, and returns its context. If it succeeds, finish must follow.
// in is the statement's nested transaction, if it has one.
func (g *guard) start(ctx context.Context, in *savepoint) (context.Context, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.used = true
	switch {
	case in != nil && !slices.Contains(g.open, in):
		return nil, pgx.ErrTxClosed
	case g.returned:
		slog.ErrorContext(ctx, "idempotency: a statement was not run", "error", errLate)
		return nil, fmt.Errorf("%w: %w", pgx.ErrTxClosed, errLate)
	case g.txEnded:
		return nil, errEndedBySQL
	case g.stopRunning != nil:
		g.failure = cmp.Or[error](g.failure, errConcurrent)
		return nil, errConcurrent
	case errors.Is(ctx.Err(), context.Canceled) && (ctx.Value(guardKey{}) == g || !errors.Is(context.Cause(ctx), context.Canceled)):
		// The work has cancelled the statement itself: the context comes from the work's own,
		// or it has a cause. An errgroup does that after one look-up has found nothing, and
		// the work may then refuse the request.
		g.successFailure = errSkipped
		return nil, ctx.Err()
	case ctx.Err() != nil:
		g.failure = cmp.Or(g.failure, fmt.Errorf("a statement was lost: %w", ctx.Err()))
		return nil, ctx.Err()
	}
	g.endPause()
	for _, other := range g.open {
		other.shared = other.shared || in == nil || in.outermost != other.outermost
	}

	// Only a deadline interrupts a statement. To interrupt one, pgx closes the connection,
	// and that loses the whole transaction.
	g.runningUntil = g.deadline
	if own, ok := ctx.Deadline(); ok && own.Before(g.deadline) {
		g.runningUntil = own
	}
	ctx, g.stopRunning = context.WithDeadline(context.WithoutCancel(ctx), g.runningUntil)
	return ctx, nil
}

// finish records a statement's result. sent is false if pgx may not have sent the
// statement, as happens when it cannot encode an argument.
func (g *guard) finish(err error, sent bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopRunning()
	g.stopRunning, g.idleSince = nil, time.Now()

	var failure error
	switch state := sqlState(err); {
	case state == "25006": // The key was just written, so the database itself is not read-only.
		failure = errReadOnly
	case state == "25001":
		failure = errNotNestable
	case state == "25P02" && len(g.open) == 0:
		failure = errAborted
	case isTransient(err): // A refusal that follows from this error would be wrong on a resend.
		failure = fmt.Errorf("a statement was lost: %w", err)
	case g.status() == statusIdle:
		const commitRefused = "42704" // This is the error of a COMMIT inside the key's transaction.
		failure, g.txEnded, g.escaped = errEndedBySQL, true, state != commitRefused
	case err != nil && state == "" && !sent:
		g.successFailure = fmt.Errorf("%w: %s", errSkipped, err.Error())
	}
	g.failure = cmp.Or(g.failure, failure)
}

// isTransient is [Unavailable], without the two errors that the work has asked for: that
// of NOWAIT, and that of a CopyFrom whose source has rejected a row.
func isTransient(err error) bool {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && (pgErr.Code == "55P03" || pgErr.Routine == "CopyGetData") {
		return false
	}
	return Unavailable(err)
}

// end refuses every later statement, and returns an error if the response may not be stored.
func (g *guard) end(success bool) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.returned = true
	if g.stopRunning == nil {
		g.endPause()
		g.escaped = g.escaped || (!g.txEnded && g.status() == statusIdle) // The work has ended it through Conn.
	}
	switch {
	case g.failure != nil:
		return g.failure
	case time.Now().After(g.deadline), g.stopRunning != nil && time.Now().After(g.runningUntil):
		return context.DeadlineExceeded
	case g.stopRunning != nil:
		return errRunning
	case success && len(g.open) > 0:
		return errNestedLeft
	case success && g.status() == statusFailed:
		return errAborted
	case success:
		return g.successFailure
	}
	return nil
}

// fail keeps the request from committing, even if the work ignores the error.
func (g *guard) fail(err error) error {
	g.locked(func() { g.failure = cmp.Or(g.failure, err) })
	return err
}

func (g *guard) markUsed() { g.locked(func() { g.used = true }) }

func (g *guard) endPause() { g.longestPause = max(g.longestPause, time.Since(g.idleSince)) }

// pausedFor reports whether work that used the transaction left it idle for this long.
func (g *guard) pausedFor(limit time.Duration) (paused bool) {
	g.locked(func() { paused = g.used && g.longestPause >= limit })
	return paused
}

// locked lets other files read or set the guard's fields.
func (g *guard) locked(f func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f()
}

// PostgreSQL reports the transaction's status after each statement.
const (
	statusIdle   = 'I' // There is no transaction.
	statusFailed = 'E' // A statement of the transaction has failed.
)

func (g *guard) status() byte { return g.tx.Conn().PgConn().TxStatus() }
