package test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var duplicateReference = says(422, `{"reason": "duplicate reference"}`)

// rejectingRepeats is a supplier that answers only the first request for a voucher with first.
func (v *voucherShop) rejectingRepeats(first http.HandlerFunc) http.HandlerFunc {
	return v.onIssue(func(w http.ResponseWriter, r *http.Request) {
		if v.callsUnder(r.Header.Get("Idempotency-Key")) > 1 {
			duplicateReference(w, r)
			return
		}
		first(w, r)
	})
}

// issueAndBreak issues the voucher, and breaks the connection before it responds.
func (v *voucherShop) issueAndBreak(_ http.ResponseWriter, r *http.Request) {
	v.supplier.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func TestRefusalAfterAnUnknownAttemptNeedsAVoid(t *testing.T) {
	v := newVoucherShop(t)
	buy := func(key string) string { return v.expect(buyVoucher("ann", key), "201").text("id") }

	v.answerWith(v.rejectingRepeats(says(504, ``)))
	never := buy("never issued")
	assert.Equal(t, "cancelled supplier_refused", ending(v.awaitSettled("ann", never)))
	assert.Equal(t, 422, v.issue(v.reference(never)), "a late request")

	// This call reuses a connection, on which net/http would resend by itself.
	v.answerWith(v.rejectingRepeats(v.issueAndBreak))
	assert.Equal(t, "delivered", ending(v.awaitSettled("ann", buy("issued"))))

	v.answerWith(withoutVoid(v.rejectingRepeats(v.issueAndBreak)))
	stuck := buy("no void")
	v.awaitAnswer("ann", stuck, "issue: 422 duplicate reference; void: 404, with a body that is not a JSON object")
	v.expectBooks("ann", 3, 60)
	v.expect(settleOrder("ann", "S", stuck, v.codeInBooks(v.reference(stuck))), "200")
}

func TestRefusalOfAnOvertakenFirstAttemptIsNotFinal(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_TIMEOUT=5m")
	overtaken := make(chan struct{})
	var calls atomic.Int64
	v.answerWith(v.onIssue(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			io.Copy(io.Discard, r.Body)
			select {
			case <-overtaken:
			case <-r.Context().Done():
			}
			duplicateReference(w, r)
			return
		}
		v.supplier.ServeHTTP(httptest.NewRecorder(), r)
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusBadGateway)
	}))
	id := v.expect(buyVoucher("ann", "K"), "201").text("id")

	await(t, "the first call", func() bool { return calls.Load() == 1 })
	v.hurry()
	v.awaitLog(`"next_try_in":"1h`)
	close(overtaken)
	assert.Equal(t, "delivered", ending(v.awaitSettled("ann", id)))
}

func TestRefusalOfTheOnlyAttemptNeedsNoVoidEvenIfTheRefundMustWait(t *testing.T) {
	v := newVoucherShop(t)
	releaseCall := v.hang(withoutVoid(says(422, `{"reason": "sold out"}`)))
	id := v.expect(buyVoucher("ann", "K"), "201").text("id")
	releaseAccount := v.stall("ann")
	releaseCall()
	v.awaitLog(`voucher still pending.*lock timeout`)
	releaseAccount()

	assert.Equal(t, "cancelled supplier_refused", ending(v.awaitSettled("ann", id)))
	assert.Equal(t, 1, v.callsUnder(v.reference(id)))
	v.awaitLog(`"voucher order ended","order_id":"` + id + `","status":"cancelled","cancel_reason":"supplier_refused"`)
}

func TestRetryPeriodCountsFromTheFirstAttempt(t *testing.T) {
	v := newVoucherShop(t)
	v.holdNewOrders()
	id := v.expect(buyVoucher("ann", "K"), "201").text("id")
	require.Nil(t, v.supplierView("ann", id)["asking_until"])

	v.exec(`UPDATE orders SET created_at = created_at - interval '1 day'`)
	v.hurry()
	assert.Equal(t, "delivered", ending(v.awaitSettled("ann", id)))
	assert.Equal(t, 1, v.count(`SELECT count(*) FROM orders WHERE asking_until > now() + interval '14 min'`))
}
