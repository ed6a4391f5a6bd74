// Package test drives the real server binary through HTTP, on a real PostgreSQL.
// Each test has a database of its own, every answer is checked against
// openapi.yaml, and the audit must pass when the test ends.
//
// The files named fixture_ hold no tests, only what the tests are built from.
package test

import (
	"context"
	"net/url"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/audit"
	"example.com/pointshop/internal/testdb"
)

// patience bounds every wait. It only turns a hang into a failure; no test measures speed.
const patience = 30 * time.Second

// connectionsPerShop is about the most that one test's servers and fixtures open.
const connectionsPerShop = 33

// shopSlots lets as many shops run at once as PostgreSQL has connections for.
var shopSlots = sync.OnceValue(func() chan struct{} {
	return make(chan struct{}, max(1, testdb.MaxConnections()/connectionsPerShop))
})

func TestMain(m *testing.M) {
	var err error
	if binaryDir, err = os.MkdirTemp("", "pointshop-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaryDir)
	testdb.Main(m)
}

// A shop is a database, and the first server on it.
type shop struct {
	*server
	t           *testing.T
	databaseURL string
	db          *pgxpool.Pool
	unaudited   bool // for a test that breaks the books on purpose
}

// newShop starts a shop with the settings given as NAME=value. It sells a mug
// for 30 points and a once-per-member coupon for 10. The member ann has 100
// points and the address home.
func newShop(t *testing.T, settings ...string) *shop {
	s := newDatabase(t, testdb.New)
	s.server = s.start(settings...)
	s.expect(putProduct("mug", 30, 1000), "201")
	s.expect(putProduct("coupon", 10, 1000).with("once_per_member", true), "201")
	s.join("ann", 100)
	return s
}

// newDatabase is a shop with no server yet.
func newDatabase(t *testing.T, create func(testing.TB) string) *shop {
	t.Parallel()
	shopSlots() <- struct{}{}
	t.Cleanup(func() { <-shopSlots() })

	s := &shop{t: t, databaseURL: create(t)}
	var err error
	s.db, err = pgxpool.New(context.Background(), withParams(s.databaseURL, "pool_max_conns", "4"))
	require.NoError(t, err)
	t.Cleanup(func() {
		defer s.db.Close()
		if !s.unaudited {
			broken, err := audit.Run(context.Background(), s.db)
			assert.NoError(t, err)
			assert.Empty(t, broken, "the audit")
		}
	})
	return s
}

func emptyDatabase(t testing.TB) string {
	return testdb.Create(t, "TEMPLATE template0 ENCODING 'UTF8'")
}

// join gives a member points, if any, and the address home.
func (s *shop) join(member string, points int) {
	s.t.Helper()
	s.expect(putAddress(member, "home"), "201")
	if points > 0 {
		s.expect(grant(member, "join-"+member, "welcome", points), "201")
	}
}

// expectBooks checks a member's number of orders and balance.
func (s *shop) expectBooks(member string, orders, balance int) {
	s.t.Helper()
	require.Equal(s.t, orders, s.count(`SELECT count(*) FROM orders WHERE member_id = $1`, member), "orders of %s", member)
	require.Equal(s.t, balance, s.expect(get(member, "/v1/points"), "200").number("balance"), "balance of %s", member)
}

func (s *shop) stock(product string) int {
	s.t.Helper()
	return s.expect(get(operator, "/v1/products/"+product), "200").number("stock")
}

func (s *shop) keyRows(key string) int {
	s.t.Helper()
	return s.count(`SELECT count(*) FROM idempotency_keys WHERE key = $1`, key)
}

// expire clears the key's answer, as the reaper does after a day.
func (s *shop) expire(key string) {
	s.t.Helper()
	s.exec(`UPDATE idempotency_keys SET body = NULL, header = NULL, content_type = NULL, expires_at = NULL, reap_after = NULL WHERE key = $1`, key)
}

func (s *shop) count(sql string, args ...any) (n int) {
	s.t.Helper()
	require.NoError(s.t, s.db.QueryRow(context.Background(), sql, args...).Scan(&n))
	return n
}

func (s *shop) exec(sql string, args ...any) {
	s.t.Helper()
	_, err := s.db.Exec(context.Background(), sql, args...)
	require.NoError(s.t, err)
}

// hold runs sql in a transaction that keeps its locks until commit is called.
func (s *shop) hold(sql string, args ...any) (commit func()) {
	s.t.Helper()
	tx := s.begin()
	_, err := tx.Exec(context.Background(), sql, args...)
	require.NoError(s.t, err)
	return func() { require.NoError(s.t, tx.Commit(context.Background())) }
}

func (s *shop) begin() pgx.Tx {
	s.t.Helper()
	tx, err := s.db.Begin(context.Background())
	require.NoError(s.t, err)
	s.t.Cleanup(func() { tx.Rollback(context.Background()) })
	return tx
}

// stall makes the member's requests wait inside their transactions.
func (s *shop) stall(member string) (release func()) {
	return s.hold(`SELECT FROM point_accounts WHERE member_id = $1 FOR UPDATE`, member)
}

func (s *shop) waiting() int {
	return s.count(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)
}

// awaitWaiting returns once exactly n connections are waiting for a lock.
func (s *shop) awaitWaiting(n int) {
	s.t.Helper()
	await(s.t, "requests waiting for a lock", func() bool { return s.waiting() == n })
}

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for: %s", what)
		}
	}
}

// withParams sets query parameters, given as name, value, name, value...
func withParams(address string, params ...string) string {
	u, _ := url.Parse(address)
	query := u.Query()
	for i := 0; i < len(params); i += 2 {
		query.Set(params[i], params[i+1])
	}
	u.RawQuery = query.Encode()
	return u.String()
}
