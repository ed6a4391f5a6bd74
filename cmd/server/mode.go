package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/database"
)

// A mode says whether a database is the demo's or a real one. It must never be both.
// On a real database, the demo would show members' data to anybody, and give out false
// voucher codes. On the demo's database, a real shop would sell goods for free points.
type mode string

const (
	undecided mode = ""
	demoMode  mode = "demo"
	realMode  mode = "real"
)

func modeOf(s settings) mode {
	if s.demo {
		return demoMode
	}
	return realMode
}

// checkMode refuses a database of the other mode. It only reads, and works on the
// schema of any release, so it can run before the migrations.
func checkMode(ctx context.Context, pool *pgxpool.Pool, server mode) error {
	// Another server may be starting. It records its mode before it writes any data. We
	// read in the opposite order, so if we see its data, we also see its mode.
	byData, err := readMode(ctx, pool, "point_entries", modeByData)
	if err != nil {
		return err
	}
	recorded, err := readMode(ctx, pool, "database_mode", `SELECT coalesce(mode, '') FROM database_mode`)
	if err != nil {
		return err
	}
	return server.mayUse(cmp.Or(recorded, byData, server))
}

// claimMode records the server's mode, unless the database has one. If several servers
// start together, the first one updates the row, and the others read its value.
func claimMode(ctx context.Context, pool *pgxpool.Pool, server mode) error {
	var recorded mode
	err := database.Transact(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `UPDATE database_mode SET mode = $1 WHERE mode IS NULL`, string(server)); err != nil {
			return err
		}
		return tx.QueryRow(ctx, `SELECT mode FROM database_mode`).Scan(&recorded)
	})
	if err != nil {
		return fmt.Errorf("cannot write to the table database_mode: %w", err)
	}
	return server.mayUse(recorded)
}

func (server mode) mayUse(found mode) error {
	switch found {
	case server:
		return nil
	case realMode:
		return errors.New("DEMO=true lets anyone in, and the database in DATABASE_URL is a real one: " +
			"remove DEMO, or give the demo an empty database")
	default:
		return errors.New("the database in DATABASE_URL is the demo's, where anyone could grant points: " +
			"set DEMO=true, or give the shop an empty database. If it is a real one on which the demo once ran, " +
			"run `server migrate` and then this statement: UPDATE database_mode SET mode = 'real'")
	}
}

// modeByData finds the mode of a database that was used before modes were recorded.
// Every release of the demo starts with the same grant, and entries are never deleted.
const modeByData = `
	SELECT CASE
		WHEN EXISTS (SELECT FROM point_entries WHERE member_id = 'alice' AND kind = 'grant' AND reference = 'demo-seed')
			OR to_regclass('demo_keys') IS NOT NULL THEN 'demo'
		WHEN EXISTS (SELECT FROM products) OR EXISTS (SELECT FROM addresses)
			OR EXISTS (SELECT FROM point_accounts) OR EXISTS (SELECT FROM idempotency_keys) THEN 'real'
		ELSE ''
	END`

// readMode runs query, if the migration that makes table has been applied.
func readMode(ctx context.Context, pool *pgxpool.Pool, table, query string) (mode, error) {
	var exists bool
	found := undecided
	err := pool.QueryRow(ctx, `SELECT to_regclass($1) IS NOT NULL`, table).Scan(&exists)
	if err == nil && exists {
		err = pool.QueryRow(ctx, query).Scan(&found)
	}
	if err != nil {
		return undecided, fmt.Errorf("cannot tell whether the database in DATABASE_URL is the demo's or a real one: %w", err)
	}
	return found, nil
}
