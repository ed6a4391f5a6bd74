package test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const withMetrics = "METRICS_ADDR=127.0.0.1:0"

func (srv *server) awaitMetric(line string) {
	srv.t.Helper()
	await(srv.t, line, func() bool { return strings.Contains(srv.metrics(), "\npointshop_"+line+"\n") })
}

// Everything between the hold and its release finishes while the row is locked.
func TestRequestsBehindOneLockedRowLeaveThePoolToOthers(t *testing.T) {
	const crowd, account, product = 30, `SELECT FROM point_accounts WHERE member_id = 'ann' FOR UPDATE`, `SELECT FROM products WHERE id = 'mug' FOR UPDATE`
	member := func(i int) string { return numbered("member", i) }
	for name, test := range map[string]struct {
		lock    string
		running int // of a pool of 8
		request func(i int) request
	}{
		"orders of a member":   {account, 2, func(i int) request { return order("ann", numbered("K", i), "pen", 1) }},
		"grants to a member":   {account, 2, func(i int) request { return grant("ann", numbered("K", i), numbered("R", i), 1) }},
		"orders of a product":  {product, 3, func(i int) request { return order(member(i), "K", "mug", 1) }},
		"cancels of a product": {product, 3, func(i int) request { return cancel(member(i), "K", "checkout:C") }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, withMetrics)
			s.expect(putProduct("pen", 1, 1000), "201")
			s.join("bob", 100)
			for i := range crowd {
				s.join(member(i), 100)
				s.expect(order(member(i), "first", "mug", 1).with("checkout_id", "C"), "201")
			}
			finished := s.send(test.request(0))

			release := s.hold(test.lock)
			pending := []func() answer{s.sendAsync(test.request(1))}
			s.awaitWaiting(1)
			for i := 2; i < crowd; i++ {
				pending = append(pending, s.sendAsync(test.request(i)))
			}
			s.awaitMetric(fmt.Sprint("queue_waiting_requests ", len(pending)-test.running))
			s.awaitWaiting(test.running)

			s.expect(order("bob", "K", "pen", 1), "201")
			s.expect(get("", "/readyz"), "200")
			s.expect(test.request(1), "409 request_in_progress")
			s.expect(test.request(0), finished.String()+" replayed")

			release()
			for _, answer := range pending {
				assert.Equal(t, finished.String(), answer().String())
			}
		})
	}
}

func TestOfTwoCopiesInAStuckQueueOneIsToldToResend(t *testing.T) {
	s := newShop(t)
	release := s.stall("ann")
	s.sendAsync(order("ann", "K1", "mug", 1))
	s.sendAsync(order("ann", "K2", "mug", 1))
	s.awaitWaiting(2)

	copies := make(chan string, 2)
	for range 2 {
		go func() { copies <- s.send(order("ann", "queued", "mug", 1)).String() }()
	}
	require.Equal(t, "409 request_in_progress", <-copies)
	release()
	assert.Equal(t, "201", <-copies)
}

func TestRequestThatGetsNoSlotHasWrittenNothing(t *testing.T) {
	s := newShop(t)
	impatient := s.startImpatient(4*time.Second, 8)
	release := s.stall("ann")
	answers := race(6, func(i int) request { return order("ann", numbered("K", i), "mug", 1) }, impatient)
	release()

	assert.Equal(t, map[string]int{"503 unavailable": 6}, tally(answers))
	impatient.awaitMetric(`key_outcomes_total{outcome="turned_away"} 4`)
	assert.Zero(t, s.count(`SELECT count(*) FROM idempotency_keys WHERE caller = 'member:ann'`))
	assert.Equal(t, "201", impatient.settle(order("ann", "K-5", "mug", 1)).String())
	s.expectBooks("ann", 1, 70)
}

// The first order has the only connection, and outlives the others' wait for it.
func TestWaitForThePoolEndsLongBeforeTheDeadlineAndIsCounted(t *testing.T) {
	s := newShop(t)
	small := s.start("REQUEST_TIMEOUT=15s", s.poolOf(1), withMetrics)
	release := s.stall("ann")
	first := small.sendAsync(order("ann", "K", "mug", 1))
	s.awaitWaiting(1)

	small.expect(order("bob", "K", "coupon", 1), "503 unavailable")
	small.expect(get("bob", "/v1/points"), "503 unavailable")
	release()
	assert.Equal(t, "201", first().String())
	small.awaitMetric("pool_timeouts_total 2")
}

