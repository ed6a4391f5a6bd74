package test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/demo/supplier"
	"example.com/pointshop/internal/testdb"
	"example.com/pointshop/internal/voucher"
)

const supplierToken = "a-token-for-tests"

// A voucherShop is a shop that also sells the voucher coffee for 20 points. Its
// supplier is the demo's, behind a listener whose responses a test can script.
type voucherShop struct {
	*shop
	supplier    *supplier.Supplier
	supplierURL string
	settings    []string // These settings lead a server to the supplier.

	mu     sync.Mutex
	script http.HandlerFunc
	calls  map[string]int // by key
}

// newVoucherShop checks at the end that the supplier's books and the shop's agree.
func newVoucherShop(t *testing.T, settings ...string) *voucherShop {
	return openVoucherShop(newDatabase(t, testdb.New), settings...)
}

func openVoucherShop(s *shop, settings ...string) *voucherShop {
	v := withSupplier(s, settings...)
	v.server = v.start(v.settings...)
	v.expect(putProduct("coffee", 20, 1000).with("voucher_sku", "sku-coffee"), "201")
	v.join("ann", 100)
	return v
}

// withSupplier starts the supplier, but no server.
func withSupplier(s *shop, settings ...string) *voucherShop {
	v := &voucherShop{shop: s, calls: map[string]int{}}
	var err error
	v.supplier, err = supplier.Open(context.Background(), s.db, supplierToken)
	require.NoError(s.t, err)
	s.t.Cleanup(v.supplier.Close)

	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v.mu.Lock()
		v.calls[r.Header.Get("Idempotency-Key")]++
		script := v.script
		v.mu.Unlock()
		if script == nil {
			script = v.supplier.ServeHTTP
		}
		script(w, r)
	}))
	s.t.Cleanup(front.Close)
	s.t.Cleanup(v.expectSuppliersBooks)

	v.supplierURL = front.URL
	v.settings = append([]string{"SUPPLIER_URL=" + front.URL + "/", "SUPPLIER_TOKEN=" + supplierToken}, settings...)
	return v
}

// newWorker returns a worker in this process. It only runs when the test calls Fulfil.
func (v *voucherShop) newWorker(pool *pgxpool.Pool, timeout, retryPeriod time.Duration) *voucher.Worker {
	worker, err := voucher.NewWorker(v.t.Context(), pool, voucher.Config{
		URL: v.supplierURL, Token: supplierToken, Timeout: timeout, Patience: retryPeriod,
		Log: slog.New(slog.DiscardHandler), Observe: func(voucher.Outcome) {},
	})
	require.NoError(v.t, err)
	v.t.Cleanup(worker.Close)
	return worker
}

func buyVoucher(member, key string) request {
	return post(member, key, "/v1/orders").with("product_id", "coffee").with("quantity", 1)
}

// answerWith puts script in the supplier's place; nil puts the supplier back.
func (v *voucherShop) answerWith(script http.HandlerFunc) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.script = script
}

func (v *voucherShop) callsUnder(key string) int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.calls[key]
}

func (v *voucherShop) reference(orderID string) (reference string) {
	require.NoError(v.t, v.db.QueryRow(context.Background(), `SELECT voucher_reference FROM orders WHERE id = $1`, orderID).Scan(&reference))
	return reference
}

// hurry makes every pending order due now. If an attempt is running, a second one starts beside it.
func (v *voucherShop) hurry() {
	v.exec(`UPDATE orders SET next_try_at = now() WHERE status = 'pending' AND next_try_at > now()`)
}

// holdNewOrders keeps the worker away from new orders until hurry is called.
func (v *voucherShop) holdNewOrders() {
	v.exec(`ALTER TABLE orders ALTER next_try_at SET DEFAULT now() + interval '1 h'`)
}

// awaitSettled returns the order, once it is no longer pending.
func (s *shop) awaitSettled(member, orderID string) (order answer) {
	s.t.Helper()
	await(s.t, "order "+orderID+" to settle", func() bool {
		order = s.expect(get(member, "/v1/orders/"+orderID), "200")
		return order.text("status") != "pending"
	})
	return order
}

// ending is a settled order's status, with its reason if it has one.
func ending(order answer) string {
	return strings.TrimSpace(order.text("status") + " " + order.text("cancel_reason"))
}

func (v *voucherShop) expectSuppliersBooks() {
	assert.Zero(v.t, v.count(`
		SELECT count(*) FROM orders FULL JOIN demo_supplier.vouchers ON reference = voucher_reference
		WHERE code IS DISTINCT FROM voucher_code OR status = 'pending'`), "orders and vouchers that do not match")
}

// withoutVoid is a supplier that has no such route, as most have none.
func withoutVoid(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/vouchers" {
			http.NotFound(w, r)
			return
		}
		next(w, r)
	}
}

// onIssue puts script in the place of requests for a voucher. Voids reach the supplier.
func (v *voucherShop) onIssue(script http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/vouchers" {
			v.supplier.ServeHTTP(w, r)
			return
		}
		script(w, r)
	}
}

// issue sends a request for the voucher straight to the supplier, and returns the status.
func (v *voucherShop) issue(reference string) int {
	r := httptest.NewRequest("POST", "/vouchers", strings.NewReader(`{"reference": "`+reference+`", "sku": "sku-coffee"}`))
	r.Header.Set("Authorization", "Bearer "+supplierToken)
	r.Header.Set("Idempotency-Key", reference)
	answer := httptest.NewRecorder()
	v.supplier.ServeHTTP(answer, r)
	return answer.Code
}

// codeInBooks is what the supplier would tell a person about the reference, or "".
func (v *voucherShop) codeInBooks(reference string) (code string) {
	assert.NoError(v.t, v.db.QueryRow(context.Background(),
		`SELECT coalesce(max(code), '') FROM demo_supplier.vouchers WHERE reference = $1`, reference).Scan(&code))
	return code
}

// settleOrder is an operator's request to deliver this code. An empty code asks for a refund.
func settleOrder(member, key, orderID, code string) request {
	r := post(operator, key, "/v1/admin/members/"+member+"/orders/"+orderID+"/settle").with("note", "Confirmed by phone")
	if code == "" {
		return r.with("outcome", "not_issued")
	}
	return r.with("outcome", "issued").with("code", code)
}

// supplierView is what an operator sees of the order's supplier.
func (v *voucherShop) supplierView(member, orderID string) object {
	return v.expect(atDesk(member, "/orders/"+orderID), "200").json["supplier"].(object)
}

func (v *voucherShop) awaitAnswer(member, orderID, want string) {
	v.t.Helper()
	await(v.t, "the response "+want, func() bool { return v.supplierView(member, orderID)["last_answer"] == want })
}

// endRetryPeriods moves the end of every retry period, and of every call, into the past.
func (v *voucherShop) endRetryPeriods() {
	v.exec(`UPDATE orders SET asking_until = now() - interval '1 min', call_ends_at = now() - interval '1 min' WHERE asking_until IS NOT NULL`)
	v.hurry()
}

func (v *voucherShop) pending() int {
	return v.count(`SELECT count(*) FROM orders WHERE status = 'pending'`)
}

// buyMany gives the member the points for n vouchers, and orders them.
func (v *voucherShop) buyMany(member, product string, n int) (ids []string) {
	v.t.Helper()
	v.expect(grant(member, "for-"+member+product, product, 20*n), "201")
	for i := range n {
		ids = append(ids, v.expect(buyVoucher(member, numbered(product, i)).with("product_id", product), "201").text("id"))
	}
	return ids
}
