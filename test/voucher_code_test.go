package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Many APIs report an error with status 200, in a field that is also named code.
func TestErrorOrHugeCodeIsNeverDeliveredAsAVoucher(t *testing.T) {
	v := newVoucherShop(t)
	v.expect(grant("ann", "G", "top-up", 1000), "201")
	const short, beside = "issue: 200, with a code that looks like an error code", "issue: 200, with an error beside the code"

	for i, c := range []struct{ body, want string }{
		{`{"code": 500, "message": "busy"}`, short},
		{`{"code": 0}`, short},
		{`{"code": " 99999 "}`, short},
		{`{"code": "-1"}`, short},
		{`{"code": "RATE_LIMITED", "message": "slow down"}`, short},
		{`{"code": "E-100200", "reason": "busy"}`, "issue: 200 busy, with an error beside the code"},
		{`{"code": "E-100200", "error": "busy"}`, beside},
		{`{"code": "E-100200", "error": {"type": "busy"}}`, beside},
		{`{"code": "E-100200", "error": true}`, beside},
		{`{"code": "` + strings.Repeat("A", 4097) + `"}`, "issue: 200, with a code longer than 4096 bytes"},
	} {
		v.answerWith(says(200, c.body))
		id := v.expect(buyVoucher("ann", numbered("K", i)), "201").text("id")
		v.awaitAnswer("ann", id, c.want)
		assert.Equal(t, "pending", v.expect(get("ann", "/v1/orders/"+id), "200").text("status"), c.body)
	}

	v.answerWith(nil)
	await(t, "the real vouchers", func() bool { v.hurry(); return v.pending() == 0 })
}

func TestCodesArriveAsSuppliersWriteThem(t *testing.T) {
	v := newVoucherShop(t)
	v.expect(grant("ann", "G", "top-up", 1000), "201")
	v.expect(putProduct("tea", 20, 100).with("voucher_sku", "TEA-5000"), "201")
	// inBooks makes the supplier's books agree with a response that a script gave.
	inBooks := func(id, code string) {
		v.exec(`INSERT INTO demo_supplier.vouchers (reference, code) VALUES ($1, $2)`, v.reference(id), code)
	}
	barcode := func(size int) string { return `{"barcode": "` + strings.Repeat("A", size) + `", "code": "BAR-1"}` }

	for i, c := range []struct{ body, code string }{
		{`{"code": "ABC-1\n"}`, "ABC-1"},
		{`{"code": "Card 6011\r\nPIN 0042"}`, "Card 6011\r\nPIN 0042"},
		{`{"code": 90071992547409931234 }`, "90071992547409931234"},
		{`{"code": "004217"}`, "004217"},
		{`{"code": "ABC-2", "message": "ok", "error": null, "reason": ""}`, "ABC-2"},
		{`{"code": "ABCDEFGH", "error": false}`, "ABCDEFGH"},
		{`{"code": "` + strings.Repeat("A", 4096) + `"}`, strings.Repeat("A", 4096)},
		{barcode(70_000), "BAR-1"},
	} {
		v.answerWith(says(201, c.body))
		id := v.expect(buyVoucher("ann", numbered("good", i)), "201").text("id")
		assert.Equal(t, object{"code": c.code}, v.awaitSettled("ann", id).json["voucher"])
		assert.Equal(t, "issue: 201", v.supplierView("ann", id)["last_answer"])
		inBooks(id, c.code)
	}

	for i, c := range []struct {
		status     int
		body, want string
	}{
		{201, barcode(1 << 20), "issue: 201, with a body larger than 1 MiB"},
		{200, `{"code": 1.5e3}`, "issue: 200, with no readable code"},
		{202, `{"code": "BAR-1", "reason": "BAR-1 is not active yet"}`, "issue: 202 [hidden] is not active yet"},
		{500, `{"reason": "<i>a\u0000\n\u202eb</i>"}`, "issue: 500 <i>a b</i>"},
		{500, `{"reason": "` + strings.Repeat("긴", 5000) + `"}`, "issue: 500 " + strings.Repeat("긴", 200)},
		{409, `{"reason": "DUPLICATE: got GIFT-ABCD, x7k2p9 or 1234 5678 9012"}`, "issue: 409 DUPLICATE: got [hidden], [hidden] or [hidden]"},
		{409, `{"reason": "issued as AB12 CD34 EF56 before"}`, "issue: 409 issued as [hidden] before"},
		{409, `{"reason": "got ab12 cd34, AB12 CDEF 3456 or ABCD EFGH JKLM"}`, "issue: 409 got [hidden], [hidden] or [hidden]"},
		{503, `{"reason": "HTTP 503: ITEM SOLD OUT, wait 30 s"}`, "issue: 503 HTTP 503: ITEM SOLD OUT, wait 30 s"},
		{400, `{"reason": "unknown SKU TEA-5000"}`, "issue: 400 unknown SKU TEA-5000"},
		{409, `{"reason": "already issued as BAR-1"}`, "issue: 409 already issued as BAR-1"},
	} {
		v.answerWith(says(c.status, c.body))
		id := v.expect(buyVoucher("ann", numbered("K", i)).with("product_id", "tea"), "201").text("id")
		v.awaitAnswer("ann", id, c.want)
		assert.NotContains(t, string(v.expect(settleOrder("ann", numbered("S", i), id, "BAR-1"), "200").body), "BAR-1")
		inBooks(id, "BAR-1")
	}
	assert.NotContains(t, v.log.String(), "BAR-1")
}
