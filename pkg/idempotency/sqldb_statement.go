package idempotency

import (
	"bytes"
	"context"
	"database/sql/driver"
	"errors"
	"io"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// A sqlStmt is one statement of [SQLDB].
type sqlStmt struct {
	conn  *sqlConn
	query string
}

func (sqlStmt) Close() error  { return nil }
func (sqlStmt) NumInput() int { return -1 } // pgx counts them

// database/sql calls the forms with a context, and never these two.
func (sqlStmt) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (sqlStmt) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }

func (s sqlStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (result driver.Result, err error) {
	err = s.inTurn(func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, s.query, appendValues(nil, args)...)
		result = driver.RowsAffected(tag.RowsAffected())
		return err
	})
	return result, err
}

func (s sqlStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	result := &sqlRows{}
	return result, s.inTurn(func(tx pgx.Tx) error {
		rows, err := tx.Query(ctx, s.query, appendValues([]any{typed}, args)...)
		if err != nil {
			return err
		}
		for _, field := range rows.FieldDescriptions() {
			result.columns = append(result.columns, field.Name)
		}
		result.rows, err = pgx.CollectRows(rows, func(pgx.CollectableRow) ([]driver.Value, error) { return decodeRow(rows) })
		return err
	})
}

// inTurn refuses a statement beside an open savepoint. On a pool it would stand by
// itself, but here that savepoint's rollback would silently take it along.
func (s sqlStmt) inTurn(statement func(pgx.Tx) error) error {
	d := s.conn.driver
	d.statement.Lock()
	defer d.statement.Unlock()

	d.mu.Lock()
	beside := d.nested != nil && d.nested.conn != s.conn
	d.mu.Unlock()
	if beside {
		return d.spoil(errBeside)
	}
	return statement(d.tx)
}

func appendValues(list []any, args []driver.NamedValue) []any {
	for _, arg := range args {
		list = append(list, arg.Value)
	}
	return list
}

// typed has the types that pgx's own driver gives as something other than a
// string, each with the format to ask for: 1 is binary, and 0 text.
var typed = pgx.QueryResultFormatsByOID{
	pgtype.BoolOID: 1, pgtype.ByteaOID: 1, pgtype.Float4OID: 1, pgtype.Float8OID: 1,
	pgtype.Int2OID: 1, pgtype.Int4OID: 1, pgtype.Int8OID: 1, pgtype.OIDOID: 1, pgtype.CIDOID: 1, pgtype.XIDOID: 1,
	pgtype.DateOID: 1, pgtype.TimestampOID: 1, pgtype.TimestamptzOID: 1,
	pgtype.JSONOID: 0, pgtype.JSONBOID: 0, pgtype.XMLOID: 0,
}

func decodeRow(rows pgx.Rows) (row []driver.Value, err error) {
	types, fields := rows.TypeMap(), rows.FieldDescriptions()
	row = make([]driver.Value, len(fields))
	for i, raw := range rows.RawValues() {
		oid := fields[i].DataTypeOID
		if _, isTyped := typed[oid]; isTyped {
			t, _ := types.TypeForOID(oid)
			if row[i], err = t.Codec.DecodeDatabaseSQLValue(types, oid, fields[i].Format, bytes.Clone(raw)); err != nil {
				return nil, err
			}
		} else if raw != nil {
			row[i] = string(raw)
		}
	}
	return row, nil
}

type sqlRows struct {
	columns []string
	rows    [][]driver.Value
}

func (r *sqlRows) Columns() []string { return r.columns }
func (r *sqlRows) Close() error      { return nil }

func (r *sqlRows) Next(dest []driver.Value) error {
	if len(r.rows) == 0 {
		return io.EOF
	}
	copy(dest, r.rows[0])
	r.rows = r.rows[1:]
	return nil
}
