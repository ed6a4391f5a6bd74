package design

import (
	"context"
	"net/http"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/web"
)

// CreateKeys creates the table for the weak designs' keys. They cannot use the shop's
// table, because the audit fails if a committed key there is still processing.
func CreateKeys(ctx context.Context, pool *pgxpool.Pool) error {
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		// IF NOT EXISTS alone can fail when two servers start together.
		_, err := tx.Exec(ctx, `
			SELECT pg_advisory_xact_lock(hashtext('demo_keys'));

			CREATE TABLE IF NOT EXISTS demo_keys (
				number       bigint GENERATED ALWAYS AS IDENTITY,
				caller       text NOT NULL,
				key          text NOT NULL,
				fingerprint  bytea,
				state        text NOT NULL,
				status       smallint NOT NULL DEFAULT 0,
				content_type text NOT NULL DEFAULT '',
				location     text NOT NULL DEFAULT '',
				body         bytea,
				expires_at   timestamptz,

				PRIMARY KEY (caller, key)
			)`)
		return err
	})
}

// ForgetKeys deletes the weak designs' keys after a day. A key that is stuck in
// processing never expires, so ForgetKeys also deletes all but the newest 100,000 keys.
func (api API) ForgetKeys(ctx context.Context) {
	_, _ = api.Pool.Exec(ctx, `DELETE FROM demo_keys WHERE expires_at <= now() OR number <= (SELECT max(number) - 100000 FROM demo_keys)`)
}

// Expire serves DELETE /demo/keys/{key}.
func (api API) Expire(ctx context.Context, in *web.Input) (web.Response, error) {
	// An invalid key cannot have a row, so there is nothing to expire.
	if key, err := idempotency.ParseKey(http.Header{idempotency.KeyHeader: {in.Path("key")}}); err == nil {
		if _, err := PassDay(ctx, api.Pool, in.Caller, key); err != nil {
			return web.Response{}, err
		}
	}
	return web.Response{Status: http.StatusNoContent}, nil
}

// PassDay expires one key now, as if a day had passed, and describes the result. The shop
// clears the response and keeps the key. The weak designs delete both.
func PassDay(ctx context.Context, pool *pgxpool.Pool, caller auth.Caller, key string) (result string, err error) {
	err = pool.QueryRow(ctx, `
		WITH cleared AS (
			UPDATE idempotency_keys SET body = NULL, header = NULL, content_type = NULL, expires_at = NULL, reap_after = NULL
			WHERE caller = $1 AND key = $2 RETURNING key
		), forgotten AS (
			DELETE FROM demo_keys WHERE caller IN ($1, $3) AND key = $2 AND state = 'completed' RETURNING key
		)
		SELECT CASE
			WHEN EXISTS (SELECT FROM cleared) THEN 'the response is cleared, and the key stays'
			WHEN EXISTS (SELECT FROM forgotten) THEN 'the key is deleted'
			ELSE 'there is no key to expire'
		END`, caller.String(), key, Everyone).Scan(&result)
	return result, err
}

// A KeyRow is what the page shows of a key's row. It leaves out the response's body.
type KeyRow struct {
	Caller  string `json:"caller"`
	Key     string `json:"key"`
	State   string `json:"state"`
	Status  int    `json:"status,omitzero"`
	Expired bool   `json:"expired"` // The stored response has been cleared.
}

// ReadKeyRows returns the committed rows of these callers' keys, from either table.
func ReadKeyRows(ctx context.Context, pool *pgxpool.Pool, callers, keys []string) ([]KeyRow, error) {
	rows, err := pool.Query(ctx, `
		SELECT caller, key, state, coalesce(status, 0), cleared
		FROM (
			SELECT caller, key, state, status, expires_at IS NULL AS cleared FROM idempotency_keys WHERE caller = ANY ($1) AND key = ANY ($2)
			UNION ALL
			SELECT caller, key, state, status, false FROM demo_keys WHERE caller = ANY ($1) AND key = ANY ($2)
		) AS either
		ORDER BY array_position($2, key COLLATE "default"), caller`, callers, keys)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[KeyRow])
}
