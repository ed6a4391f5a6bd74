package idempotency

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
)

// SQLDB is [Tx] for database/sql, sqlx, sqlc and GORM, and is nil where Tx is nil.
//
// It belongs to this request: each statement runs in the key's transaction,
// whatever context it is given. Begin makes a savepoint, and fails if it asks for a
// stricter isolation level than [Config.Isolation]. A query reads all of its rows
// at once, since code that was written for a pool may run statements in its loop.
func SQLDB(ctx context.Context) *sql.DB {
	if run, ok := ctx.Value(runKey{}).(*handlerRun); ok {
		return run.db()
	}
	return nil
}

// A sqlDriver gives database/sql connections that all lead to one transaction.
type sqlDriver struct {
	ctx context.Context // the request's
	tx  guardedTx

	statement sync.Mutex // goroutines take turns, as they would not have to on a pool

	mu     sync.Mutex // held while a savepoint begins or ends
	nested *sqlTx     // the one that is open
	closed bool
}

const errBeside = mistake("SQLDB was used beside a transaction that was begun on it; " +
	"run the statement on that transaction, or end it first")

func (d *sqlDriver) openDB() *sql.DB {
	db := sql.OpenDB(d)
	context.AfterFunc(d.ctx, func() { _ = db.Close() })
	return db
}

// close reports whether the handler has left a transaction open. database/sql may
// be rolling one back on a goroutine of its own, and this waits for that.
func (d *sqlDriver) close() (unended bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	return d.nested != nil
}

// spoil keeps the request from committing, even if the handler ignores err.
func (d *sqlDriver) spoil(err error) error {
	d.tx.guard.locked(func() { d.tx.guard.spoiled = errors.Join(d.tx.guard.spoiled, err) })
	return err
}

func (d *sqlDriver) Connect(context.Context) (driver.Conn, error) { return &sqlConn{driver: d}, nil }
func (d *sqlDriver) Open(string) (driver.Conn, error)             { return &sqlConn{driver: d}, nil }
func (d *sqlDriver) Driver() driver.Driver                        { return d }

type sqlConn struct{ driver *sqlDriver }

func (c *sqlConn) Close() error                             { return nil }
func (c *sqlConn) CheckNamedValue(*driver.NamedValue) error { return nil } // pgx takes them as they are
func (c *sqlConn) Prepare(query string) (driver.Stmt, error) {
	return sqlStmt{conn: c, query: query}, nil
}

func (c *sqlConn) Begin() (driver.Tx, error) { return c.BeginTx(c.driver.ctx, driver.TxOptions{}) }

func (c *sqlConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	d := c.driver
	d.statement.Lock()
	defer d.statement.Unlock()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.nested != nil {
		return nil, d.spoil(errBeside)
	}
	if err := d.checkIsolation(ctx, sql.IsolationLevel(options.Isolation)); err != nil {
		return nil, err
	}
	savepoint, err := d.tx.Begin(ctx)
	if err == nil && options.ReadOnly {
		_, err = savepoint.Exec(ctx, `SET TRANSACTION READ ONLY`) // until the savepoint ends
	}
	if err != nil {
		return nil, err
	}
	d.nested = &sqlTx{conn: c, ctx: ctx, savepoint: savepoint}
	return d.nested, nil
}

// checkIsolation refuses a level that a savepoint would silently not have.
func (d *sqlDriver) checkIsolation(ctx context.Context, asked sql.IsolationLevel) error {
	if asked <= sql.LevelReadCommitted {
		return nil
	}
	need := pgx.Serializable
	if asked <= sql.LevelSnapshot {
		need = pgx.RepeatableRead
	}
	var level pgx.TxIsoLevel
	if err := d.tx.QueryRow(ctx, `SHOW transaction_isolation`).Scan(&level); err != nil || level == need || level == pgx.Serializable {
		return err
	}
	return d.spoil(mistake(fmt.Sprintf("the handler asked for %s, and the key's transaction is %s; set Config.Isolation",
		strings.ToUpper(string(need)), strings.ToUpper(string(level)))))
}

// A sqlTx is a savepoint that database/sql takes for a transaction.
type sqlTx struct {
	conn      *sqlConn
	ctx       context.Context
	savepoint pgx.Tx
}

func (t *sqlTx) Commit() error { return t.end(t.savepoint.Commit) }

func (t *sqlTx) Rollback() error {
	if err := t.ctx.Err(); errors.Is(err, context.DeadlineExceeded) {
		_ = t.conn.driver.spoil(fmt.Errorf("a transaction on SQLDB was lost: %w", err))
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
