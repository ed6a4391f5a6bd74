// Package database opens the connection pool.
package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	defaultPoolSize = 16

	// A database that is silent for this long is treated as away, so that a
	// dead connection does not use up the deadline of request after request.
	connectTimeout = 5 * time.Second
	pingTimeout    = time.Second

	// pgx interrupts a statement by closing its connection. A busy shop cannot
	// afford a new one for each request that gives up, so a statement that has
	// been sent gets this long to finish.
	statementGrace = time.Second
)

// Open connects to the database at url and checks that the shop can use it.
func Open(ctx context.Context, url string, tracers ...pgx.QueryTracer) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			parseErr.ConnString = "..." // it may hold a password
		}
		return nil, fmt.Errorf("DATABASE_URL should look like postgres://user:password@host:5432/name: %w", err)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultPoolSize
	}
	config.ConnConfig.Tracer = multitracer.New(tracers...)
	config.PingTimeout = cmp.Or(config.PingTimeout, pingTimeout)
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	config.ConnConfig.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.DeadlineContextWatcherHandler{Conn: conn.Conn(), DeadlineDelay: statementGrace}
	}

	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("DATABASE_URL: %w", err)
	}
	if err := check(ctx, pool); err != nil {
		pool.Close()
		return nil, err
	}
	return pool, nil
}

// Sibling returns a second pool to pool's database, for work that must not take
// connections from requests.
func Sibling(ctx context.Context, pool *pgxpool.Pool, size int32) (*pgxpool.Pool, error) {
	config := pool.Config()
	config.MinConns, config.MinIdleConns, config.MaxConns = 0, 0, size
	return pgxpool.NewWithConfig(ctx, config)
}

func check(ctx context.Context, pool *pgxpool.Pool) error {
	var version int
	var encoding string
	err := pool.QueryRow(ctx, `SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding')`).
		Scan(&version, &encoding)

	switch {
	case err != nil:
		return fmt.Errorf("cannot reach the database in DATABASE_URL: %w", err)
	case version < 15:
		return fmt.Errorf("DATABASE_URL names PostgreSQL %d; the shop needs 15 or later", version)
	case encoding != "UTF8" && encoding != "SQL_ASCII": // SQL_ASCII keeps bytes as they come
		return fmt.Errorf("DATABASE_URL names a database encoded in %s; create it with ENCODING 'UTF8'", encoding)
	}
	return nil
}
