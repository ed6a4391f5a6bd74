package test

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/voucher"
)

// stuckOrder places an order for ann that stays pending. The supplier gives no decision, and has no void.
func (v *voucherShop) stuckOrder(key string) (id string) {
	v.answerWith(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/vouchers" {
			says(400, `{"reason": "unknown SKU"}`)(w, r)
			return
		}
		w.WriteHeader(http.StatusNotFound)
	})
	id = v.expect(buyVoucher("ann", key).with("checkout_id", key), "201").text("id")
	v.awaitAnswer("ann", id, "issue: 400 unknown SKU")
	return id
}

func TestOperatorRefundsOnlyOnceNoVoucherCanCome(t *testing.T) {
	v := newVoucherShop(t, withMetrics)
	id := v.stuckOrder("K")
	v.expect(settleOrder("ann", "asking", id, ""), "409 still_asking")
	assert.Contains(t, v.metrics(), "orders_awaiting_operator 0\n")

	v.exec(`UPDATE orders SET asking_until = now() - interval '1 min', call_ends_at = now() + interval '1 h'`)
	v.expect(settleOrder("ann", "call open", id, ""), "409 still_asking")
	v.expectBooks("ann", 1, 80)

	v.endRetryPeriods()
	v.awaitAnswer("ann", id, "issue: 400 unknown SKU; void: 404")
	assert.Contains(t, v.metrics(), "orders_awaiting_operator 1\n")
	v.expect(settleOrder("ann", "asking", id, ""), "409 still_asking replayed")

	const note = `<b>"No such order"</b>'); -- 확인함`
	settle := settleOrder("ann", "S", "checkout:K", "").with("note", note)
	settled := v.expect(settle, "200")
	assert.Equal(t, "cancelled operator", ending(settled))
	assert.Subset(t, settled.json["supplier"], object{"reference": v.reference(id), "settled_by": operator, "note": note})
	assertSameAnswer(t, settled, v.expect(settle, "200 replayed"))
	assert.Equal(t, "cancelled", v.expect(settleOrder("ann", "again", id, "CODE"), "409 invalid_order_state").text("order_status"))

	v.expectBooks("ann", 1, 100)
	assert.Equal(t, 1000, v.stock("coffee"))
	assert.Equal(t, operator, v.expect(atDesk("ann", "/points/entries"), "200").column("actor")[0])
	assert.Contains(t, v.metrics(), "orders_awaiting_operator 0\n")
	assert.Equal(t, 1, strings.Count(v.log.String(), "voucher order ended"))
	for _, path := range []string{"/v1/orders", "/v1/orders/" + id} {
		assert.NotContains(t, string(v.expect(get("ann", path), "200").body), "supplier")
	}
}

func TestOperatorRefundsAnOrderThatWasNeverAttemptedAndNoCallFollows(t *testing.T) {
	v := newVoucherShop(t)
	v.holdNewOrders()
	job := voucher.Job{Member: "ann", OrderID: v.expect(buyVoucher("ann", "K"), "201").text("id")}
	v.kill()
	v.server = v.start() // This server has no SUPPLIER_URL.

	assert.Equal(t, "cancelled operator", ending(v.expect(settleOrder("ann", "S", job.OrderID, ""), "200")))
	v.expectBooks("ann", 1, 100)

	// A worker may have taken the order just before the refund.
	require.NoError(t, v.newWorker(v.db, patience, time.Hour).Fulfil(t.Context(), job))
	assert.Zero(t, v.callsUnder(v.reference(job.OrderID)))
}

func TestOperatorCannotRefundDuringTheLastCall(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_PATIENCE=10ms", "SUPPLIER_TIMEOUT=5m")
	release := v.hang(v.supplier.ServeHTTP)
	id := v.expect(buyVoucher("ann", "K"), "201").text("id")

	await(t, "the retry period to end", func() bool { return v.count(`SELECT count(*) FROM orders WHERE asking_until < now()`) == 1 })
	v.expect(settleOrder("ann", "S", id, ""), "409 still_asking")
	release()
	assert.Equal(t, "delivered", ending(v.awaitSettled("ann", id)))
}

func TestOperatorDeliversACodeThatOnlyTheMemberSees(t *testing.T) {
	v := newVoucherShop(t, "LOG_LEVEL=debug")
	id := v.stuckOrder("K")
	require.Equal(t, 201, v.issue(v.reference(id)))
	code := v.codeInBooks(v.reference(id))

	settled := v.expect(settleOrder("ann", "S", id, " "+code+" ").with("note", "They read out "+code), "200")
	assert.Equal(t, "delivered", ending(settled))
	assert.Equal(t, object{"code": code}, v.awaitSettled("ann", id).json["voucher"])
	assert.Equal(t, "They read out [hidden]", v.supplierView("ann", id)["note"])
	assert.NotContains(t, string(settled.body)+string(v.expect(get(operator, "/v1/admin/orders"), "200").body)+v.log.String(), code)
	assert.Zero(t, v.count(`SELECT count(*) FROM idempotency_keys WHERE position($1::bytea IN body) > 0`, []byte(code)))
	v.expectBooks("ann", 1, 80)
}

