// Package migrations holds the schema and applies it. A released migration is
// never edited: a change is a new file.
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

// Up applies the migrations that the database lacks. Servers that start
// together take turns under a lock.
func Up(ctx context.Context, pool *pgxpool.Pool) error {
	pool, err := database.Sibling(ctx, pool, 2) // one connection holds the lock
	if err != nil {
		return err
	}
	defer pool.Close()

	provider, err := newProvider(pool)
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
	provider, err := newProvider(pool)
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

func newProvider(pool *pgxpool.Pool) (*goose.Provider, error) {
	// Ask for the lock every second, for up to five minutes.
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), files,
		goose.WithSessionLocker(locker), goose.WithGoMigrations(riverMigration(4, 8, pool)))
}
