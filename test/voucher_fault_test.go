package test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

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

// Each order meets one of these in place of the supplier's first answer to it.
var unknownAnswers = []http.HandlerFunc{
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
	for call, patience := range map[string]string{"issue": "1h", "void": "10ms"} {
		t.Run(call, func(t *testing.T) {
			v := newVoucherShop(t, "SUPPLIER_TIMEOUT=2s", "SUPPLIER_PATIENCE="+patience)
			v.expect(grant("ann", "G", "top-up", 20*len(unknownAnswers)), "201")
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
				unknownAnswers[dealt.Add(1)-1](w, r)
			})

			var ids []string
			for i := range unknownAnswers {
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

func TestWaitBetweenTriesDoublesAndHeedsRetryAfter(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_PATIENCE=24h")
	v.supplier.SetMishap(supplier.Down)
	id := v.expect(buyVoucher("ann", "K"), "201").text("id")
	hurryUntil := func(pattern string) {
		await(t, pattern, func() bool { v.hurry(); return len(matches(`"next_try_in":"(`+pattern+`)`, v.log.String())) > 0 })
	}
	for _, wait := range []string{`1\.`, `2\.`, `4\.`, `[89]\.`, `1[6-9]\.`, `3\d\.`, `(?:4[89]|5\d)\.`} {
		hurryUntil(wait)
	}
	for header, wait := range map[string]string{"600": "10m0s", "1798272000": "24h0m", time.Now().Add(90 * time.Minute).UTC().Format(http.TimeFormat): "1h2"} {
		v.answerWith(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		hurryUntil(wait)
	}
	assert.LessOrEqual(t, v.count(`SELECT attempt FROM river_job`), 1, "a try uses up no attempt")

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

func TestTwoWorkersOnOneJobRefundOnce(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_TIMEOUT=5m")
	other := v.start(v.settings...)
	releaseCalls := v.hang(v.onIssue(says(422, `{"reason": "sold out", "code": 4221}`)))
	id := v.expect(buyVoucher("ann", "K"), "201").text("id")

	await(t, "the first call", func() bool { return v.callsUnder(v.reference(id)) == 1 })
	v.exec(`INSERT INTO river_job (kind, args, max_attempts) SELECT kind, args, max_attempts FROM river_job`)
	await(t, "the second call", func() bool { return v.callsUnder(v.reference(id)) == 2 })
	releaseCalls()

	await(t, "both jobs to end", func() bool { return v.count(`SELECT count(*) FROM river_job WHERE state = 'completed'`) == 2 })
	assert.Equal(t, 2, v.callsUnder(v.reference(id)))
	assert.NotZero(t, v.callsUnder("void-"+v.reference(id)), "neither refusal answered the only try")
	assert.NotContains(t, v.log.String()+other.log.String(), "one_refund_per_order", "the second worker tried to refund")
	v.expectBooks("ann", 1, 100)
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

	// Half a minute passes.
	v.exec(`UPDATE river_job SET attempted_at = attempted_at - interval '30 s'`)
	v.answerWith(nil)
	v.server = v.start(v.settings[:2]...)
	assert.Equal(t, "delivered", ending(v.awaitSettled("ann", id)))
	v.expectBooks("ann", 1, 80)
}

// The server's own worker gets no job. A second one, in this process, has its
// connection cut before or after one of its round trips.
func TestEveryCutPointOfTheWorkerSettlesOnce(t *testing.T) {
	for mishap, want := range map[supplier.Mishap]string{supplier.None: "delivered", supplier.Refuse: "cancelled supplier_refused"} {
		t.Run(want, func(t *testing.T) {
			v := newVoucherShop(t)
			v.supplier.SetMishap(mishap)
			v.holdJobs()
			direct := httptest.NewServer(v.supplier)
			defer direct.Close()

			address, relay := v.newRelay()
			pool, err := pgxpool.New(t.Context(), withParams(address, "default_query_exec_mode", "exec"))
			require.NoError(t, err)
			defer pool.Close()
			worker, err := voucher.NewWorker(t.Context(), pool, voucher.Config{
				URL: direct.URL, Token: supplierToken, Timeout: patience, Patience: time.Hour,
				Log: slog.New(slog.DiscardHandler), Observe: func(voucher.Outcome) {},
			})
			require.NoError(t, err)
			defer worker.Close()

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
				if err != nil && mishap == supplier.Refuse { // the refusal of a second try, which needs a void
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
