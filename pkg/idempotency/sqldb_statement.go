package idempotency

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/jackc/pgx/v5"
)

// A sqlStmt is one statement of [SQLDB].
type sqlStmt struct {
	conn  *sqlConn
	query string
}

func (sqlStmt) Close() error  { return nil }
func (sqlStmt) NumInput() int { return -1 } // pgx counts the arguments.

// database/sql calls the methods that take a context, and never these two.
func (sqlStmt) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (sqlStmt) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }

func (s sqlStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (result driver.Result, err error) {
	err = s.runAlone(func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, s.query, appendValues(nil, args)...)
		result = driver.RowsAffected(tag.RowsAffected())
		return err
	})
	return result, err
}

func (s sqlStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (result driver.Rows, err error) {
	err = s.runAlone(func(tx pgx.Tx) error {
		rows, err := tx.Query(ctx, s.query, appendValues([]any{resultFormats}, args)...)
		if err == nil {
			result, err = readRows(rows)
		}
		return err
	})
	return result, err
}

// runAlone waits until no other statement is running. It refuses a statement that does not
// belong to the open savepoint. On a pool, such a statement would commit by itself. Here,
// the savepoint's rollback would silently undo it.
func (s sqlStmt) runAlone(statement func(pgx.Tx) error) error {
	d := s.conn.driver
	d.statement.Lock()
	defer d.statement.Unlock()

	d.mu.Lock()
	nested := d.nested
	d.mu.Unlock()
	switch {
	case nested == nil:
		return statement(d.tx)
	case nested.conn == s.conn:
		return statement(nested.savepoint)
	}
	return d.tx.guard.fail(errOutsideNested)
}

func appendValues(list []any, args []driver.NamedValue) []any {
	for _, arg := range args {
		list = append(list, arg.Value)
	}
	return list
}
