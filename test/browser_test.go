//go:build browser

package test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBrowserLostResponseThenReloadGivesOneOrder(t *testing.T) {
	b := openPage(t)
	b.stopTimers()
	b.click("#buy-tumbler") // the page opens with "Lose the response" on
	b.awaitText(".step .effect", "−3,000")

	b.click("#buy-eco-bag")
	b.awaitText("#status", "“Buy Eco bag” was not sent")
	require.Equal(t, []string{"502"}, b.latest(".response"))

	b.do(chromedp.Reload())
	b.awaitSettled()
	b.expectTumblers(1)
	assert.Equal(t, []string{"502", "201 replayed"}, b.latest(".response"))
	assert.Equal(t, []string{"−3,000 → 17,000", "no change"}, b.latest(".effect"))
	assert.Contains(t, b.latest(".badge")[1], "Stopped by the idempotency key")
}

func TestBrowserDoubleTapGivesOneOrder(t *testing.T) {
	b := openPage(t)
	b.switchOn("double")
	release := b.shop.stall(b.member)
	b.click("#buy-tumbler")
	await(t, "the second tap", func() bool {
		return b.shop.waiting() == 2 || strings.Contains(b.text(".response"), "request_in_progress")
	})
	release()
	b.awaitSettled()
	b.expectTumblers(1)
	assert.Contains(t, b.latest(".response"), "201 replayed")

	// In a real double click, a fast server responds to the first click before the second click happens.
	b.switchOn()
	evalIn[chromedp.Void](b, `{ const later = Date.now() + 1000; Date.now = () => later }`)
	b.settle("#buy-tumbler")
	b.settle("#buy-tumbler")
	b.expectTumblers(2)
	assert.Equal(t, []string{"201", "201 replayed"}, b.latest(".response"))
}

func TestBrowserBuggyClientGivesTwoOrders(t *testing.T) {
	b := openPage(t)
	b.switchOn("lose", "bug")
	b.settle("#buy-tumbler")
	b.expectTumblers(2)
	assert.Equal(t, []string{"502", "201"}, b.latest(".response"))
	assert.Equal(t, []string{"−3,000 → 17,000", "−3,000 → 14,000"}, b.latest(".effect"))
	assert.Contains(t, b.latest(".badge")[1], "Duplicate")
	assert.Contains(t, b.text("#status.alarm"), "charged twice. The client saw only one success.")
}

func TestBrowserSecondTabIsStoppedOnlyByABusinessKey(t *testing.T) {
	b := openPage(t)
	b.switchOn("tab")
	b.chooseTumbler()
	b.settle("#pay")
	b.expectTumblers(1)
	assert.Equal(t, []string{"201", "409 duplicate_order"}, b.latest(".response"))
	assert.Contains(t, b.latest(".badge")[1], "Stopped by the business key")

	b.settle("#buy-tumbler")
	b.expectTumblers(3)
	assert.Equal(t, []string{"201", "201"}, b.latest(".response"))
	assert.Contains(t, b.text("#status.alarm"), "charged twice. Each tab saw a success of its own.")
}

func TestBrowserRealTabsShareAnUnsettledRequest(t *testing.T) {
	first := openPage(t)
	second := first.newTab().showPage()
	require.Equal(t, first.member, second.member)
	first.stopTimers()
	first.click("#buy-tumbler")
	first.awaitText(".response", "502")

	second.switchOn()
	second.click("#buy-eco-bag")
	second.awaitText(`#status[data-state="ask"]`, "“Buy Tumbler” has no known result yet")
	second.settle("#buy-tumbler")
	second.expectTumblers(1)
	assert.Equal(t, []string{"201 replayed"}, second.latest(".response"))
}

func TestBrowserAfterADayTheMemberIsAskedAndPaysOnce(t *testing.T) {
	b := openPage(t)
	b.switchOn("day")
	b.click("#buy-tumbler")
	b.awaitText(`#status[data-state="ask"]`, "has no known result yet")
	b.do(chromedp.Reload())
	b.awaitText(`#status[data-state="ask"]`, "has no known result yet")
	b.click("#buy-tumbler")
	b.awaitText(`#status[data-state="ask"]`, "“Buy Tumbler” was not sent")
	require.Equal(t, []string{"502"}, b.latest(".response"), "nothing is resent unasked")

	b.settle("#resend")
	b.expectTumblers(1)
	assert.Equal(t, []string{"502", "422 idempotency_key_expired"}, b.latest(".response"))
	assert.Contains(t, b.latest("p")[1], "first response was 201 for /v1/orders/ord_")
	assert.Contains(t, b.text("#status"), "it succeeded the first time")

	b.click(".step button")
	b.awaitText(".key-rows", "The body has been cleared")
	assert.Equal(t, []string{
		"First send: debit", "Another connection: a day passes → the response is cleared, and the key stays", "Resend, as you asked: look up the key → found",
	}, b.steps("debit", "a day passes", "look up"))
}

