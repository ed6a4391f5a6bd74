package idempotency_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// A bank is a database with the package's table, and a table of payments to protect.
type bank struct {
	t    *testing.T
	pool *pgxpool.Pool
	keys *idempotency.Store
}

func newBank(t *testing.T, connections int32) *bank {
	t.Parallel()
	config, err := pgxpool.ParseConfig(testdb.Create(t, ""))
	require.NoError(t, err)
	config.MaxConns = connections
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)

	b := &bank{t: t, pool: pool, keys: idempotency.NewStore(pool, idempotency.Config{})}
	b.exec(`CREATE TABLE payments (id serial PRIMARY KEY);` + idempotency.Schema)
	return b
}

func (b *bank) configure(config idempotency.Config) { b.keys = idempotency.NewStore(b.pool, config) }

func (b *bank) exec(sql string) {
	_, err := b.pool.Exec(context.Background(), sql)
	require.NoError(b.t, err)
}

func (b *bank) rows(table string) (n int) {
	require.NoError(b.t, b.pool.QueryRow(context.Background(), `SELECT count(*) FROM `+table).Scan(&n))
	return n
}

// expectNothing requires that neither a payment nor a key has committed.
func (b *bank) expectNothing() {
	b.t.Helper()
	require.Zero(b.t, b.rows("payments")+b.rows("idempotency_keys"))
}

func request(key string) idempotency.Request {
	return idempotency.Request{Caller: "test-user", Key: key, Fingerprint: []byte("same")}
}

func (b *bank) do(key string, work idempotency.Work) (idempotency.Response, error) {
	return b.keys.Do(context.Background(), request(key), work)
}

func pay(ctx context.Context, tx pgx.Tx) (idempotency.Response, error) {
	var id int
	err := tx.QueryRow(ctx, `INSERT INTO payments DEFAULT VALUES RETURNING id`).Scan(&id)
	return idempotency.Response{Status: http.StatusCreated, Body: fmt.Append(nil, "payment ", id)}, err
}

// payThen makes one payment, calls rest, and answers with status whatever has happened.
func payThen(status int, rest func(context.Context, pgx.Tx)) idempotency.Work {
	return func(ctx context.Context, tx pgx.Tx) (idempotency.Response, error) {
		pay(ctx, tx)
		rest(ctx, tx)
		return idempotency.Response{Status: status}, nil
	}
}
