package idempotency_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/pkg/idempotency"
)

// everyWayToWrite makes a payment with this id through each method of a pgx.Tx, and ignores the error.
var everyWayToWrite = map[string]func(ctx context.Context, tx pgx.Tx, id any){
	"Exec": func(ctx context.Context, tx pgx.Tx, id any) { tx.Exec(ctx, insertPayment, id) },
	"QueryRow": func(ctx context.Context, tx pgx.Tx, id any) {
		tx.QueryRow(ctx, insertPayment, id).Scan(new(int))
	},
	"Query": func(ctx context.Context, tx pgx.Tx, id any) {
		rows, _ := tx.Query(ctx, insertPayment, id)
		rows.Close()
	},
	"SendBatch": func(ctx context.Context, tx pgx.Tx, id any) {
		var batch pgx.Batch
		batch.Queue(insertPayment, id)
		tx.SendBatch(ctx, &batch).Close()
	},
	"CopyFrom": func(ctx context.Context, tx pgx.Tx, id any) {
		tx.CopyFrom(ctx, pgx.Identifier{"payments"}, []string{"id"}, pgx.CopyFromRows([][]any{{id}}))
	},
	"Begin": func(ctx context.Context, tx pgx.Tx, id any) {
		pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) error {
			tx.Exec(ctx, insertPayment, id)
			return nil
		})
	},
}

const insertPayment = `INSERT INTO payments VALUES ($1) RETURNING id`

func TestStatementLostToAContextCommitsNothing(t *testing.T) {
	b := newBank(t, 1)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for name, write := range everyWayToWrite {
		for _, status := range []int{201, 422} {
			_, err := b.do("K", payThen(status, func(_ context.Context, tx pgx.Tx) { write(ended, tx, -1) }))
			assert.True(t, idempotency.Unavailable(err), "%s, %d: %v", name, status, err)
			b.expectNothing()
		}
	}
}

func TestStatementThatPgxDidNotSendAllowsNoSuccess(t *testing.T) {
	b := newBank(t, 1)
	for name, write := range everyWayToWrite {
		_, err := b.do("K", payThen(201, func(ctx context.Context, tx pgx.Tx) { write(ctx, tx, 1<<40) }))
		assert.Error(t, err, name)
		b.expectNothing()
	}
	_, err := b.do("K", payThen(422, func(ctx context.Context, tx pgx.Tx) { tx.Exec(ctx, insertPayment, 1<<40) }))
	assert.NoError(t, err, "the work may refuse what does not fit")
}

func TestGuardLetsSoundWorkThrough(t *testing.T) {
	b := newBank(t, 1)
	id := 0
	_, err := b.do("K", payThen(201, func(ctx context.Context, tx pgx.Tx) {
		for _, write := range everyWayToWrite {
			id--
			write(ctx, tx, id)
		}
		assert.ErrorIs(t, tx.QueryRow(ctx, `SELECT 1 WHERE false`).Scan(new(int)), pgx.ErrNoRows)
		assert.Error(t, tx.QueryRow(ctx, `SELECT 'text'`).Scan(new(int)))
		for _, state := range []string{"23505", "55P03"} {
			assert.Error(t, pgx.BeginFunc(ctx, tx, raise(ctx, state)))
		}
	}))
	require.NoError(t, err)
	assert.Equal(t, 1+len(everyWayToWrite), b.rows("payments"))
}

func raise(ctx context.Context, state string) func(pgx.Tx) error {
	return func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `DO $$ BEGIN RAISE SQLSTATE '`+state+`'; END $$`)
		return err
	}
}

func TestFailureOfTimingIsNeverStoredAsARefusal(t *testing.T) {
	b := newBank(t, 1)
	for _, state := range []string{"40001", "40P01", "57014"} {
		for _, status := range []int{201, 409} {
			_, err := b.do("K", payThen(status, func(ctx context.Context, tx pgx.Tx) { pgx.BeginFunc(ctx, tx, raise(ctx, state)) }))
			assert.True(t, idempotency.Unavailable(err), "%s, %d: %v", state, status, err)
			b.expectNothing()
		}
	}
}

func TestWorkPastItsDeadlineCommitsNothing(t *testing.T) {
	b := newBank(t, 1)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := b.keys.Do(ctx, request("K"), payThen(200, func(ctx context.Context, _ pgx.Tx) { <-ctx.Done() }))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	b.expectNothing()
}

func TestConnectionThatIsStillInUseNeverReturnsToThePool(t *testing.T) {
	b := newBank(t, 2)
	late := make(chan error)
	_, err := b.do("K", payThen(201, func(_ context.Context, tx pgx.Tx) {
		go func() {
			_, err := tx.Exec(context.Background(), `SELECT pg_sleep(60), 'outlives'`)
			late <- err
		}()
		assert.Eventually(t, func() bool {
			return b.rows(`pg_stat_activity WHERE wait_event = 'PgSleep' AND query LIKE '%outlives%'`) > 0
		}, time.Minute, time.Millisecond)
	}))
	assert.ErrorContains(t, err, "wait for your goroutines")
	assert.Error(t, <-late)
	b.expectNothing()

	_, err = b.do("K2", payThen(201, func(ctx context.Context, tx pgx.Tx) { tx.Query(ctx, `SELECT 1`) }))
	assert.ErrorContains(t, err, "rows were open")
	assert.False(t, idempotency.Unavailable(err), "a resend cannot help")
	_, err = b.do("K3", payThen(201, func(ctx context.Context, tx pgx.Tx) {
		rows, _ := tx.Query(ctx, `SELECT 1`)
		defer rows.Close()
		pay(ctx, tx)
	}))
	assert.ErrorContains(t, err, "close its rows first")
	b.expectNothing()
}

// payThen makes one payment, calls rest, and returns status whatever has happened.
func payThen(status int, rest func(context.Context, pgx.Tx)) idempotency.Work {
	return func(ctx context.Context, tx pgx.Tx) (idempotency.Response, error) {
		pay(ctx, tx)
		rest(ctx, tx)
		return idempotency.Response{Status: status}, nil
	}
}

func TestSessionLockThatTheWorkCouldNotReleaseIsFreed(t *testing.T) {
	b := newBank(t, 1)
	b.do("K", payThen(409, func(ctx context.Context, tx pgx.Tx) {
		tx.Exec(ctx, `SELECT pg_advisory_lock(7)`)
		tx.Exec(ctx, `SELECT 1 / 0`)
		tx.Exec(ctx, `SELECT pg_advisory_unlock(7)`)
	}))
	assert.Eventually(t, func() bool {
		return b.rows(`pg_locks l JOIN pg_database d ON d.oid = l.database WHERE locktype = 'advisory' AND datname = current_database()`) == 0
	}, 10*time.Second, 10*time.Millisecond)
}
