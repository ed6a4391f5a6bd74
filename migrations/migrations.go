// Package migrations holds the schema and applies it. Never change the statements
// of a released migration. Add a new file instead.
package migrations

import (
	"context"
	"embed"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"example.com/pointshop/internal/database"
)

//go:embed *.sql
var files embed.FS

// Up applies the migrations that the database lacks. If several servers start at the
// same time, a lock lets only one of them migrate.
func Up(ctx context.Context, pool *pgxpool.Pool) error {
	pool, err := database.Sibling(ctx, pool, 2) // One connection holds the lock, and one migrates.
	if err != nil {
		return err
	}
	defer pool.Close()

	provider, err := newProvider(ctx, pool)
	if err != nil {
		return err
	}
	defer provider.Close()

	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("cannot migrate the database: %w", err)
	}
	return nil
}

// Check returns an error if the database lacks a migration.
func Check(ctx context.Context, pool *pgxpool.Pool) error {
	provider, err := newProvider(ctx, pool)
	if err != nil {
		return err
	}
	defer provider.Close()

	pending, err := provider.HasPending(ctx)
	if err != nil {
		return fmt.Errorf("cannot read the schema version: %w", err)
	}
	if pending {
		return errors.New("the database schema is out of date: run `server migrate`")
	}
	return nil
}

func newProvider(ctx context.Context, pool *pgxpool.Pool) (*goose.Provider, error) {
	// If another program uses goose in this database, goose would mistake that program's
	// versions for ours. So check that the shop's tables exist too. Errors can be ignored
	// here: either there is no version table yet, or goose will report the same error.
	var version int64
	var ours bool
	_ = pool.QueryRow(ctx, `SELECT max(version_id) FROM goose_db_version`).Scan(&version)
	err := pool.QueryRow(ctx, `SELECT to_regclass('one_row_per_key') IS NOT NULL AND ($1 < 2::bigint OR to_regclass('point_accounts') IS NOT NULL)`, version).Scan(&ours)
	if err == nil && version > 0 && !ours {
		return nil, errors.New("goose_db_version in DATABASE_URL belongs to another program: give the shop a database or a search_path of its own")
	}

	// Ask for the lock every second, for up to five minutes.
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), files, goose.WithSessionLocker(locker))
}
