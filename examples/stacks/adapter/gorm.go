package adapter

import (
	"context"

	"gorm.io/gorm"

	"example.com/pointshop/pkg/idempotency"
)

// GORM returns db with its settings and hooks, but in this request's transaction.
// It panics where the middleware has not run, and never falls back to db's pool.
//
// Do not call Session{PrepareStmt: true} on the result: GORM shares those statements
// between requests. PrepareStmt in gorm.Config does no harm.
func GORM(ctx context.Context, db *gorm.DB) *gorm.DB {
	tx := idempotency.SQLDB(ctx)
	if tx == nil {
		panic("adapter.GORM needs the context of a POST or PATCH behind the middleware; in gin, c.Request.Context()")
	}
	if db.Plugins["gorm:db_resolver"] != nil {
		panic("adapter.GORM needs a *gorm.DB without dbresolver, which takes statements out of the transaction")
	}
	db = db.WithContext(ctx) // a copy

	// Both, because after each write GORM resets the second to the first.
	db.ConnPool, db.Statement.ConnPool = tx, tx
	return db
}
