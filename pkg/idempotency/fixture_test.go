package idempotency_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/testdb"
	"example.com/pointshop/pkg/idempotency"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// A bank is a database with the package's table, and a table of payments to protect.
type bank struct {
	t    *testing.T
	pool *pgxpool.Pool
	keys *idempotency.Store
	url  string // once it serves
}

func newBank(t *testing.T, connections int32) *bank {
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

// serve puts handler behind the middleware, and that behind the outer ones. The
// caller is the User header. Each POST or PATCH makes a payment before handler runs.
func (b *bank) serve(handler http.HandlerFunc, outer ...func(http.Handler) http.Handler) {
	b.serveBare(func(w http.ResponseWriter, r *http.Request) {
		if tx := idempotency.Tx(r.Context()); tx != nil {
			_, err := pay(r.Context(), tx)
			assert.NoError(b.t, err)
		}
		handler(w, r)
	}, outer...)
}

// serveBare is serve without the payment.
func (b *bank) serveBare(handler http.HandlerFunc, outer ...func(http.Handler) http.Handler) {
	served := b.keys.Middleware(user)(handler)
	for _, wrap := range outer {
		served = wrap(served)
	}
	server := httptest.NewServer(served)
	b.t.Cleanup(server.Close)
	b.url = server.URL
}

func user(r *http.Request) string { return r.Header.Get("User") }

type reply struct {
	summary string // "STATUS [code] [replayed]", or "no response"
	header  http.Header
	trailer http.Header
	body    string
}

// send takes a line such as "POST /pay", and more headers as name, value, name, value...
func (b *bank) send(line, key, body string, headers ...string) reply {
	method, path, _ := strings.Cut(line, " ")
	request, _ := http.NewRequest(method, b.url+path, strings.NewReader(body))
	request.Header.Set("User", "test-user")
	if key != "" {
		request.Header.Set(idempotency.KeyHeader, key)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if request.Header.Get("Transfer-Encoding") == "chunked" {
		request.TransferEncoding, request.Body = []string{"chunked"}, io.NopCloser(strings.NewReader(body))
	}
	// A new connection each time, since on a reused one net/http may resend by itself.
	response, err := (&http.Transport{MaxIdleConnsPerHost: -1, DisableCompression: true}).RoundTrip(request)
	if err != nil {
		return reply{summary: "no response"}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)

	var problem struct{ Code string }
	json.Unmarshal(text, &problem)
	summary := strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", problem.Code))
	if response.Header.Get(idempotency.ReplayedHeader) == "true" {
		summary += " replayed"
	}
	return reply{summary, response.Header, response.Trailer, string(text)}
}

func (b *bank) expect(want, line, key, body string, headers ...string) reply {
	b.t.Helper()
	got := b.send(line, key, body, headers...)
	require.Equal(b.t, want, got.summary, "%s gave %.200s", line, got.body)
	return got
}

// A logBook holds what the default logger has written.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func captureLog(t *testing.T) *logBook {
	book, before := &logBook{}, slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(book, nil)))
	t.Cleanup(func() { slog.SetDefault(before) })
	return book
}

func (b *logBook) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBook) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
