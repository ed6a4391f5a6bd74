package idempotency

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
)

// SQLDB is [Tx] for database/sql, sqlx, sqlc and GORM. It is nil where Tx is nil.
//
// The handle belongs to this request. Each statement runs in the key's transaction,
// whatever context it is given. Several goroutines may use the handle, and their
// statements run one after another. A query reads all of its rows at once, so the loop
// over those rows may run other statements.
//
// Begin makes a savepoint. Its Commit checks deferred constraints, as a real COMMIT does.
// A savepoint cannot have an isolation level of its own, so BeginTx fails if it asks for
// another level than [Config.Isolation].
//
// Check every error. If your own context has ended, database/sql refuses the statement
// before this package can see it.
func SQLDB(ctx context.Context) *sql.DB {
	if run, ok := fromContext[*handlerRun](ctx, runKey{}); ok {
		return run.db()
	}
	return nil
}

// A sqlDriver gives database/sql connections that all lead to one transaction.
type sqlDriver struct {
	ctx context.Context // the request's
	tx  guardedTx

	statement sync.Mutex // This is held while a statement runs.

	mu     sync.Mutex // This is held while a savepoint begins or ends.
	nested *sqlTx     // the open savepoint, if there is one
	closed bool
}

// openDB returns a handle that is never closed, so that a late statement still reaches
// the guard, which logs it. sql.OpenDB starts a goroutine that only Close stops, and that
// serves only pools with a size limit. So this returns a copy, and closes the original.
func (d *sqlDriver) openDB() *sql.DB {
	original, db := sql.OpenDB(d), new(sql.DB)
	defer original.Close()
	reflect.ValueOf(db).Elem().Set(reflect.ValueOf(original).Elem())
	return db
}

// close is called when the handler has returned. database/sql may be rolling a
// transaction back on a goroutine of its own, and close waits for that.
func (d *sqlDriver) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
}

func (d *sqlDriver) Connect(context.Context) (driver.Conn, error) { return &sqlConn{driver: d}, nil }
func (d *sqlDriver) Open(string) (driver.Conn, error)             { return &sqlConn{driver: d}, nil }
func (d *sqlDriver) Driver() driver.Driver                        { return d }

type sqlConn struct{ driver *sqlDriver }

func (c *sqlConn) Close() error                             { return nil }
func (c *sqlConn) CheckNamedValue(*driver.NamedValue) error { return nil } // pgx takes any value.
func (c *sqlConn) Prepare(query string) (driver.Stmt, error) {
	return sqlStmt{conn: c, query: query}, nil
}

func (c *sqlConn) Begin() (driver.Tx, error) { return c.BeginTx(c.driver.ctx, driver.TxOptions{}) }

// checkDeferred fails if a deferred constraint is violated, and changes nothing.
const checkDeferred = `SAVEPOINT checking; SET CONSTRAINTS ALL IMMEDIATE; ROLLBACK TO checking; `

func (c *sqlConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	d := c.driver
	d.statement.Lock()
	defer d.statement.Unlock()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.nested != nil {
		return nil, d.tx.guard.fail(errOutsideNested)
	}
	if err := d.checkIsolation(ctx, sql.IsolationLevel(options.Isolation)); err != nil {
		return nil, err
	}
	savepoint, err := d.tx.begin(ctx, checkDeferred)
	if err == nil && options.ReadOnly {
		_, err = savepoint.Exec(context.WithoutCancel(ctx), `SET TRANSACTION READ ONLY`) // This lasts until the savepoint ends.
	}
	if err != nil {
		return nil, err
	}
	d.nested = &sqlTx{conn: c, ctx: ctx, savepoint: savepoint}
	return d.nested, nil
}

var isolationLevels = map[sql.IsolationLevel]pgx.TxIsoLevel{
	sql.LevelReadUncommitted: pgx.ReadCommitted, // PostgreSQL treats these two alike.
	sql.LevelReadCommitted:   pgx.ReadCommitted,
	sql.LevelRepeatableRead:  pgx.RepeatableRead,
	sql.LevelSnapshot:        pgx.RepeatableRead,
	sql.LevelSerializable:    pgx.Serializable,
}

// checkIsolation refuses a level that the key's transaction does not have. A stricter level
// is no substitute for READ COMMITTED: code that takes a lock and then reads would see old
// rows. SERIALIZABLE does all that REPEATABLE READ does, so that pair is allowed.
func (d *sqlDriver) checkIsolation(ctx context.Context, level sql.IsolationLevel) error {
	if level == sql.LevelDefault {
		return nil
	}
	asked, supported := isolationLevels[level]
	if !supported {
		return fmt.Errorf("unsupported isolation: %d", level)
	}
	var actual pgx.TxIsoLevel
	err := d.tx.QueryRow(ctx, `SHOW transaction_isolation`).Scan(&actual)
	if err != nil || actual == asked || (actual == pgx.Serializable && asked == pgx.RepeatableRead) {
		return err
	}
	return d.tx.guard.fail(mistake(fmt.Sprintf("the handler asked for %s, and the key's transaction is %s; set Config.Isolation",
		strings.ToUpper(string(asked)), strings.ToUpper(string(actual)))))
}

// A sqlTx is a savepoint that database/sql treats as a transaction.
type sqlTx struct {
	conn      *sqlConn
	ctx       context.Context
	savepoint pgx.Tx
}

func (t *sqlTx) Commit() error { return t.end(t.savepoint.Commit) }

func (t *sqlTx) Rollback() error {
	if err := t.ctx.Err(); errors.Is(err, context.DeadlineExceeded) {
		_ = t.conn.driver.tx.guard.fail(fmt.Errorf("a transaction on SQLDB was lost: %w", err))
	}
	return t.end(t.savepoint.Rollback)
}

func (t *sqlTx) end(how func(context.Context) error) error {
	d := t.conn.driver
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return pgx.ErrTxClosed
	}
	d.nested = nil
	return how(d.ctx)
}
