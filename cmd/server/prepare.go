package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/migrations"
)

// openDatabase returns a pool to a database that is ready to serve.
func openDatabase(ctx context.Context, s settings, tracers ...pgx.QueryTracer) (*pgxpool.Pool, error) {
	pool, err := database.Open(ctx, s.databaseURL, tracers...)
	if err != nil {
		return nil, err
	}
	err = prepare(ctx, pool, s)
	if code := sqlState(err); code == "42P05" || code == "26000" { // A prepared statement exists twice, or is missing.
		err = fmt.Errorf("behind PgBouncer, add default_query_exec_mode=exec to DATABASE_URL: %w", err)
	}
	if err != nil {
		pool.Close()
		return nil, err
	}
	return pool, nil
}

// prepare returns once the database can take an order. Without it, a missing table
// or privilege would make every order fail on a server that says it is ready.
func prepare(ctx context.Context, pool *pgxpool.Pool, s settings) error {
	if err := checkMode(ctx, pool, modeOf(s)); err != nil {
		return err
	}
	update := migrations.Check
	if s.migrate {
		update = migrations.Up
	}
	if err := update(ctx, pool); err != nil {
		return err
	}
	// This runs on two connections, because a pooler that mixes up prepared statements fails only on the second.
	for range 2 {
		pool.Reset()
		if err := rehearse(ctx, pool); err != nil {
			return err
		}
	}
	if err := awaitStandby(ctx, pool); err != nil {
		return err
	}
	return claimMode(ctx, pool, modeOf(s))
}

// awaitStandby checks that a synchronous standby confirms a commit, if the database has one.
// It uses IF, because with WHERE, PostgreSQL would always require the right to call the function.
func awaitStandby(ctx context.Context, pool *pgxpool.Pool) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	err := database.Transact(ctx, pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `
			DO $$ BEGIN
				IF current_setting('synchronous_standby_names') <> '' THEN
					PERFORM pg_logical_emit_message(true, 'pointshop', '');
				END IF;
			END $$`)
		return err
	})
	switch {
	case sqlState(err) == "42501": // permission denied
		return fmt.Errorf("with synchronous_standby_names set, the user in DATABASE_URL needs EXECUTE on pg_logical_emit_message: %w", err)
	case err != nil:
		return fmt.Errorf("no standby in synchronous_standby_names confirmed a commit: %w", err)
	}
	return nil
}

// rehearse checks the tables and privileges that an order needs. It claims a key, runs
// statements that match no rows, and rolls back. A real order would use up an order number.
func rehearse(ctx context.Context, pool *pgxpool.Pool) error {
	errRehearsed := errors.New("rehearsed")
	req := idempotency.Request{Caller: "server", Key: rand.Text(), Fingerprint: []byte{}}

	_, err := idempotency.NewStore(pool, idempotency.Config{}).Do(ctx, req, func(ctx context.Context, tx pgx.Tx) (none idempotency.Response, err error) {
		_, err = tx.Exec(ctx, `
			UPDATE idempotency_keys SET header = header WHERE false;
			INSERT INTO point_accounts SELECT * FROM point_accounts WHERE false ON CONFLICT DO NOTHING;
			UPDATE point_accounts SET balance = balance WHERE false;
			INSERT INTO orders (voucher_code) SELECT voucher_code FROM orders, addresses WHERE false;
			INSERT INTO point_entries (actor) SELECT actor FROM point_entries WHERE false;
			UPDATE products SET sold = sold WHERE false;
			DO $$ BEGIN
				IF NOT has_sequence_privilege('order_numbers', 'USAGE, UPDATE') OR NOT has_sequence_privilege('entry_numbers', 'USAGE, UPDATE') THEN
					RAISE 'permission denied for the sequences order_numbers and entry_numbers';
				END IF;
			END $$`)
		return none, cmp.Or(err, errRehearsed)
	})
	if errors.Is(err, errRehearsed) {
		return nil
	}
	return fmt.Errorf("the database in DATABASE_URL could not take an order: %w", err)
}

// sqlState returns the code of an error from PostgreSQL, and otherwise "".
func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}
