package adapter

import (
	"context"
	"regexp"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"example.com/pointshop/pkg/idempotency"
)

// GORM returns db with its settings and hooks, but in this request's transaction.
// It panics where the middleware has not run, and never falls back to db's pool.
//
// Do not call Session{PrepareStmt: true} on the result. GORM shares those statements
// between requests, so one could run on another connection. PrepareStmt in gorm.Config is safe.
func GORM(ctx context.Context, db *gorm.DB) *gorm.DB {
	tx := idempotency.SQLDB(ctx)
	if tx == nil {
		panic("adapter.GORM needs the context of a POST or PATCH behind the middleware; in gin, c.Request.Context()")
	}
	if db.Plugins["gorm:db_resolver"] != nil {
		panic("adapter.GORM needs a *gorm.DB without dbresolver, which takes statements out of the transaction")
	}
	if dialector, ok := db.Dialector.(*postgres.Dialector); ok {
		if zone := timeZone.FindStringSubmatch(dialector.DSN); zone != nil {
			if _, known := poolZones.Load(zone[1]); !known {
				panic("GORM reads timestamps in " + zone[1] + ", so make the key's pool with adapter.GORMPool, from GORM's DSN")
			}
		}
	}
	// The transaction has the request's deadline anyway. With a context that never ends, a
	// statement that comes too late reaches the middleware, which logs it.
	db = db.WithContext(context.WithoutCancel(ctx)) // This makes a copy.

	// GORM resets the second field to the first after each write, so both are set.
	db.ConnPool, db.Statement.ConnPool = tx, tx
	return db
}

var (
	timeZone  = regexp.MustCompile(`(?:TimeZone|timezone)=([^& ]+)`)
	poolZones sync.Map // This holds each zone for which GORMPool has made a pool.
)

// GORMPool returns a pool for [idempotency.NewStore]. Give it the DSN that you give to GORM.
// If the DSN has a TimeZone, GORM reads timestamp columns in that zone, and so does this pool.
func GORMPool(ctx context.Context, dsn string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	if name := timeZone.FindStringSubmatch(dsn); name != nil {
		zone, err := time.LoadLocation(name[1])
		if err != nil {
			return nil, err
		}
		config.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
			conn.TypeMap().RegisterType(&pgtype.Type{Name: "timestamp", OID: pgtype.TimestampOID, Codec: &pgtype.TimestampCodec{ScanLocation: zone}})
			return nil
		}
		poolZones.Store(name[1], true)
	}
	return pgxpool.NewWithConfig(ctx, config)
}
