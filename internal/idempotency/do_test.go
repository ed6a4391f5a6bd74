package idempotency_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/idempotency"
)

func TestTwinIsTurnedAwayAndThenReplayed(t *testing.T) {
	b := newBank(t, 2)
	first, err := b.do("K", func(ctx context.Context, tx pgx.Tx) (idempotency.Response, error) {
		_, err := b.do("K", pay)
		assert.ErrorIs(t, err, idempotency.ErrInProgress)
		return pay(ctx, tx)
	})
	require.NoError(t, err)

	again, err := b.do("K", pay)
	require.NoError(t, err)
	first.Replayed = true
	assert.Equal(t, first, again)
	assert.Equal(t, 1, b.rows("payments"))
}

func TestMistakenWorkCommitsNothing(t *testing.T) {
	b := newBank(t, 1)
	raw := func(sql string, status int) func(pgx.Tx) (int, error) {
		return func(tx pgx.Tx) (int, error) {
			tx.Exec(t.Context(), sql)
			return status, nil
		}
	}
	for mistake, end := range map[string]func(pgx.Tx) (int, error){
		"answers 503":             func(pgx.Tx) (int, error) { return 503, nil },
		"has no status":           func(pgx.Tx) (int, error) { return 0, nil },
		"commits":                 func(tx pgx.Tx) (int, error) { return 201, tx.Commit(t.Context()) },
		"rolls back":              func(tx pgx.Tx) (int, error) { return 201, tx.Rollback(t.Context()) },
		"ignores an error":        raw(`SELECT 1 / 0`, 201),
		"sends COMMIT":            raw(`COMMIT`, 201),
		"commits, starts again":   raw(`COMMIT AND CHAIN`, 201),
		"deletes its key":         raw(`DELETE FROM idempotency_keys`, 201),
		"hides its key":           raw(`CREATE TEMP TABLE idempotency_keys (LIKE idempotency_keys); DISCARD PLANS`, 201),
		"sends ROLLBACK":          raw(`ROLLBACK`, 201),
		"sends ROLLBACK, refuses": raw(`ROLLBACK`, 422),
		"starts again":            raw(`ROLLBACK; BEGIN; INSERT INTO payments DEFAULT VALUES`, 201),
	} {
		_, err := b.do(mistake, func(ctx context.Context, tx pgx.Tx) (idempotency.Response, error) {
			pay(ctx, tx)
			status, err := end(tx)
			return idempotency.Response{Status: status}, err
		})
		assert.Error(t, err, mistake)
		require.Zero(t, b.rows("payments")+b.rows("idempotency_keys"), mistake)
	}
}

func TestKeptTransactionIsClosed(t *testing.T) {
	b := newBank(t, 1)
	for _, status := range []int{201, 422, 500} {
		var kept, nested pgx.Tx
		var objects pgx.LargeObjects
		b.do(time.Now().String(), func(ctx context.Context, tx pgx.Tx) (answer idempotency.Response, err error) {
			kept, objects = tx, tx.LargeObjects()
			nested, err = tx.Begin(ctx)
			return idempotency.Response{Status: status}, err
		})
		for _, tx := range []pgx.Tx{kept, nested} {
			_, err := pay(t.Context(), tx)
			assert.ErrorIs(t, err, pgx.ErrTxClosed, status)
		}
		_, err := objects.Create(t.Context(), 0)
		assert.ErrorIs(t, err, pgx.ErrTxClosed, status)
	}
	assert.EqualValues(t, 1, b.pool.Stat().NewConnsCount(), "closing it costs no connection")
}

func TestEmptyKeyAndEmptyCallerAreRefused(t *testing.T) {
	b := newBank(t, 1)
	_, err := b.do("", pay)
	assert.ErrorIs(t, err, idempotency.ErrKeyMissing)

	_, err = b.keys.Do(t.Context(), idempotency.Request{Key: "K", Fingerprint: []byte("same")}, pay)
	assert.ErrorContains(t, err, "no Caller")
	b.expectNothing()
}

func TestIsolationIsTheDatabasesUnlessItIsSet(t *testing.T) {
	b := newBank(t, 1)
	b.exec(`SET default_transaction_isolation = serializable`)
	for set, want := range map[pgx.TxIsoLevel]string{"": "serializable", pgx.RepeatableRead: "repeatable read"} {
		b.configure(idempotency.Config{Isolation: set})
		_, err := b.do(want, payThen(201, func(ctx context.Context, tx pgx.Tx) {
			var level string
			assert.NoError(t, tx.QueryRow(ctx, `SHOW transaction_isolation`).Scan(&level))
			assert.Equal(t, want, level)
		}))
		assert.NoError(t, err)
	}
}

// Under overload, a request that got its connection at its deadline would waste it.
func TestWaitForAConnectionLeavesTimeForTheWork(t *testing.T) {
	b := newBank(t, 1)
	only, err := b.pool.Acquire(t.Context())
	require.NoError(t, err)
	defer only.Release()
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()

	_, err = b.keys.Do(ctx, request("K"), pay)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.NoError(t, ctx.Err(), "Do waited until the request's deadline")
}

func TestCommitWaitsForTheDiskWhateverTheDatabaseSays(t *testing.T) {
	b := newBank(t, 1)
	for set, want := range map[string]string{"off": "on", "remote_apply": "remote_apply"} {
		b.exec(`SET synchronous_commit = ` + set)
		_, err := b.do(set, payThen(201, func(ctx context.Context, tx pgx.Tx) {
			var level string
			assert.NoError(t, tx.QueryRow(ctx, `SHOW synchronous_commit`).Scan(&level))
			assert.Equal(t, want, level)
		}))
		assert.NoError(t, err)
	}
}