func TestBrowserGatewayTimeoutGivesOneOrder(t *testing.T) {
	b := openPage(t)
	b.switchOn("timeout", "double")
	b.settle("#buy-tumbler")
	b.expectTumblers(1)
	assert.Regexp(t, `^504( \| 409 request_in_progress)+( \| 201 replayed)+$`, b.text(".response"))
	assert.Regexp(t, `^−3,000 → 17,000( \| no change)+$`, b.text(".effect"))
}

func TestBrowserShowsHTMLInANameAsText(t *testing.T) {
	const name = `<img src=x onerror="alert(1)"><b>bold</b>`
	b := openPage(t)
	b.shop.expect(putProduct("marked-up", 100, 5).with("name", name), "201")
	b.shop.expect(putProduct("comparison-x-item", 100, 5), "201")
	b.do(chromedp.Reload())
	b.awaitText("#products", name)
	b.switchOn()
	b.settle("#buy-marked-up")

	b.shop.expectBooks(b.member, 1, pageWelcome-100)
	for _, place := range []string{"#checkout-product", "#orders", "#timeline", "#status"} {
		assert.Contains(t, b.text(place), name)
	}
	assert.Empty(t, b.texts(`[onerror], #bench b`))
	assert.NotContains(t, b.text("#products"), "comparison-")
}

func TestBrowserWorksByKeyboard(t *testing.T) {
	b := openPage(t)
	press := func(id, key string) {
		t.Helper()
		for tabs := 0; b.focused() != id; tabs++ {
			require.Less(t, tabs, 40, "Tab never reached #%s", id)
			b.do(chromedp.KeyEvent(kb.Tab))
		}
		b.do(chromedp.KeyEvent(key))
	}
	press("switch-lose", " ")
	press("top-up", kb.Enter)
	b.awaitSettled()
	press("buy-tumbler", kb.Enter)
	b.awaitSettled()
	assert.Equal(t, "buy-tumbler", b.focused())

	button := evalIn[string](b, `document.querySelector('#orders button').id`)
	press(button, kb.Enter)
	b.awaitSettled()
	assert.Equal(t, "cancelled", b.text("#"+button))
	assert.Equal(t, button, b.focused(), "the focus after the list was redrawn")
	b.shop.expectBooks(b.member, 1, pageWelcome+5000)
	assert.Equal(t, []string{"+3,000", "−3,000", "+5,000", "+20,000"}, b.texts("#statement strong"))

	press("compare", kb.Enter)
	b.awaitText("#progress-text", "Ran 78 cells")
	press("cell-lost_answer-none", kb.Enter)
	assert.Equal(t, "close-cell", b.focused())
	b.do(chromedp.KeyEvent(kb.Escape))
	await(t, "the focus to return to the cell", func() bool { return b.focused() == "cell-lost_answer-none" })
}

func TestBrowserComparisonOpensACellAndFitsAPhone(t *testing.T) {
	b := openPage(t)
	b.do(chromedp.EmulateViewport(360, 740))
	b.switchOn("tab")
	b.settle("#buy-welcome-coupon")
	await(t, "the timeline to come into view", func() bool {
		return evalIn[bool](b, `document.querySelector('.story').getBoundingClientRect().top < innerHeight / 4`)
	})
	b.click("#compare")
	b.awaitText("#progress-text", "Ran 78 cells")

	assert.Len(t, b.texts(".cell"), 78)
	assert.Equal(t, []string{"✕ wrong", "✓ right", "✓ right", "✓ right", "≈ safe", "✓ right"}, b.texts(`[id^="cell-lost_checkout_answer-"] strong`))
	orders := b.shop.count(`SELECT count(*) FROM orders WHERE member_id LIKE 'comparison-%'`)
	assert.Equal(t, orders, evalIn[int](b, `Array.from(document.querySelectorAll('.cell strong + span'))
		.reduce((sum, cell) => sum + parseInt(cell.textContent), 0)`))

	b.click("#cell-lost_answer-both")
	b.awaitText("dialog[open]", "201 replayed")
	assert.Len(t, b.texts(".block"), 2)
	b.click("#show-sql")
	assert.Empty(t, b.overflowing())
}

func TestBrowserOutlastsAServerThatIsAway(t *testing.T) {
	b := openPage(t)
	b.switchOn()
	b.shop.kill()
	b.click("#compare")
	b.awaitText("#progress-text", "The server is not responding")
	b.click("#buy-tumbler")
	b.awaitText("#away:not([hidden])", "The server is not responding")

	b.shop.start("DEMO=true", "ADDR="+strings.TrimPrefix(b.shop.url, "http://"))
	b.awaitSettled()
	b.expectTumblers(1)
	assert.Empty(t, b.texts("#away:not([hidden])"))
}
