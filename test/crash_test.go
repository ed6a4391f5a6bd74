package test

import (
	"context"
	"net/http/httptest"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/idempotency"
	orders "example.com/pointshop/internal/order"
	"example.com/pointshop/internal/queue"
	"example.com/pointshop/internal/web"
)

// hangUpWhileWaiting sends r, and hangs up once it is waiting for a lock.
func (s *shop) hangUpWhileWaiting(srv *server, r request) {
	ctx, hangUp := context.WithCancel(context.Background())
	go srv.sendContext(ctx, r)
	s.awaitWaiting(1)
	hangUp()
}

func TestOrderFinishesThoughItsClientHangsUp(t *testing.T) {
	s := newShop(t)
	small := s.start(s.poolOf(1))
	mug := order("ann", "K", "mug", 1)
	release := s.stall("ann")
	s.hangUpWhileWaiting(small, mug)

	// A request that is still queued for the pool is dropped, and not as an outage.
	ctx, hangUp := context.WithTimeout(context.Background(), time.Second)
	defer hangUp()
	small.sendContext(ctx, order("ann", "queued", "mug", 1))
	small.awaitLog(`"level":"INFO".*"status":499.*"key":"queued"`)

	release()
	assert.Equal(t, "201 replayed", s.settle(mug).String())
	s.expectBooks("ann", 1, 70)
}

// Otherwise a burst of hang-ups becomes a burst of reconnecting, which causes more hang-ups.
func TestClientThatHangsUpDoesNotCostAConnection(t *testing.T) {
	s := newShop(t)
	srv := s.start("DATABASE_URL=" + withParams(s.databaseURL, "pool_max_conns", "1", "application_name", "watched"))
	const backend = `SELECT max(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'watched'`
	before := s.count(backend)

	for _, r := range []request{order("ann", "K", "mug", 1), get("ann", "/v1/points")} {
		release := s.hold(`LOCK point_accounts`)
		s.hangUpWhileWaiting(srv, r)
		time.Sleep(50 * time.Millisecond) // room for an interruption that must not come
		release()
		srv.expect(get("ann", "/v1/points"), "200")
		assert.Equal(t, before, s.count(backend), r.path)
	}
}

func TestNeitherAHangUpNorTheDeadlineInterruptsCommit(t *testing.T) {
	const timeout = 4 * time.Second
	s := newShop(t)
	impatient := s.startImpatient(timeout, 2)
	mug := order("ann", "K", "mug", 1)
	s.exec(`
		CREATE FUNCTION slow_commit() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS $$
			BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER slow_commit AFTER INSERT ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION slow_commit()`)
	finishCommit := s.hold(`SELECT pg_advisory_xact_lock(1)`)
	startCommit := s.stall("ann")
	s.hangUpWhileWaiting(impatient, mug)

	// COMMIT starts halfway to the deadline, and is still waiting well after it.
	time.Sleep(timeout / 2)
	startCommit()
	time.Sleep(timeout/2 + 1300*time.Millisecond)
	finishCommit()
	assert.Equal(t, "201 replayed", s.settle(mug).String())
}

// The binary has no way to make it panic, so this serves the same parts with a panic added.
func TestPanicInBusinessCodeLeavesNothing(t *testing.T) {
	s := newShop(t)
	keys := web.NewKeys(s.db, idempotency.DefaultTTL, patience)
	router := web.NewRouter(web.Observe(), web.Require(auth.JWT([]byte(secret)), auth.Member))
	router.Handle("POST /v1/orders", web.Handler(func(ctx context.Context, in *web.Input) (web.Response, error) {
		req := orders.ReadRequest(in)
		keyed, _ := in.Keyed()
		return keys.Once(ctx, keyed, queue.Rows{Member: req.Member}, func(ctx context.Context, tx pgx.Tx) (web.Response, error) {
			_, err := orders.Place(ctx, tx, req)
			assert.NoError(t, err)
			panic("a bug after the last write")
		})
	}))
	buggy := httptest.NewServer(router)
	defer buggy.Close()
	mug := order("ann", "K", "mug", 1)

	for range 5 { // more than the pool has connections
		assert.NotContains(t, string((&server{t: t, url: buggy.URL}).expect(mug, "500 internal_error").body), "bug")
	}
	s.expectBooks("ann", 0, 100)
	s.expect(mug, "201")
}

func TestFailedLastWriteLeavesNothing(t *testing.T) {
	for name, trigger := range map[string]string{
		"storing the answer": `CREATE TRIGGER fail BEFORE UPDATE ON idempotency_keys`,
		"committing":         `CREATE CONSTRAINT TRIGGER fail AFTER UPDATE ON idempotency_keys INITIALLY DEFERRED`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			mug := order("ann", "K", "mug", 1)
			s.exec(`CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'staged failure'; END $$;` +
				trigger + ` FOR EACH ROW EXECUTE FUNCTION fail()`)

			failure := s.expect(mug, "500 internal_error")
			assert.NotContains(t, string(failure.body), "staged")
			assert.Equal(t, true, failure.json["retryable"])
			s.expectBooks("ann", 0, 100)
			assert.Zero(t, s.keyRows("K"))

			s.exec(`DROP FUNCTION fail CASCADE`)
			s.expect(mug, "201")
		})
	}
}

func TestOrderThatWaitsPastItsDeadlineLeavesNothing(t *testing.T) {
	s := newShop(t)
	impatient := s.start("REQUEST_TIMEOUT=300ms", s.poolOf(1))
	release := s.stall("ann")

	// One waits for the lock, and the others for the pool.
	answers := race(3, func(i int) request { return order("ann", numbered("K", i), "mug", 1) }, impatient)
	assert.Equal(t, map[string]int{"503 unavailable": 3}, tally(answers))
	release()
	assert.Equal(t, "201", s.settle(order("ann", "K-0", "mug", 1)).String())
	s.expectBooks("ann", 1, 70)
}

func TestKilledServerFreesItsKeyWhileStillWaitingOnALock(t *testing.T) {
	s := newShop(t)
	doomed := s.start()
	mug := order("ann", "K", "mug", 1)
	release := s.stall("ann")
	lost := doomed.sendAsync(mug)
	s.awaitWaiting(1)

	doomed.kill()
	s.awaitWaiting(0) // the lock timeout is minutes away: PostgreSQL noticed by itself
	release()
	assert.Equal(t, "no answer", lost().String())
	assert.Equal(t, "201", s.settle(mug).String())
	s.expectBooks("ann", 1, 70)
}

// A frozen server's connection stays open, so only PostgreSQL's timeouts can free its key.
func TestFrozenServerLosesItsKeyAndCannotCommitLater(t *testing.T) {
	for _, frozenWhile := range []string{"holding its locks", "waiting on a lock"} {
		t.Run(frozenWhile, func(t *testing.T) {
			s := newShop(t)
			frozen := s.startImpatient(2*time.Second, 2)
			mug := order("ann", "K", "mug", 1)
			release := s.hold(`SELECT FROM products FOR UPDATE`)
			pending := frozen.sendAsync(mug)
			s.awaitWaiting(1)

			frozen.freeze()
			s.expect(mug, "409 request_in_progress")
			if frozenWhile == "waiting on a lock" {
				s.awaitWaiting(0)
			}
			release()
			require.Equal(t, "201", s.settle(mug).String())

			frozen.signal(syscall.SIGCONT)
			assert.False(t, pending().final(), "the thawed server answered %s", pending())
			assert.Equal(t, "201 replayed", frozen.settle(mug).String())
			s.expectBooks("ann", 1, 70)
		})
	}
}
