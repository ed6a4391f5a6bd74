package adapter

import (
	"context"

	"github.com/jmoiron/sqlx"

	"example.com/pointshop/pkg/idempotency"
)

// SQLX returns db with its settings, but in this request's transaction. It panics
// where the middleware has not run, and never falls back to db's pool.
func SQLX(ctx context.Context, db *sqlx.DB) *sqlx.DB {
	tx := *db
	if tx.DB = idempotency.SQLDB(ctx); tx.DB == nil {
		panic("adapter.SQLX needs the context of a POST or PATCH behind the middleware")
	}
	return &tx
}
