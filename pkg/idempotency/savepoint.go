package idempotency

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
)

// A savepoint is a nested transaction. One that is begun directly on the key's transaction
// would be a real transaction on a pool, so it behaves like one as far as it can.
type savepoint struct {
	outermost       *savepoint // This is the savepoint itself, or the one that it was begun in.
	name, commitSQL string

	// shared means that a statement of another transaction ran while this one was open. On a
	// pool, that statement would survive this one's rollback. Here it cannot.
	shared bool
}

// Begin starts a nested transaction.
func (t guardedTx) Begin(ctx context.Context) (pgx.Tx, error) { return t.begin(ctx, "") }

// begin starts a nested transaction, whose Commit first runs the SQL in beforeCommit.
func (t guardedTx) begin(ctx context.Context, beforeCommit string) (pgx.Tx, error) {
	g, depth := t.guard, 0
	g.locked(func() { depth = len(g.open) + 1 })

	s := &savepoint{name: fmt.Sprint("nested_", depth)}
	beginSQL := "SAVEPOINT " + s.name
	if t.savepoint == nil {
		s.outermost = s
		beginSQL += "; " + saveSettings(depth)
		beforeCommit += runDeferredTriggers(depth) + "; " + restoreSettings(depth) + "; "
	} else {
		s.outermost = t.savepoint.outermost
	}
	s.commitSQL = beforeCommit + "RELEASE " + s.name

	if _, err := t.Exec(ctx, beginSQL); err != nil {
		return nil, err
	}
	g.locked(func() { g.open = append(g.open, s) })
	return guardedTx{guard: g, savepoint: s}, nil
}

// Commit keeps the writes of a nested transaction. If it fails, it undoes them.
func (t guardedTx) Commit(ctx context.Context) error {
	if t.savepoint == nil { // A commit by the work would move the money while the key had no response.
		return errNotNested
	}
	_, err := t.Exec(ctx, t.savepoint.commitSQL)
	if err == nil {
		t.guard.close(t.savepoint, false)
		return nil
	}
	_ = t.Rollback(ctx)           // If this fails, the guard lets no success commit.
	if sqlState(err) == "25P02" { // An earlier statement had failed.
		return pgx.ErrTxCommitRollback
	}
	return err
}

// Rollback undoes the writes of a nested transaction.
func (t guardedTx) Rollback(ctx context.Context) error {
	if t.savepoint == nil {
		return errNotNested
	}
	defer t.guard.close(t.savepoint, true)
	_, err := t.Exec(context.WithoutCancel(ctx), "ROLLBACK TO "+t.savepoint.name+"; RELEASE "+t.savepoint.name)
	return err
}

var errNotNested = errors.New("only Store.Do may end this transaction")

// close forgets a savepoint that has ended. PostgreSQL has also ended every later one. If
// that has affected another transaction, the result differs from a pool's, so it must not commit.
func (g *guard) close(s *savepoint, rolledBack bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.Index(g.open, s)
	if i < 0 {
		return
	}
	if (rolledBack && s.shared) || g.open[len(g.open)-1].outermost != s.outermost {
		g.successFailure = errOutsideNested
	}
	g.open = g.open[:i]
}

// A real COMMIT ends the effect of SET LOCAL, and the end of a savepoint does not. So these
// two statements save and restore the settings that decide where rows go and what they
// mean. Depth 0 is the whole request. PostgreSQL cannot list custom settings, so those
// last until the request ends.
func saveSettings(depth int) string {
	return fmt.Sprintf(`
		SELECT set_config('idempotency.settings_%d', json_object_agg(name, current_setting(name))::text, true)
		FROM unnest('{role,search_path,timezone,lock_timeout,synchronous_commit,statement_timeout}'::text[]) AS name`, depth)
}

// Most settings are restored for the session, so that a plain SET cannot reach a later
// request either. The two that Store.Do has set for this transaction stay local to it.
func restoreSettings(depth int) string {
	return fmt.Sprintf(`
		SELECT set_config(key, value, key IN ('synchronous_commit', 'statement_timeout'))
		FROM json_each_text(current_setting('idempotency.settings_%d')::json)
		WHERE current_setting(key) <> value`, depth)
}

// A deferred trigger must run with the role and the search_path of its own transaction.
// So if either is about to be restored, this runs those triggers first.
func runDeferredTriggers(depth int) string {
	return fmt.Sprintf(`
		DO $$ BEGIN
			IF EXISTS (SELECT FROM json_each_text(current_setting('idempotency.settings_%d')::json)
			           WHERE key IN ('role', 'search_path') AND current_setting(key) <> value) THEN
				SET CONSTRAINTS ALL IMMEDIATE;
				SET CONSTRAINTS ALL DEFERRED;
			END IF;
		END $$`, depth)
}
