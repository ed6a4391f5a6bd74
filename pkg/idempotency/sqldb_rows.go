package idempotency

import (
	"bytes"
	"database/sql/driver"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// sqlRows hold the whole result of a query of [SQLDB]. They give the same values and
// column types as pgx's own driver, and a test compares the two.
type sqlRows struct {
	fields    []pgconn.FieldDescription
	names     []string
	typeNames []string
	rows      [][]driver.Value
}

// resultFormats lists the types that pgx's driver gives as something other than a string.
// Each has the format to ask PostgreSQL for: 1 is binary, and 0 is text.
var resultFormats = pgx.QueryResultFormatsByOID{
	pgtype.BoolOID: 1, pgtype.ByteaOID: 1, pgtype.Float4OID: 1, pgtype.Float8OID: 1,
	pgtype.Int2OID: 1, pgtype.Int4OID: 1, pgtype.Int8OID: 1, pgtype.OIDOID: 1, pgtype.CIDOID: 1, pgtype.XIDOID: 1,
	pgtype.DateOID: 1, pgtype.TimestampOID: 1, pgtype.TimestamptzOID: 1,
	pgtype.JSONOID: 0, pgtype.JSONBOID: 0, pgtype.XMLOID: 0,
}

func readRows(rows pgx.Rows) (result *sqlRows, err error) {
	types := rows.TypeMap()
	result = &sqlRows{fields: slices.Clone(rows.FieldDescriptions())}
	for _, field := range result.fields {
		typeName := strconv.Itoa(int(field.DataTypeOID))
		if t, known := types.TypeForOID(field.DataTypeOID); known {
			typeName = strings.ToUpper(t.Name)
		}
		result.names, result.typeNames = append(result.names, field.Name), append(result.typeNames, typeName)
	}

	result.rows, err = pgx.CollectRows(rows, func(pgx.CollectableRow) (row []driver.Value, err error) {
		row = make([]driver.Value, len(result.fields))
		for i, raw := range rows.RawValues() {
			oid := result.fields[i].DataTypeOID
			if _, listed := resultFormats[oid]; listed {
				t, _ := types.TypeForOID(oid)
				if row[i], err = t.Codec.DecodeDatabaseSQLValue(types, oid, result.fields[i].Format, bytes.Clone(raw)); err != nil {
					return nil, err
				}
			} else if raw != nil {
				row[i] = string(raw)
			}
		}
		return row, nil
	})
	return result, err
}

func (r *sqlRows) Next(dest []driver.Value) error {
	if len(r.rows) == 0 {
		return io.EOF
	}
	copy(dest, r.rows[0])
	r.rows = r.rows[1:]
	return nil
}

func (r *sqlRows) Close() error                            { return nil }
func (r *sqlRows) Columns() []string                       { return r.names }
func (r *sqlRows) ColumnTypeDatabaseTypeName(i int) string { return r.typeNames[i] }

// scanExamples has a value of the Go type for each column type that is not scanned into a string.
var scanExamples = map[string]any{
	"BOOL": false, "BYTEA": []byte(nil), "INT2": int16(0), "INT4": int32(0), "INT8": int64(0),
	"FLOAT4": float32(0), "FLOAT8": float64(0), "NUMERIC": float64(0),
	"DATE": time.Time{}, "TIMESTAMP": time.Time{}, "TIMESTAMPTZ": time.Time{},
}

func (r *sqlRows) ColumnTypeScanType(i int) reflect.Type {
	if example, listed := scanExamples[r.typeNames[i]]; listed {
		return reflect.TypeOf(example)
	}
	return reflect.TypeFor[string]()
}

// A column's type modifier holds what is in the brackets of varchar(10) or numeric(8, 2),
// usually plus 4. It is -1 if there are no brackets.
func (r *sqlRows) ColumnTypeLength(i int) (length int64, ok bool) {
	name, modifier := r.typeNames[i], int64(r.fields[i].TypeModifier)
	switch {
	case !slices.Contains([]string{"TEXT", "BYTEA", "VARCHAR", "BPCHAR", "VARBIT"}, name):
		return 0, false
	case modifier == -1:
		return math.MaxInt64, true
	case name == "VARBIT":
		return modifier, true
	}
	return modifier - 4, true
}

func (r *sqlRows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	name, modifier := r.typeNames[i], int64(r.fields[i].TypeModifier)
	switch {
	case name == "NUMERIC" && modifier != -1:
		return (modifier - 4) >> 16, (modifier - 4) & 0xffff, true
	case strings.HasPrefix(name, "TIME") || name == "INTERVAL" || r.fields[i].DataTypeOID == pgtype.TimetzOID:
		return 0, min(modifier&0xffff, 6), true // Without brackets, a second has six decimal places.
	}
	return 0, 0, false
}
