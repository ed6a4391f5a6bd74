package test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/demo/supplier"
)

func TestVoucherIsPendingAndThenDeliveredToItsMemberAlone(t *testing.T) {
	v := newVoucherShop(t, "LOG_LEVEL=debug", withMetrics)
	v.supplier.SetMishap(supplier.Down)
	placed := v.expect(buyVoucher("ann", "K"), "201")
	id := placed.text("id")
	expectFrozen := func(status string) {
		for _, r := range []request{cancel("ann", "cancel-"+status, id), cancelFor("ann", "cancel-"+status, id), ship("ann", "ship-"+status, id)} {
			assert.Equal(t, status, v.expect(r, "409 invalid_order_state").text("order_status"))
		}
	}
	assert.Subset(t, placed.json, object{"status": "pending", "ship_to": nil})
	assert.Equal(t, []string{id}, v.expect(get(operator, "/v1/admin/orders?status=pending"), "200").column("id"))
	assert.NotContains(t, v.metrics(), "oldest_pending_order_age_seconds 0\n")
	expectFrozen("pending")

	v.supplier.SetMishap(supplier.None)
	code := v.awaitSettled("ann", id).json["voucher"].(object)["code"].(string)
	require.NotEmpty(t, code)
	expectFrozen("delivered")
	assertSameAnswer(t, placed, v.expect(buyVoucher("ann", "K"), "201 replayed"))
	v.expectBooks("ann", 1, 80)

	assert.Contains(t, v.metrics(), `pointshop_supplier_calls_total{outcome="issued"} 1`)
	assert.Contains(t, v.metrics(), "oldest_pending_order_age_seconds 0\n")
	queue := v.expect(get(operator, "/v1/admin/orders"), "200")
	assert.Equal(t, []string{"delivered"}, queue.column("status"))
	assert.NotContains(t, string(queue.body)+v.metrics()+v.log.String(), code)
	for _, path := range []string{"/orders", "/orders/" + id, "/keys/K"} {
		assert.NotContains(t, string(v.expect(atDesk("ann", path), "200").body), code)
	}
	assert.NotContains(t, v.log.String(), supplierToken)
}

func TestRefusedVoucherGivesPointsAndStockBack(t *testing.T) {
	v := newVoucherShop(t)
	v.supplier.SetMishap(supplier.Refuse)
	id := v.expect(buyVoucher("ann", "K"), "201").text("id")

	assert.Equal(t, "cancelled supplier_refused", ending(v.awaitSettled("ann", id)))
	v.expectBooks("ann", 1, 100)
	assert.Equal(t, 1000, v.stock("coffee"))
}

func TestVoucherIsOrderedUnderTheSameRulesAsAParcel(t *testing.T) {
	v := newVoucherShop(t)
	v.expect(putProduct("mug", 30, 10), "201")
	v.expect(putProduct("gift", 90, 10).with("voucher_sku", "sku-gift"), "201")

	v.expectFault(buyVoucher("ann", "K").with("quantity", 2), "quantity", "1 for a voucher")
	v.expectFault(buyVoucher("ann", "K").with("product_id", "mug"), "address_id", "required")
	placed := v.expect(buyVoucher("ann", "K").with("checkout_id", "C").with("address_id", "no-such-address"), "201")
	assert.Nil(t, placed.json["ship_to"])

	v.expect(buyVoucher("ann", "K2").with("checkout_id", "C"), "409 duplicate_order")
	v.expect(buyVoucher("ann", "K3").with("product_id", "gift"), "422 insufficient_points")
	v.expectBooks("ann", 1, 80)
	v.awaitSettled("ann", placed.text("id"))
}

func TestVoucherSKUIsFixedAndNeedsASupplier(t *testing.T) {
	v := newVoucherShop(t)
	coffee := putProduct("coffee", 25, 1000)
	v.expect(putProduct("mug", 30, 10), "201")

	assert.Equal(t, "sku-coffee", v.expect(coffee, "200").text("voucher_sku"))
	v.expect(coffee.with("voucher_sku", "sku-tea"), "422 voucher_sku_fixed")
	v.expect(putProduct("mug", 30, 10).with("voucher_sku", "sku-mug"), "422 voucher_sku_fixed")

	without := v.start()
	without.expect(coffee.with("voucher_sku", "sku-coffee"), "200")
	without.expect(putProduct("tea", 20, 10).with("voucher_sku", "sku-tea"), "422 no_supplier")
	without.expect(get(operator, "/v1/products/tea"), "404 not_found")
	without.expect(buyVoucher("ann", "K"), "422 no_supplier")
	v.expectBooks("ann", 0, 100)
	assert.Zero(t, v.keyRows("K"))
}

func TestSupplierThatHangsHoldsNoConnection(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_TIMEOUT=5m")
	v.expect(putProduct("mug", 1, 10), "201")
	v.expect(grant("ann", "G", "top-up", 1000), "201")
	release := v.hang(v.supplier.ServeHTTP)

	var ids []string
	for i := range 12 { // more than both of the server's pools
		ids = append(ids, v.expect(buyVoucher("ann", numbered("K", i)), "201").text("id"))
	}
	for _, id := range ids {
		await(t, "the call", func() bool { return v.callsUnder(v.reference(id)) == 1 })
	}
	v.expect(order("ann", "parcel", "mug", 1), "201")

	release()
	for _, id := range ids {
		assert.Equal(t, "delivered", ending(v.awaitSettled("ann", id)))
	}
}

// hang keeps every call waiting until release, and then passes it to next.
func (v *voucherShop) hang(next http.HandlerFunc) (release func()) {
	released := make(chan struct{})
	v.answerWith(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-released:
			next(w, r)
		case <-v.t.Context().Done():
		}
	})
	return func() { close(released) }
}

// An unset variable in an operator's script must not turn a search into a list of every order.
func TestEmptyFilterIsRefusedButAnEmptyCursorIsTheFirstPage(t *testing.T) {
	v := newVoucherShop(t)
	id := v.expect(buyVoucher("ann", "K"), "201").text("id")
	for _, filter := range []string{"reference", "since", "until", "status"} {
		v.expectFault(get(operator, "/v1/admin/orders?"+filter+"="), filter, "empty")
		v.expectFault(get(operator, "/v1/admin/orders?"+filter), filter, "empty")
		v.expectFault(get(operator, "/v1/admin/orders?"+filter+"=%20"), filter, "must be")
	}
	assert.Equal(t, []string{id}, v.expect(get(operator, "/v1/admin/orders?cursor=&limit="), "200").column("id"))
	v.awaitSettled("ann", id)
}
