package database

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"
)

// A Statement is SQL that has not been sent yet, so that several packages can
// share a round trip. It returns one row, which Scan reads.
type Statement struct {
	SQL  string
	Args []any
	Scan func(pgx.Row) error
}

// Run sends the statements in one round trip. PostgreSQL runs them in order,
// and each sees what the ones before it did.
//
// It returns the first error. A statement that finds no row gives
// [pgx.ErrNoRows], but does not stop those after it: they are already sent.
func Run(ctx context.Context, tx pgx.Tx, statements ...Statement) error {
	var batch pgx.Batch
	for _, s := range statements {
		batch.Queue(s.SQL, s.Args...)
	}
	results := tx.SendBatch(ctx, &batch)

	var first error
	for _, s := range statements {
		first = cmp.Or(first, s.Scan(results.QueryRow()))
	}
	return cmp.Or(results.Close(), first)
}
