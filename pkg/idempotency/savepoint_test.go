package idempotency_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// examples/stacks compares nested transactions and settings with those of a plain pool.

func TestWorksSettingsReachNeitherTheSaveNorTheNextRequest(t *testing.T) {
	b := newBank(t, 1)
	b.exec(`CREATE SCHEMA tenant; CREATE TABLE tenant.idempotency_keys (LIKE idempotency_keys)`)
	settings := func() (all string) {
		require.NoError(t, b.pool.QueryRow(t.Context(), `
			SELECT concat_ws(' ', current_user, current_setting('search_path'), current_setting('statement_timeout'))`).Scan(&all))
		return all
	}
	before := settings()

	for _, set := range []string{
		`SET LOCAL search_path = tenant`, `SET search_path = nowhere`, `SET LOCAL ROLE pg_monitor`, `SET ROLE pg_monitor`, `SET LOCAL statement_timeout = '1h'`,
	} {
		for _, status := range []int{422, 201} {
			b.pool.Reset() // A new connection has yet to prepare the statement that saves the response.
			work := payThen(status, func(ctx context.Context, tx pgx.Tx) {
				_, err := tx.Exec(ctx, set)
				assert.NoError(t, err)
			})
			for _, replayed := range []bool{false, true} {
				response, err := b.do(fmt.Sprint(set, status), work)
				require.NoError(t, err, set)
				assert.Equal(t, replayed, response.Replayed, set)
			}
			assert.Equal(t, before, settings(), set)
		}
	}
}

func TestWorkCannotMakeTheCommitSkipTheDisk(t *testing.T) {
	b := newBank(t, 1)
	b.exec(`
		CREATE FUNCTION durable() RETURNS trigger LANGUAGE plpgsql AS
			$$ BEGIN ASSERT current_setting('synchronous_commit') = 'on'; RETURN NEW; END $$;
		CREATE TRIGGER durable BEFORE UPDATE ON idempotency_keys FOR EACH ROW EXECUTE FUNCTION durable()`)
	_, err := b.do("K", payThen(201, func(ctx context.Context, tx pgx.Tx) { tx.Exec(ctx, `SET LOCAL synchronous_commit = off`) }))
	assert.NoError(t, err)
}

func TestNestedTransactionIsClosedByItsEnd(t *testing.T) {
	b := newBank(t, 1)
	_, err := b.do("K", payThen(201, func(ctx context.Context, tx pgx.Tx) {
		assert.Error(t, tx.Commit(ctx), "only Do may commit")
		nested, _ := tx.Begin(ctx)
		assert.NoError(t, nested.Commit(ctx))
		assert.ErrorIs(t, nested.Rollback(ctx), pgx.ErrTxClosed)
		_, err := pay(ctx, nested)
		assert.ErrorIs(t, err, pgx.ErrTxClosed)
	}))
	require.NoError(t, err)
	assert.Equal(t, 1, b.rows("payments"))
}
