//go:build spring

package spring

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// A shop is a database with schema.sql, on which servers can be started.
type shop struct {
	t       *testing.T
	db      *pgxpool.Pool
	jdbcURL string
}

func newShop(t *testing.T) *shop {
	address := testdb.Create(t, "")
	db, err := pgxpool.New(t.Context(), address)
	require.NoError(t, err)
	t.Cleanup(db.Close)

	config := db.Config().ConnConfig
	login := url.Values{"user": {config.User}, "password": {config.Password}}
	s := &shop{t, db, fmt.Sprintf("jdbc:postgresql://%s:%d/%s?%s", config.Host, config.Port, config.Database, login.Encode())}
	s.exec(read(t, "schema.sql"))
	return s
}

func (s *shop) exec(sql string) {
	_, err := s.db.Exec(s.t.Context(), sql)
	require.NoError(s.t, err)
}

func (s *shop) count(sql string) (n int) {
	require.NoError(s.t, s.db.QueryRow(s.t.Context(), sql).Scan(&n))
	return n
}

// requireOrders checks the orders, and that the debits agree with them.
func (s *shop) requireOrders(want int) {
	s.t.Helper()
	require.Equal(s.t, want, s.count(`SELECT count(*) FROM orders`))
	require.Equal(s.t, 10*s.count(`SELECT coalesce(sum(quantity), 0) FROM orders`), s.count(`SELECT 200000000 - sum(balance) FROM accounts`))
}

// holdAccounts makes every order wait after it has claimed its key.
func (s *shop) holdAccounts() (release func()) {
	tx, err := s.db.Begin(s.t.Context())
	require.NoError(s.t, err)
	_, err = tx.Exec(s.t.Context(), `SELECT FROM accounts FOR UPDATE`)
	require.NoError(s.t, err)
	release = func() { tx.Rollback(s.t.Context()) }
	s.t.Cleanup(release)
	return release
}

func (s *shop) awaitHeldOrder() {
	await(s.t, func() bool {
		return s.count(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) > 0
	})
}

func await(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "still waiting after a minute")
	}
}

type server struct {
	*shop
	addr *net.TCPAddr
	java *exec.Cmd
}

func (s *shop) start() *server {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	free.Close()

	started := &server{shop: s, addr: free.Addr().(*net.TCPAddr)}
	require.NoError(s.t, started.launch())
	s.t.Cleanup(started.kill)
	await(s.t, func() bool { return strings.HasPrefix(started.send("GET /points", "", ""), "200") })
	return started
}

func (s *server) launch() error {
	s.java = exec.Command("./run")
	s.java.Env = append(os.Environ(), "JDBC_URL="+s.jdbcURL, "PORT="+strconv.Itoa(s.addr.Port))
	s.java.Stderr = s.t.Output()
	return s.java.Start()
}

func (s *server) kill() {
	s.java.Process.Kill()
	s.java.Wait()
}

func (s *server) order(key, body string) string { return s.send("POST /orders", key, body) }

// send returns the status and the body, with the word "replayed" between them for a replay.
// If there is no response, it returns the error.
func (s *server) send(route, key, body string) string {
	method, path, _ := strings.Cut(route, " ")
	request, _ := http.NewRequest(method, "http://"+s.addr.String()+path, strings.NewReader(body))
	request.Header = http.Header{"X-Member": {"alice"}, "Idempotency-Key": {key}}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	got, _ := io.ReadAll(response.Body)
	if response.Header.Get("Idempotent-Replayed") == "true" {
		return fmt.Sprintf("%d replayed %s", response.StatusCode, got)
	}
	return fmt.Sprintf("%d %s", response.StatusCode, got)
}
