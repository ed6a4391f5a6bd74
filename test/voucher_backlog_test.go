package test

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// whenBodyHas puts script in the place of requests that hold this text, such as a SKU.
func (v *voucherShop) whenBodyHas(text string, script http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		if strings.Contains(string(body), text) {
			script(w, r)
			return
		}
		v.supplier.ServeHTTP(w, r)
	}
}

func TestOneSKUWhoseCallsHangLeavesRoomForTheOthers(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_TIMEOUT=5m")
	v.expect(putProduct("slow", 20, 1000).with("voucher_sku", "sku-slow"), "201")
	release := v.hang(v.supplier.ServeHTTP)
	v.answerWith(v.whenBodyHas("sku-slow", v.script))
	v.buyMany("bob", "slow", 110) // more than a server has calls
	tried := func() int {
		return v.count(`SELECT count(*) FROM orders WHERE product_id = 'slow' AND supplier_tries > 0`)
	}
	await(t, "the calls", func() bool { return tried() >= 50 })

	assert.Equal(t, "delivered", ending(v.awaitSettled("ann", v.expect(buyVoucher("ann", "K"), "201").text("id"))))
	assert.Equal(t, 50, tried())
	release()
	await(t, "the backlog", func() bool { return v.pending() == 0 })
	v.expectBooks("bob", 110, 0)
}

// Each order fails once, and then waits for longer than its retry period behind the others.
func TestSupplierRateIsKeptAndWaitingForItDoesNotUseTheRetryPeriod(t *testing.T) {
	const orders, rate = 40, 8
	v := newVoucherShop(t, "SUPPLIER_RATE=8", "SUPPLIER_PATIENCE=4s", "SUPPLIER_TIMEOUT=10s")
	v.holdNewOrders()
	var mu sync.Mutex
	var last time.Time
	v.answerWith(v.onIssue(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		last = time.Now()
		mu.Unlock()
		if v.callsUnder(r.Header.Get("Idempotency-Key")) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		v.supplier.ServeHTTP(w, r)
	}))
	v.buyMany("bob", "coffee", orders)

	start := time.Now()
	v.hurry()
	await(t, "the backlog", func() bool { return v.pending() == 0 })
	v.expectBooks("bob", orders, 0)
	mu.Lock()
	defer mu.Unlock()
	assert.GreaterOrEqual(t, last.Sub(start), (2*orders-1)*time.Second/rate)
}

func TestLockedAccountHoldsUpOnlyItsOwnRefunds(t *testing.T) {
	v := newVoucherShop(t)
	v.holdNewOrders()
	v.expect(putProduct("gone", 20, 1000).with("voucher_sku", "sku-gone"), "201")
	v.answerWith(v.whenBodyHas("sku-gone", says(422, `{"reason": "sold out"}`)))
	v.buyMany("bob", "gone", 20)
	bobs, anns := v.buyMany("bob", "coffee", 1), append(v.buyMany("ann", "gone", 1), v.buyMany("ann", "coffee", 1)...)
	release := v.stall("bob")
	v.hurry()

	assert.Equal(t, "delivered", ending(v.awaitSettled("bob", bobs[0])), "a delivery needs no account")
	assert.Equal(t, "cancelled supplier_refused", ending(v.awaitSettled("ann", anns[0])))
	assert.Equal(t, "delivered", ending(v.awaitSettled("ann", anns[1])))
	release()
	await(t, "the refunds", func() bool { v.hurry(); return v.pending() == 0 })
	v.expectBooks("bob", 21, 400)
}

func TestBacklogOfOneProductDoesNotTakeTheWholeRate(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_RATE=3")
	v.holdNewOrders()
	v.expect(putProduct("popular", 20, 1000).with("voucher_sku", "sku-popular"), "201")
	v.buyMany("bob", "popular", 40)
	v.hurry()
	id := v.expect(buyVoucher("ann", "K"), "201").text("id")
	v.hurry()

	v.awaitSettled("ann", id)
	assert.Greater(t, v.pending(), 10, "the newest order waited for nearly the whole backlog")
	v.start(v.settings[:2]...) // This server has no rate limit, so the test ends sooner.
	await(t, "the backlog", func() bool { return v.pending() == 0 })
}

func TestOrderThatWaitsForTheRateKeepsItsPlaceInTheBacklog(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_RATE=4", "SUPPLIER_PATIENCE=20s")
	v.holdNewOrders()
	ids := v.buyMany("bob", "coffee", 40)

	// All become due, in the order of their ids. The sixth has had an attempt already.
	v.exec(`UPDATE orders SET supplier_tries = 1, asking_until = now() + interval '1 h' WHERE id = $1`, ids[5])
	v.exec(`UPDATE orders SET next_try_at = created_at`)
	v.awaitSettled("bob", ids[5])
	assert.Greater(t, v.pending(), 10, "the repeated attempt waited for nearly the whole backlog")
	v.start(v.settings[:2]...) // This server has no rate limit, so the test ends sooner.
	await(t, "the backlog", func() bool { return v.pending() == 0 })
}