func TestBadSettlementChangesNothing(t *testing.T) {
	v := newVoucherShop(t)
	id := v.stuckOrder("K")
	v.endRetryPeriods()
	issued, notIssued := settleOrder("ann", "S", id, "CODE"), settleOrder("ann", "S", id, "")

	v.expectFault(notIssued.with("outcome", "refund"), "outcome", "issued or not_issued")
	v.expectFault(issued.with("outcome", nil), "outcome", "required")
	v.expectFault(notIssued.with("code", "CODE"), "code", "left out")
	v.expectFault(issued.with("code", nil), "code", "required")
	v.expectFault(issued.with("code", " "), "code", "blank")
	v.expectFault(issued.with("code", 1234), "code", "double quotes")
	v.expectFault(issued.with("code", "a\x00"), "code", "control")
	for _, code := range []string{"AB12\u200b", "\ufeffAB12", "AB\u00ad12", "AB\u00a012", "AB12\u3164", "AB12\ufe0f"} {
		v.expectFault(issued.with("code", code), "code", "invisible")
	}
	v.expectFault(notIssued.with("note", nil), "note", "required")
	v.expectFault(notIssued.with("note", " "), "note", "blank")
	v.expectFault(notIssued.with("note", strings.Repeat("n", 201)), "note", "200")
	v.expect(settleOrder("bob", "S", id, ""), "404 not_found")
	v.expect(post("ann", "S", notIssued.path).withBody(notIssued.body), "403 forbidden")

	v.expect(putProduct("mug", 30, 10), "201")
	parcel := v.expect(order("ann", "parcel", "mug", 1), "201").text("id")
	v.expect(settleOrder("ann", "P", parcel, ""), "409 invalid_order_state")
	assert.NotContains(t, v.expect(atDesk("ann", "/orders/"+parcel), "200").json, "supplier")

	v.expectBooks("ann", 2, 50)
	v.expect(notIssued, "200")
}

func TestOperatorsAndTheWorkerSettleOnce(t *testing.T) {
	v := newVoucherShop(t)
	id := v.stuckOrder("K")
	v.answerWith(v.onIssue(says(400, ``)))
	v.endRetryPeriods()

	counts := tally(race(10, func(i int) request { return settleOrder("ann", numbered("S", i), id, "") }, v.server))
	won := map[string]int{"cancelled operator": 1, "cancelled supplier_unavailable": 0}[ending(v.awaitSettled("ann", id))]
	assert.Equal(t, []int{won, 10 - won}, []int{counts["200"], counts["409 invalid_order_state"]})
	v.expectBooks("ann", 1, 100)
}

func TestVoucherForAnOrderThatAnOperatorRefundedIsReported(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_TIMEOUT=5m")
	id := v.stuckOrder("K")
	release := v.hang(says(200, `{"state": "issued", "code": "TOO-LATE"}`))
	v.answerWith(v.onVoid(v.script))
	await(t, "the void", func() bool { v.endRetryPeriods(); return v.callsUnder("void-"+v.reference(id)) > 0 })
	v.expect(settleOrder("ann", "S", id, ""), "200")

	release()
	v.awaitLog(`"ERROR","msg":"the supplier issued a voucher for a refunded order","order_id":"` + id)
	assert.Equal(t, "cancelled operator", ending(v.awaitSettled("ann", id)))
	assert.NotContains(t, v.log.String(), "TOO-LATE")
}

func TestCodeThatDiffersFromTheOperatorsIsReported(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_TIMEOUT=5m")
	release := v.hang(says(201, `{"code": "SUPPLIERS-CODE"}`))
	ids := v.buyMany("ann", "coffee", 2)
	for i, code := range []string{"SUPPLIERS-CODE", "OPERATORS-CODE"} {
		await(t, "the call", func() bool { return v.callsUnder(v.reference(ids[i])) == 1 })
		v.expect(settleOrder("ann", numbered("S", i), ids[i], code), "200")
		v.exec(`INSERT INTO demo_supplier.vouchers (reference, code) VALUES ($1, $2)`, v.reference(ids[i]), code)
	}

	release()
	v.awaitLog(`"ERROR","msg":"the supplier's code differs from the code that was delivered","order_id":"` + ids[1])
	v.signal(syscall.SIGTERM) // The server finishes both attempts before it exits.
	await(t, "the server to stop", v.hasExited)
	assert.Equal(t, 1, strings.Count(v.log.String(), `"ERROR"`))
	assert.NotContains(t, v.log.String(), "SUPPLIERS-CODE")
}

// onVoid puts script in the place of voids. Requests for a voucher get a 400.
func (v *voucherShop) onVoid(script http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/vouchers" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		script(w, r)
	}
}
