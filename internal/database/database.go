// Package database opens the connection pool.
package database

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const defaultPoolSize = 16

// Open connects to the primary at url, and checks that the shop can use it.
func Open(ctx context.Context, url string, tracers ...pgx.QueryTracer) (*pgxpool.Pool, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	followPrimary(config)
	hooks := multitracer.New(tracers...)
	hooks.PoolAcquireTracers = append(hooks.PoolAcquireTracers, &waitLimiter{})
	config.ConnConfig.Tracer = hooks
	return connect(ctx, config)
}

// OpenToRead is like [Open], but it also accepts a standby.
func OpenToRead(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	return connect(ctx, config)
}

// Ready returns an error unless the database responds, and is not read-only.
func Ready(ctx context.Context, pool *pgxpool.Pool) error {
	// This locks nothing, but a read-only node refuses it. The pool then drops that connection.
	_, err := pool.Exec(ctx, `SELECT FROM point_accounts WHERE false FOR UPDATE`)
	return err
}

// Sibling returns a second pool to pool's database, for work that must not take
// connections from requests.
func Sibling(ctx context.Context, pool *pgxpool.Pool, size int32) (*pgxpool.Pool, error) {
	config := pool.Config()
	config.MinConns, config.MinIdleConns, config.MaxConns = 0, 0, size
	return pgxpool.NewWithConfig(ctx, config)
}

// pgx accepts almost any text. It may then connect to the default server, or take a part
// of the password for a name, which an error would print. So the form is checked first.
var (
	urlForm     = regexp.MustCompile(`^postgres(ql)?://([^@/]*@)?[^@?]*(\?(\w+=.*)?)?$`)
	keywordForm = regexp.MustCompile(`^([a-z_]+\s*=\s*[^\s;]*|password\s*=\S*)(\s|$)`) // host=db user=shop
)

const expectedForm = "DATABASE_URL must look like postgres://user:password@host:5432/name, with no quotes around it and " +
	"no jdbc: or +driver in its scheme; percent-encode the password, such as %40 for @, %2F for / and %25 for %"

func parse(url string) (*pgxpool.Config, error) {
	if !urlForm.MatchString(url) && !keywordForm.MatchString(url) {
		return nil, errors.New(expectedForm)
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			parseErr.ConnString = "..." // It may hold a password.
		}
		return nil, fmt.Errorf("%s: %w", expectedForm, err)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultPoolSize
	}
	boundWaits(config)
	return config, nil
}

func connect(ctx context.Context, config *pgxpool.Config) (*pgxpool.Pool, error) {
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
	case encoding != "UTF8" && encoding != "SQL_ASCII": // SQL_ASCII stores any bytes unchanged.
		return fmt.Errorf("DATABASE_URL names a database encoded in %s; create it with ENCODING 'UTF8'", encoding)
	}
	return nil
}
