package idempotency_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/pkg/idempotency"
)

const newPayment = `INSERT INTO payments DEFAULT VALUES`

// serveSQL serves a handler that uses db, and then responds with the status in its path.
func (b *bank) serveSQL(use func(db *sql.DB)) {
	b.serveBare(func(w http.ResponseWriter, r *http.Request) {
		use(idempotency.SQLDB(r.Context()))
		respondByPath(w, r)
	})
}

func TestSQLDBWritesCommitWithTheKeyOrNotAtAll(t *testing.T) {
	b := newBank(t, 1)
	kept := make(chan *sql.DB, 4)
	b.serveSQL(func(db *sql.DB) {
		kept <- db
		var writers sync.WaitGroup
		for range 3 {
			writers.Go(func() { db.Exec(newPayment) }) // with no context, and at once
		}
		writers.Wait()

		rows, _ := db.Query(`SELECT generate_series(1, 2)`)
		for rows.Next() {
			db.Exec(newPayment)
		}
		for _, end := range []func(*sql.Tx) error{(*sql.Tx).Commit, (*sql.Tx).Rollback} {
			tx, _ := db.Begin()
			statement, _ := tx.Prepare(newPayment)
			statement.Exec()
			assert.NoError(t, end(tx))
		}
	})
	b.expect("500", "POST /500", "K", "")
	b.expectNothing()
	b.expect("422", "POST /422", "refused", "")
	b.expect("201", "POST /201", "K", "")
	b.expect("201 replayed", "POST /201", "K", "")

	for range len(kept) {
		_, err := (<-kept).Exec(newPayment)
		assert.Error(t, err)
	}
	assert.Equal(t, 3+2+1, b.rows("payments"))
	assert.Nil(t, idempotency.SQLDB(t.Context()))
}

func TestSQLDBGivesWhatPgxsOwnDriverGives(t *testing.T) {
	b := newBank(t, 2)
	read := func(db *sql.DB) (all [][]any) {
		rows, err := db.Query(`
			SELECT n > 1, n::int2, n::int4, n::int8, n / 3::float4, n / 3::float8, n / 3::numeric, n::text::bytea, n::text, n::oid,
			       $1::date, $2::timestamp, $3::timestamptz, 'infinity'::timestamptz, '12:30'::time, n * interval '1 day',
			       to_json(n), to_jsonb(n), '<a/>'::xml, md5(n::text)::uuid, ARRAY[n, 2], '127.0.0.1'::inet, $4::text, $5::int[],
			       NULL::text, NULL::int, NULL::jsonb, NULL::bytea, ''::bytea, '',
			       1.5::numeric(8, 2), 'a'::varchar(10), 'a'::varchar, 'a'::char(3), B'1'::varbit(4), '12:30+09'::timetz(2),
			       '2024-02-29'::timestamp(3), '1 day'::interval(1), '1 day'::interval day, 'a'::name, point(1, 2)
			FROM generate_series(1, 2) AS n`,
			"2024-02-29", "2024-02-29 12:00", time.Unix(1e9, 5e8), sql.NullString{String: "é", Valid: true}, []int{1})
		if !assert.NoError(t, err) {
			return nil
		}
		columns, _ := rows.Columns()
		types, _ := rows.ColumnTypes()
		for rows.Next() {
			row, targets := make([]any, len(columns)), make([]any, len(columns))
			for i := range row {
				targets[i] = &row[i]
			}
			assert.NoError(t, rows.Scan(targets...))
			all = append(all, append(row, columns, types))
		}
		return all
	}
	own := stdlib.OpenDBFromPool(b.pool)
	defer own.Close()
	want := read(own)
	require.Len(t, want, 2)

	b.serveSQL(func(db *sql.DB) { assert.Equal(t, want, read(db)) })
	b.expect("200", "POST /200", "K", "")
}

func TestSQLDBRefusesWhatASavepointCannotDo(t *testing.T) {
	b := newBank(t, 1)
	for cure, use := range map[string]func(*sql.DB){
		"Config.Isolation":  func(db *sql.DB) { db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelSerializable}) },
		"neither committed": func(db *sql.DB) { db.Begin() },
		"SkipDefaultTransaction": func(db *sql.DB) {
			tx, _ := db.Begin()
			db.Exec(newPayment)
			tx.Commit()
		},
		"end it first": func(db *sql.DB) {
			tx, _ := db.Begin()
			db.Begin()
			tx.Commit()
		},
	} {
		b.serveSQL(func(db *sql.DB) {
			db.Exec(newPayment)
			use(db)
		})
		assert.Contains(t, b.expect("500 internal_error", "POST /201", "K", "").body, cure)
		b.expectNothing()
	}

	b.serveSQL(func(db *sql.DB) {
		db.Exec(newPayment)
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		db.BeginTx(ctx, nil)
		assert.Eventually(t, func() bool { return db.Stats().InUse == 0 }, time.Minute, time.Millisecond)
	})
	b.expect("503 unavailable", "POST /201", "K", "")
	b.expectNothing()
}

