//go:build browser

package test

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
)

func (b *tab) setSupplier(mishap string) {
	b.t.Helper()
	b.click(`#supplier [value="` + mishap + `"]`)
	await(b.t, "the supplier's switch", func() bool { return b.shop.expect(get("ann", "/demo/supplier"), "200").text("mishap") == mishap })
}

func TestBrowserVoucherIsPendingAndThenDeliveredOrRefunded(t *testing.T) {
	b := openPage(t) // the order's own answer is lost too
	b.setSupplier("down")
	b.settle("#buy-coffee-voucher")
	b.awaitText(".calls", "unknown: service unavailable")
	assert.Equal(t, "pending", b.text("#orders .badge"))
	assert.Equal(t, "19,000", b.text("#balance"))

	b.setSupplier("lose_answer")
	b.awaitText("#orders code", "DEMO-")
	assert.Regexp(t, `the response is lost \| issued before$`, b.text(".calls strong"))
	assert.Contains(t, b.text(".step.supplier"), "has issued 1 voucher for this order")
	assert.NotContains(t, b.text("#timeline"), "DEMO-")

	b.switchOn()
	b.setSupplier("refuse")
	b.settle("#buy-coffee-voucher")
	b.awaitText(".story:first-child .supplier", "Refunded +1,000")
	assert.Equal(t, []string{"refused: sold out"}, b.latest(".calls strong"))
	assert.Equal(t, "19,000", b.text("#balance"))
	b.shop.expectBooks(b.member, 2, pageWelcome-1000)

	b.do(chromedp.Reload())
	b.awaitText("#supplier label:has(:checked)", "refuses")
}

func TestBrowserShowsAVoidInSeconds(t *testing.T) {
	b := openPage(t)
	b.switchOn()
	b.setSupplier("silent")
	b.settle("#buy-coffee-voucher")
	b.awaitText(".step.supplier", "promised never to issue")
	assert.Regexp(t, `^(unknown: no response in time \| ){2,}void: none was issued, and none will be$`, b.text(".calls strong"))
	b.shop.expectBooks(b.member, 1, pageWelcome)
}

func TestBrowserVoucherComparisonOpensFromALink(t *testing.T) {
	b := openPage(t)
	b.do(chromedp.EmulateViewport(360, 740))
	evalIn[chromedp.Void](b, `location.hash = '#cell-lost_answer-refund_on_timeout'`)
	b.awaitText("#voucher-progress-text", "Ran 16 cells")

	assert.Contains(t, b.text("#cell-title"), "wrong: 1 voucher, 0 points")
	assert.Equal(t, []string{
		"Order: insert the order",
		"Order: debit",
		"The worker's first attempt: ask the supplier for the voucher (reference R1) → unknown: the response is lost",
		"The worker's first attempt: refund",
	}, b.steps("insert the order", "debit", "ask the supplier", "refund"))
	assert.Equal(t, []string{"3", "3", "2", "0"}, b.texts("#voucher-totals td"))
	assert.Empty(t, b.overflowing())
}
