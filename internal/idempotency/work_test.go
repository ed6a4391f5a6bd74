package idempotency_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/testdb"
)

// The shop makes none of these mistakes, but a service that copies the package might.
func TestMistakenWorkCommitsNothing(t *testing.T) {
	pool, err := pgxpool.New(t.Context(), testdb.New(t))
	require.NoError(t, err)
	defer pool.Close()
	_, err = pool.Exec(t.Context(), `CREATE TABLE payments ()`)
	require.NoError(t, err)
	keys := idempotency.NewStore(pool, idempotency.Config{})

	for mistake, end := range map[string]func(pgx.Tx) (int, error){
		"answers 503":   func(pgx.Tx) (int, error) { return 503, nil },
		"has no status": func(pgx.Tx) (int, error) { return 0, nil },
		"commits":       func(tx pgx.Tx) (int, error) { return 201, tx.Commit(t.Context()) },
		"rolls back":    func(tx pgx.Tx) (int, error) { return 201, tx.Rollback(t.Context()) },
		"ignores an error": func(tx pgx.Tx) (int, error) {
			tx.Exec(t.Context(), `SELECT 1 / 0`)
			return 201, nil
		},
	} {
		request := idempotency.Request{Caller: "test-user", Key: mistake, Fingerprint: []byte("same")}
		_, err := keys.Do(t.Context(), request, func(ctx context.Context, tx pgx.Tx) (idempotency.Response, error) {
			_, err := tx.Exec(ctx, `INSERT INTO payments DEFAULT VALUES`)
			require.NoError(t, err)
			status, err := end(tx)
			return idempotency.Response{Status: status}, err
		})
		assert.Error(t, err, mistake)

		var rows int
		require.NoError(t, pool.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM payments) + (SELECT count(*) FROM idempotency_keys)`).Scan(&rows))
		require.Zero(t, rows, mistake)
	}
}
