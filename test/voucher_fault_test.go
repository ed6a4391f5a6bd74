package test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/demo/supplier"
	"example.com/pointshop/internal/voucher"
)

func says(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// saysRaw sends bytes that are not good HTTP.
func saysRaw(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(conn, text)
		conn.Close()
	}
}

// Each order meets one of these in place of the supplier's first response.
var unknownResponses = []http.HandlerFunc{
	func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	saysRaw("HTTP/1.1 200 OK\r\n{\"code\" \"WRONG\"}\r\n\r\n"), saysRaw("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{\"code\": \"WRONG\"}"),
	says(202, `{"code": "WRONG", "state": "void"}`), says(204, ``), says(302, ``), says(307, ``),
	says(400, `{"reason": "no"}`), says(401, ``), says(404, `{"reason": "not found", "state": "void"}`),
	says(409, `{"code": "request_in_progress"}`), says(429, ``), says(500, `{"reason": "no"}`), says(503, ``),
	says(200, ``), says(200, `<html>`), says(200, `{"code": ""}`), says(200, `{"code": " "}`), says(200, `{"code": null}`),
	says(200, `{"code": "a\u0000"}`), says(200, `{"code": "WRONG", "state": "void"`), says(200, `{"state": "issued"}`),
	says(200, `{"state": "issued", "code": 500}`), says(200, `{"state": "issued", "code": "WRONG", "error": "busy"}`),
	says(200, `{"state": "not_found"}`), says(422, `{"code": "idempotency_key_reused"}`), says(422, `{"reason": " "}`), says(422, `no`),
}

// The supplier has always issued the voucher by then, so a refund would give both.
func TestNoUnknownAnswerLeadsToARefund(t *testing.T) {
	for call, retryPeriod := range map[string]string{"issue": "1h", "void": "10ms"} {
		t.Run(call, func(t *testing.T) {
			v := newVoucherShop(t, "SUPPLIER_TIMEOUT=2s", "SUPPLIER_PATIENCE="+retryPeriod)
			v.expect(grant("ann", "G", "top-up", 20*len(unknownResponses)), "201")
			var dealt atomic.Int64
			v.answerWith(func(w http.ResponseWriter, r *http.Request) {
				key := r.Header.Get("Idempotency-Key")
				assert.NotEqual(t, "/elsewhere", r.URL.Path, "a redirect was followed")
				if (call == "void") != strings.HasPrefix(key, "void-") {
					w.WriteHeader(http.StatusServiceUnavailable)
					return
				}
				if v.callsUnder(key) > 1 {
					v.supplier.ServeHTTP(w, r)
					return
				}
				io.Copy(io.Discard, r.Body)
				assert.Equal(t, 201, v.issue(strings.TrimPrefix(key, "void-")))
				unknownResponses[dealt.Add(1)-1](w, r)
			})

			var ids []string
			for i := range unknownResponses {
				ids = append(ids, v.expect(buyVoucher("ann", numbered("K", i)), "201").text("id"))
			}
			for _, id := range ids {
				assert.Equal(t, "delivered", ending(v.awaitSettled("ann", id)))
			}
			v.expectBooks("ann", len(ids), 100)
			assert.NotContains(t, v.log.String(), "WRONG", "what may be a code is in the log")
		})
	}
}

