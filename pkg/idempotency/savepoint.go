package idempotency

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
)

// A savepoint is a nested transaction. One that is begun directly on the key's transaction
// would be a real transaction on a pool, so it behaves like one as far as it can.
type savepoint struct {
	commitSQL string
	name      string
	closed    atomic.Bool
}

var savepointCount atomic.Int64

// Begin starts a nested transaction.
func (t guardedTx) Begin(ctx context.Context) (pgx.Tx, error) { return t.begin(ctx, "") }

// begin starts a nested transaction, whose Commit first runs the SQL in beforeCommit.
func (t guardedTx) begin(ctx context.Context, beforeCommit string) (pgx.Tx, error) {
	name := fmt.Sprint("nested_", savepointCount.Add(1))
	beginSQL, commitSQL := "SAVEPOINT "+name, beforeCommit+"RELEASE "+name

	var depth int
	t.guard.locked(func() { depth = t.guard.nested + 1 })
	if t.savepoint == nil {
		beginSQL += "; " + saveSettings(depth)
		commitSQL += "; " + restoreSettings(depth)
	}
	if _, err := t.Exec(ctx, beginSQL); err != nil {
		return nil, err
	}
	t.guard.locked(func() { t.guard.nested++ })
	return guardedTx{guard: t.guard, savepoint: &savepoint{name: name, commitSQL: commitSQL}}, nil
}

// Commit keeps the writes of a nested transaction. If it fails, it undoes them.
func (t guardedTx) Commit(ctx context.Context) error {
	return t.end(func(outer guardedTx) error {
		_, err := outer.Exec(ctx, t.savepoint.commitSQL)
		if err != nil {
			_ = t.savepoint.rollBack(ctx, outer) // If this fails, the guard lets no success commit.
		}
		if sqlState(err) == "25P02" { // An earlier statement had failed.
			return pgx.ErrTxCommitRollback
		}
		return err
	})
}

// Rollback undoes the writes of a nested transaction.
func (t guardedTx) Rollback(ctx context.Context) error {
	return t.end(func(outer guardedTx) error { return t.savepoint.rollBack(ctx, outer) })
}

var errNotNested = errors.New("only Store.Do may end this transaction")

func (t guardedTx) end(how func(outer guardedTx) error) error {
	if t.savepoint == nil { // A commit by the work would move the money while the key had no response.
		return errNotNested
	}
	if t.savepoint.closed.Swap(true) {
		return pgx.ErrTxClosed
	}
	defer t.guard.locked(func() { t.guard.nested-- })
	return how(guardedTx{guard: t.guard})
}

func (s *savepoint) rollBack(ctx context.Context, outer guardedTx) error {
	_, err := outer.Exec(context.WithoutCancel(ctx), "ROLLBACK TO "+s.name+"; RELEASE "+s.name)
	return err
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
