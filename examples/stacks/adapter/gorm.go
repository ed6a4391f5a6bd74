package adapter

import (
	"context"
	"fmt"
	"strings"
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
	// The transaction has the request's deadline anyway. With a context that never ends, a
	// statement that comes too late reaches the middleware, which logs it.
	request := db.WithContext(context.WithoutCancel(ctx))

	// GORM resets the second field to the first after each write, so both are set.
	request.ConnPool, request.Statement.ConnPool = tx, tx

	if err := requireSameSettings(ctx, db, tx); err != nil {
		_ = request.AddError(err)
	}
	return request
}

// GORMPool returns a pool for [idempotency.NewStore]. Give it the DSN that you give to GORM.
// If the DSN has a TimeZone, GORM reads timestamp columns in that zone, and so does this pool.
func GORMPool(ctx context.Context, dsn string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	for name, value := range config.ConnConfig.RuntimeParams {
		if !strings.EqualFold(name, "TimeZone") {
			continue
		}
		zone, err := time.LoadLocation(value)
		if err != nil {
			return nil, err
		}
		config.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
			conn.TypeMap().RegisterType(&pgtype.Type{Name: "timestamp", OID: pgtype.TimestampOID, Codec: &pgtype.TimestampCodec{ScanLocation: zone}})
			return nil
		}
	}
	return pgxpool.NewWithConfig(ctx, config)
}

// checked holds the configurations that have passed requireSameSettings.
var checked sync.Map

// requireSameSettings panics if the key's transaction would read times or find tables
// differently from db. It looks once, and only at a db that GORM has opened from a DSN.
// Any other db may share the key's pool, and waiting for a second connection could deadlock.
func requireSameSettings(ctx context.Context, db *gorm.DB, tx gorm.ConnPool) error {
	dialector, ok := db.Dialector.(*postgres.Dialector)
	if !ok || dialector.Conn != nil {
		return nil
	}
	if _, done := checked.Load(dialector.Config); done {
		return nil
	}
	var settings [2]string
	for i, handle := range []gorm.ConnPool{db.ConnPool, tx} {
		var midnight time.Time
		var zone, path string
		rows, err := handle.QueryContext(ctx, `SELECT timestamp '2000-01-01', current_setting('TimeZone'), current_setting('search_path')`)
		if err != nil {
			return err
		}
		rows.Next()
		err = rows.Scan(&midnight, &zone, &path)
		_ = rows.Close()
		if err != nil {
			return err
		}
		settings[i] = fmt.Sprintf("midnight %s, TimeZone %s and search_path %s", midnight.Format(time.RFC3339), zone, path)
	}
	if settings[0] != settings[1] {
		panic(fmt.Sprintf("adapter.GORM: GORM has %s, but the key's pool has %s; make that pool with adapter.GORMPool, from GORM's DSN", settings[0], settings[1]))
	}
	checked.Store(dialector.Config, true)
	return nil
}
