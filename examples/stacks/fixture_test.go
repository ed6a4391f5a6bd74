package stacks

import (
	"bufio"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"example.com/pointshop/pkg/idempotency"
)

// A stack wires the service to its database.
type stack func(Shop, handles) http.Handler

type handles struct {
	keys *idempotency.Store
	pool *pgxpool.Pool // the pool of keys
	own  *sql.DB       // the service's own pool
}

func newHandles(pool *pgxpool.Pool) handles {
	return handles{idempotency.NewStore(pool, idempotency.Config{}), pool, stdlib.OpenDB(*pool.Config().ConnConfig)}
}

func TestMain(m *testing.M) {
	gin.SetMode(gin.TestMode)
	if name := os.Getenv("SERVE_STACK"); name != "" {
		serveUntilKilled(stacks[name])
	}
	m.Run()
}

func openGORM(own *sql.DB) *gorm.DB {
	db, err := gorm.Open(postgres.New(postgres.Config{Conn: own}), &gorm.Config{Logger: logger.Discard, PrepareStmt: true})
	if err != nil {
		panic(err)
	}
	return db
}

// A trial is one stack on a database of its own.
type trial struct {
	*testing.T
	pool *pgxpool.Pool
	name string
	wire stack
}

func newTrial(t *testing.T, name string, wire stack) *trial {
	t.Parallel()
	address, err := url.Parse(os.Getenv("TEST_DATABASE_URL"))
	require.True(t, err == nil && address.Scheme != "", "set TEST_DATABASE_URL, or run `make test-stacks`")
	connect := func() *pgxpool.Pool {
		pool, err := pgxpool.New(context.Background(), address.String())
		require.NoError(t, err)
		t.Cleanup(pool.Close)
		return pool
	}
	server, database := connect(), "stacks_test_"+strings.ToLower(rand.Text()[:12])
	_, err = server.Exec(t.Context(), "CREATE DATABASE "+database)
	require.NoError(t, err)
	t.Cleanup(func() { server.Exec(context.Background(), "DROP DATABASE "+database+" WITH (FORCE)") })

	address.Path = database
	tr := &trial{t, connect(), name, wire}
	tr.exec(idempotency.Schema)
	tr.exec(Schema)
	return tr
}

func (t *trial) exec(sql string) {
	_, err := t.pool.Exec(t.Context(), sql)
	require.NoError(t, err)
}

// requireBooks checks what has committed.
func (t *trial) requireBooks(orders, balance int) {
	t.Helper()
	var got [2]int
	require.NoError(t, t.pool.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM orders), balance FROM accounts`).Scan(&got[0], &got[1]))
	require.Equal(t, [2]int{orders, balance}, got, "orders and balance")
}

func healthy() Shop { return checking(func(context.Context) error { return nil }) }

// checking returns a shop that calls check between its first write and its second.
func checking(check func(context.Context) error) Shop {
	return Shop{Timeout: time.Minute, FraudCheck: check}
}

func (t *trial) serve(shop Shop) server {
	h := newHandles(t.pool)
	t.Cleanup(func() { h.own.Close() })
	started := httptest.NewServer(t.wire(shop, h))
	t.Cleanup(started.Close)
	return server(started.URL)
}

// serveApart starts the service in a process of its own, which can be killed.
func (t *trial) serveApart() (server, *exec.Cmd) {
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), "SERVE_STACK="+t.name, "DATABASE_URL="+t.pool.Config().ConnString())
	out, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	address, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	return server(strings.TrimSpace(address)), child
}

func serveUntilKilled(wire stack) {
	pool, err := pgxpool.New(context.Background(), os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	handler := wire(healthy(), newHandles(pool))
	fmt.Println(httptest.NewServer(handler).URL)
	select {}
}

type server string

// A reply has status 0 if the connection broke.
type reply struct {
	status                      int
	replayed                    bool
	contentType, location, body string
}

func (s server) order(key string, points int) reply {
	return s.send(http.MethodPost, "/orders", key, fmt.Sprintf(`{"points": %d}`, points))
}

func (s server) send(method, path, key, body string) reply {
	request, _ := http.NewRequest(method, string(s)+path, strings.NewReader(body))
	request.Header = http.Header{"Idempotency-Key": {key}, "Content-Type": {"application/json"}}
	request.SetBasicAuth("alice", "")

	// On a connection that it had used before, net/http would resend by itself.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return reply{}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{}
	}
	header := response.Header
	return reply{response.StatusCode, header.Get(idempotency.ReplayedHeader) == "true", header.Get("Content-Type"), header.Get("Location"), string(text)}
}

func (a reply) replay() reply {
	a.replayed = true
	return a
}

// settle resends until PostgreSQL has noticed that an earlier copy is gone.
func (s server) settle(t *trial, key string, points int) (last reply) {
	require.Eventually(t, func() bool {
		last = s.order(key, points)
		return last.status != http.StatusConflict
	}, time.Minute, 20*time.Millisecond)
	return last
}