func TestSQLDBHonoursATransactionsOptions(t *testing.T) {
	b := newBank(t, 1)
	b.configure(idempotency.Config{Isolation: pgx.Serializable})
	b.serveSQL(func(db *sql.DB) {
		for _, end := range []func(*sql.Tx) error{(*sql.Tx).Commit, (*sql.Tx).Rollback} {
			tx, err := db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
			if !assert.NoError(t, err) {
				return
			}
			var readOnly string
			tx.QueryRow(`SHOW transaction_read_only`).Scan(&readOnly)
			assert.Equal(t, "on", readOnly)
			end(tx)
			db.Exec(newPayment)
		}
	})
	b.expect("201", "POST /201", "K", "")
	assert.Equal(t, 2, b.rows("payments"))
}

func TestSQLDBRefusesAnyLevelThatChangesWhatAQuerySees(t *testing.T) {
	b := newBank(t, 1)
	allowed := map[pgx.TxIsoLevel][]sql.IsolationLevel{
		pgx.ReadCommitted:  {sql.LevelDefault, sql.LevelReadUncommitted, sql.LevelReadCommitted},
		pgx.RepeatableRead: {sql.LevelDefault, sql.LevelRepeatableRead, sql.LevelSnapshot},
		pgx.Serializable:   {sql.LevelDefault, sql.LevelRepeatableRead, sql.LevelSnapshot, sql.LevelSerializable},
	}
	for actual, levels := range allowed {
		b.exec(`SET default_transaction_isolation = '` + string(actual) + `'`)
		for asked := range isolationNames {
			b.serveSQL(func(db *sql.DB) {
				if tx, err := db.BeginTx(t.Context(), &sql.TxOptions{Isolation: asked}); err == nil {
					tx.Commit()
				}
			})
			key := fmt.Sprint(actual, asked)
			if slices.Contains(levels, asked) {
				b.expect("201", "POST /201", key, "")
			} else {
				assert.Regexp(t, "asked for "+isolationNames[asked]+".*Config.Isolation", b.expect("500 internal_error", "POST /201", key, "").body)
			}
		}
	}
}

var isolationNames = map[sql.IsolationLevel]string{
	sql.LevelDefault: "", sql.LevelReadUncommitted: "READ COMMITTED", sql.LevelReadCommitted: "READ COMMITTED",
	sql.LevelRepeatableRead: "REPEATABLE READ", sql.LevelSnapshot: "REPEATABLE READ", sql.LevelSerializable: "SERIALIZABLE",
}

func TestUseAfterTheHandlerHasReturnedIsLogged(t *testing.T) {
	b, log := newBank(t, 1), captureLog(t)
	kept := make(chan context.Context, 1)
	b.serve(func(w http.ResponseWriter, r *http.Request) {
		idempotency.SQLDB(r.Context()).Exec(`SELECT 1`)
		kept <- context.WithoutCancel(r.Context())
		respondByPath(w, r)
	})
	b.expect("201", "POST /201", "K", "")

	ctx := <-kept
	_, err := idempotency.SQLDB(ctx).Exec(newPayment)
	assert.ErrorContains(t, err, "AfterCommit")
	_, err = idempotency.SQLDB(ctx).Begin()
	assert.Error(t, err)
	_, err = idempotency.Tx(ctx).Exec(ctx, newPayment)
	assert.ErrorIs(t, err, pgx.ErrTxClosed)
	assert.Equal(t, 3, strings.Count(log.String(), "AfterCommit"))
	assert.Equal(t, 1, b.rows("payments"))
}

func TestSQLDBLeavesNoGoroutineBehind(t *testing.T) {
	b := newBank(t, 1)
	b.serveSQL(func(db *sql.DB) { db.Exec(newPayment) })
	b.expect("201", "POST /201", "K", "")
	assert.Eventually(t, func() bool {
		var stacks strings.Builder
		pprof.Lookup("goroutine").WriteTo(&stacks, 1)
		return !strings.Contains(stacks.String(), "connectionOpener")
	}, 10*time.Second, 10*time.Millisecond)
}

// A scanner that was written for lib/pq may expect bytes, and panic on pgx's string.
// database/sql can then deadlock. This handler blocks in the same way.
func TestHandlerThatNeverReturnsLosesItsConnection(t *testing.T) {
	b := newBank(t, 1)
	b.configure(idempotency.Config{Timeout: 500 * time.Millisecond})
	blocked, unblock, done := make(chan struct{}), make(chan struct{}), make(chan reply)
	b.serveSQL(func(db *sql.DB) {
		db.Exec(newPayment)
		close(blocked)
		<-unblock
	})
	go func() { done <- b.send("POST /201", "K", "") }()
	<-blocked
	assert.Eventually(t, func() bool { return b.pool.Stat().AcquiredConns() == 0 }, 20*time.Second, 10*time.Millisecond)
	close(unblock)
	assert.Equal(t, "503 unavailable", (<-done).summary)
	b.expectNothing()
}