func TestWaitBetweenAttemptsDoublesAndHeedsRetryAfter(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_PATIENCE=24h")
	v.supplier.SetMishap(supplier.Down)
	id := v.expect(buyVoucher("ann", "K"), "201").text("id")
	attempts := 0
	expectWait := func(pattern string) {
		if attempts++; attempts > 1 {
			v.hurry()
		}
		waits := func() []string { return matches(`"next_try_in":"([^"]+)"`, v.log.String()) }
		await(t, "the attempt", func() bool { return len(waits()) >= attempts })
		logged := waits()[attempts-1]
		assert.Regexp(t, "^"+pattern, logged)

		wait, err := time.ParseDuration(logged)
		require.NoError(t, err)
		if wait > patience { // A shorter wait might be over already.
			assert.InDelta(t, wait.Seconds(), v.count(`SELECT extract(epoch FROM next_try_at - now())::int FROM orders`), 10)
		}
	}
	for _, wait := range []string{`1\.`, `2\.`, `4\.`, `[89]\.`, `1[6-9]\.`, `3\d\.`, `(4[89]|5\d)\.`} {
		expectWait(wait)
	}
	for header, wait := range map[string]string{"600": "10m0s", "1798272000": "24h0m", time.Now().Add(90 * time.Minute).UTC().Format(http.TimeFormat): "1h2"} {
		v.answerWith(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		expectWait(wait)
	}

	v.answerWith(nil)
	v.supplier.SetMishap(supplier.None)
	await(t, "delivery", func() bool { v.hurry(); return v.pending() == 0 })
	assert.Equal(t, "delivered", ending(v.awaitSettled("ann", id)))
}

func TestPointsStayDebitedUntilTheVoidAndALateRequestFails(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_PATIENCE=1s")
	v.supplier.SetMishap(supplier.Down)
	id := v.expect(buyVoucher("ann", "K"), "201").text("id")

	await(t, "failed voids", func() bool { v.hurry(); return v.callsUnder("void-"+v.reference(id)) >= 3 })
	v.expectBooks("ann", 1, 80)

	v.supplier.SetMishap(supplier.None)
	await(t, "the void", func() bool { v.hurry(); return v.pending() == 0 })
	assert.Equal(t, "cancelled supplier_unavailable", ending(v.awaitSettled("ann", id)))
	assert.Equal(t, 422, v.issue(v.reference(id)))
	v.expectBooks("ann", 1, 100)
}

func TestVoucherWhoseAnswersWereAllLostIsStillDelivered(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_PATIENCE=3s")
	v.answerWith(v.onIssue(says(http.StatusBadGateway, ``)))
	id := v.expect(buyVoucher("ann", "K"), "201").text("id")
	require.Equal(t, 201, v.issue(v.reference(id)))

	if got := ending(v.awaitSettled("ann", id)); got != "delivered" {
		t.Fatalf("the supplier issued the voucher, yet the shop gave the points back (the order is %s)", got)
	}
}

func TestTwoAttemptsAtOnceRefundOnce(t *testing.T) {
	v := newVoucherShop(t)
	v.holdNewOrders()
	job := voucher.Job{Member: "ann", OrderID: v.expect(buyVoucher("ann", "K"), "201").text("id")}
	worker, reference := v.newWorker(v.db, patience, time.Hour), v.reference(job.OrderID)

	// Two requests for the voucher overlap, and then two voids do.
	responses := []http.HandlerFunc{says(422, `{"reason": "sold out", "code": 4221}`), says(200, `{"state": "void"}`)}
	for i, key := range []string{reference, "void-" + reference} {
		release := v.hang(responses[i])
		results := make(chan error, 2)
		for range 2 {
			go func() { results <- worker.Fulfil(t.Context(), job) }()
		}
		await(t, "both calls", func() bool { return v.callsUnder(key) == 2 })
		release()
		for range 2 {
			if err := <-results; key == reference {
				assert.ErrorContains(t, err, "only a void can end the order")
			} else {
				assert.NoError(t, err)
			}
		}
	}
	v.expectBooks("ann", 1, 100)
}

// pauseAfterCommit stops a worker after its first COMMIT, as if its server had frozen.
type pauseAfterCommit struct {
	once            sync.Once
	paused, resumed chan struct{}
}

func (*pauseAfterCommit) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (p *pauseAfterCommit) TraceQueryEnd(_ context.Context, _ *pgx.Conn, data pgx.TraceQueryEndData) {
	if data.CommandTag.String() == "COMMIT" {
		p.once.Do(func() { close(p.paused); <-p.resumed })
	}
}

func TestFrozenWorkerBuysNothingAfterAnOperatorsRefund(t *testing.T) {
	v := newVoucherShop(t)
	v.holdNewOrders()
	job := voucher.Job{Member: "ann", OrderID: v.expect(buyVoucher("ann", "K"), "201").text("id")}

	freeze := &pauseAfterCommit{paused: make(chan struct{}), resumed: make(chan struct{})}
	config := v.db.Config()
	config.ConnConfig.Tracer = freeze
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	defer pool.Close()
	worker, result := v.newWorker(pool, 500*time.Millisecond, 0), make(chan error, 1)
	go func() { result <- worker.Fulfil(t.Context(), job) }()
	<-freeze.paused

	await(t, "the call's deadline", func() bool { return v.count(`SELECT count(*) FROM orders WHERE call_ends_at < now()`) == 1 })
	v.expect(settleOrder("ann", "S", job.OrderID, ""), "200")
	close(freeze.resumed)
	assert.ErrorContains(t, <-result, "no response in time")
	assert.Zero(t, v.callsUnder(v.reference(job.OrderID)), "calls for an order that was refunded")
}

func TestServerKilledDuringTheCallLeavesOneVoucher(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_TIMEOUT=5m")
	v.answerWith(func(_ http.ResponseWriter, r *http.Request) {
		v.supplier.ServeHTTP(httptest.NewRecorder(), r)
		<-r.Context().Done()
	})
	id := v.expect(buyVoucher("ann", "K"), "201").text("id")
	await(t, "the voucher", func() bool { return v.count(`SELECT count(*) FROM demo_supplier.vouchers`) == 1 })
	v.kill()

	// The order becomes due again after SUPPLIER_TIMEOUT and 10 s. Let that time pass.
	v.exec(`UPDATE orders SET next_try_at = next_try_at - interval '5 min 10 s'`)
	v.answerWith(nil)
	v.server = v.start(v.settings[:2]...)
	assert.Equal(t, "delivered", ending(v.awaitSettled("ann", id)))
	v.expectBooks("ann", 1, 80)
}

// The server's own worker is kept away. A second worker runs in this process, and its
// connection is cut before or after one of its round trips.
func TestEveryCutPointOfTheWorkerSettlesOnce(t *testing.T) {
	for mishap, want := range map[supplier.Mishap]string{supplier.None: "delivered", supplier.Refuse: "cancelled supplier_refused"} {
		t.Run(want, func(t *testing.T) {
			v := newVoucherShop(t)
			v.supplier.SetMishap(mishap)
			v.holdNewOrders()

			address, relay := v.newRelay()
			pool, err := pgxpool.New(t.Context(), withParams(address, "default_query_exec_mode", "exec"))
			require.NoError(t, err)
			defer pool.Close()
			worker := v.newWorker(pool, patience, time.Hour)

			cuts := 0
			for reached := true; reached; cuts++ {
				member := numbered("member", cuts)
				v.join(member, 100)
				job := voucher.Job{Member: member, OrderID: v.expect(buyVoucher(member, "K"), "201").text("id")}
				trip, how := cuts/2+1, []fate{cutBefore, cutAfter}[cuts%2]
				relay.watch(func(n int) fate { return map[bool]fate{true: how, false: pass}[n == trip] })

				reached = worker.Fulfil(context.Background(), job) != nil
				relay.watch(nil)
				err := worker.Fulfil(context.Background(), job)
				if err != nil && mishap == supplier.Refuse { // The refusal of a second attempt needs a void.
					err = worker.Fulfil(context.Background(), job)
				}
				require.NoError(t, err, "round trip %d", trip)
				require.Equal(t, want, ending(v.awaitSettled(member, job.OrderID)), "round trip %d", trip)
				v.expectBooks(member, 1, map[bool]int{true: 80, false: 100}[want == "delivered"])
			}
			assert.Greater(t, cuts, 12, "at least two transactions of three round trips, each before and after")
		})
	}
}