func TestCrowdPastTheLimitIsRefusedWithoutWaiting(t *testing.T) {
	s := newShop(t)
	small := s.start(s.poolOf(1), "REQUEST_TIMEOUT=1h")
	release := s.stall("ann")
	first := small.sendAsync(order("ann", "K", "mug", 1))
	s.awaitWaiting(1)

	const crowd = 1003
	answers := make(chan string, crowd)
	for range crowd {
		go func() { answers <- small.send(get("bob", "/v1/points")).String() }()
	}
	for range 3 {
		require.Equal(t, "503 unavailable", <-answers)
	}
	release()
	for range crowd - 3 {
		require.Equal(t, "200", <-answers)
	}
	assert.Equal(t, "201", first().String())
}

func TestSoldOutIsRefusedWithoutTheProductsLock(t *testing.T) {
	s := newShop(t)
	s.expect(putProduct("rare", 30, 0), "201")

	commit := s.hold(`UPDATE products SET supply = 1 WHERE id = 'rare'`)
	s.expect(order("ann", "K1", "rare", 1), "422 out_of_stock")
	commit()
	s.expect(order("ann", "K2", "rare", 1), "201")
}

// Another buyer takes the last unit just before the order tries to. The unit comes
// back while the order is looking for the reason.
func TestStockThatComesBackMidOrderIsSold(t *testing.T) {
	s := newShop(t)
	srv, relay := s.startRelayed()
	supply := func(n int) { s.send(putProduct("rare", 30, n)) }

	// A statement's first use takes an extra round trip, so these two use each one before.
	srv.expect(order("ann", "prepare-the-order", "coupon", 1), "201")
	srv.expect(putProduct("mug", 30, 999), "200")

	supply(1)
	const takeStock = 6
	relay.watch(func(trip int) fate {
		switch trip {
		case takeStock:
			supply(0)
		case takeStock + 1:
			supply(1)
		}
		return pass
	})
	srv.expect(order("ann", "K", "rare", 1), "201")
	assert.Zero(t, s.stock("rare"))
}

func TestOneMemberHasOnlyAShareOfTheQueue(t *testing.T) {
	const share, crowd = 128, 140
	s := newShop(t, withMetrics)
	s.join("bob", 100)
	release := s.stall("ann")
	answers := make(chan string, crowd)
	for i := range crowd {
		go func() { answers <- s.send(order("ann", numbered("K", i), "mug", 9)).String() }()
	}
	for range crowd - share {
		require.Equal(t, "503 unavailable", <-answers)
	}
	s.expect(order("bob", "K", "mug", 1), "201")
	release()
	for range share {
		require.Equal(t, "422 insufficient_points", <-answers)
	}
}

func TestClientThatHangsUpInTheQueueIsNotCountedAsTurnedAway(t *testing.T) {
	s := newShop(t, withMetrics)
	release := s.stall("ann")
	defer release()
	s.sendAsync(order("ann", "K1", "mug", 1))
	s.sendAsync(order("ann", "K2", "mug", 1))
	s.awaitWaiting(2)

	ctx, hangUp := context.WithCancel(t.Context())
	go s.sendContext(ctx, order("ann", "K3", "mug", 1))
	s.awaitMetric("queue_waiting_requests 1")
	hangUp()
	s.awaitMetric(`http_requests_total{method="POST",route="/v1/orders",status="499"} 1`)
	s.awaitMetric(`key_outcomes_total{outcome="turned_away"} 0`)
}

func TestDeclaredBodyOverTheLimitIsRefusedBeforeItComes(t *testing.T) {
	s := newShop(t)
	for _, declared := range []string{"100000000\r\nExpect: 100-continue", "100000000", "70000"} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
		require.NoError(t, err)
		defer conn.Close()
		fmt.Fprint(conn, "POST /v1/orders HTTP/1.1\r\nHost: shop\r\nContent-Length: "+declared+"\r\n")
		order("ann", "K", "mug", 1).header.Write(conn)
		fmt.Fprint(conn, "\r\n")

		conn.SetDeadline(time.Now().Add(patience))
		status, _ := bufio.NewReader(conn).ReadString('\n')
		assert.Contains(t, status, " 413 ", declared)
	}
}
