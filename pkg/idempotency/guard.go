package idempotency

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A guard sees every statement of the work, so that half of the work never commits.
// PostgreSQL cannot promise that alone: it knows nothing of a statement that pgx
// did not send, or of a goroutine that still has the connection.
type guard struct {
	mu      sync.Mutex
	used    bool // a statement has run
	running bool
	ended   bool
	spoiled error // why no answer may be stored
	unsent  error // why no success may be stored

	idleSince    time.Time
	longestPause time.Duration
}

const (
	errBusy     = mistake("a statement was started while another had the transaction; close its rows first, and use Tx from one goroutine")
	errOutlived = mistake("the work returned while a statement was running, or its rows were open")
)

// start lets one statement begin. If it returns nil, finish must follow.
func (g *guard) start() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.ended:
		return pgx.ErrTxClosed
	case g.running:
		g.spoiled = cmp.Or[error](g.spoiled, errBusy)
		return errBusy
	}
	g.endPause()
	g.used, g.running = true, true
	return nil
}

// finish takes a statement's result. sent is false if pgx may have kept the
// statement back, as it does when it cannot encode an argument.
func (g *guard) finish(err error, sent bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running, g.idleSince = false, time.Now()
	if err == nil {
		return
	}
	const lockNotAvailable = "55P03" // the answer to NOWAIT, which the work has asked for
	pgErr, known := errors.AsType[*pgconn.PgError](err)
	switch {
	case Unavailable(err) && (!known || pgErr.Code != lockNotAvailable):
		// It failed by its timing, so a refusal that the work makes of it is no decision.
		g.spoiled = cmp.Or(g.spoiled, fmt.Errorf("a statement was lost: %w", err))
	case !known && !sent:
		g.unsent = fmt.Errorf("the work succeeded, though a statement was never sent: %w", err)
	}
}

// end refuses every later statement, and says whether the answer may be stored.
func (g *guard) end(success bool) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ended = true
	if g.running {
		return cmp.Or[error](g.spoiled, errOutlived)
	}
	g.endPause()
	if success {
		return cmp.Or(g.spoiled, g.unsent)
	}
	return g.spoiled
}

func (g *guard) endPause() {
	g.longestPause = max(g.longestPause, time.Since(g.idleSince))
}

// locked reads or sets fields of the guard from outside.
func (g *guard) locked(f func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f()
}

// A mistake is an error in how a service is put together. Its text names the cure
// and holds no data, so the client may see it.
type mistake string

func (m mistake) Error() string { return string(m) }
