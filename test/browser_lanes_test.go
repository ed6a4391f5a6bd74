//go:build browser

package test

import (
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// steps returns "lane's name: step" for each step in the open view that starts with one of the labels.
func (b *tab) steps(labels ...string) []string {
	b.t.Helper()
	all := evalIn[[]string](b, `Array.from(document.querySelectorAll('.line'), line =>
		line.parentNode.querySelector('h4').firstChild.textContent + ': ' + line.innerText)`)
	return slices.DeleteFunc(all, func(step string) bool {
		return !slices.ContainsFunc(labels, func(label string) bool { return strings.Contains(step, ": "+label) })
	})
}

func TestBrowserSharedLinkOpensThreeLanes(t *testing.T) {
	b := openPage(t)
	b.click("#compare")
	b.awaitText("#progress-text", "Ran 78 cells")
	b.click("#cell-overlap-lookup_then_save")
	link := evalIn[string](b, `location.href`)
	require.Equal(t, b.shop.url+"/#cell-overlap-lookup_then_save", link)

	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(link))
	b.awaitText("dialog[open] .why", "before any copy had saved it")
	assert.Equal(t, []string{
		"Copy 1: look up the key → no row", "Copy 2: look up the key → no row", "Copy 3: look up the key → no row",
		"Copy 1: debit", "Copy 2: debit", "Copy 3: debit",
	}, b.steps("look up", "debit"))
	assert.Contains(t, b.text(".key-rows"), "K1 of everyone: completed")

	edges := evalIn[[]float64](b, `Array.from(document.querySelectorAll('.block'), block => block.getBoundingClientRect())
		.flatMap(box => [box.left, box.right])`)
	assert.IsIncreasing(t, edges[:6], "the three lanes stand side by side")
	assert.Equal(t, edges[:6], edges[6:], "each copy stays in its lane")

	b.click("#show-sql")
	assert.Contains(t, b.steps("look up")[0], "FROM demo_keys WHERE caller = $1")

	b.awaitText("#progress-text", "Ran 78 cells")
	evalIn[chromedp.Void](b, `location.hash = '#cell-crash_after_commit-processing_first'`)
	b.awaitText("#cell-title", "409 for ever")
	assert.Equal(t, []string{"Order, then the crash: crash → nothing more is sent"}, b.steps("crash →"))
	assert.Contains(t, b.text(".key-rows"), "processing, with no response")
	assert.Contains(t, b.text(".notes"), "A lease would free")

	b.click("#close-cell")
	await(t, "the link to leave the address", func() bool { return evalIn[string](b, `location.hash`) == "" })
}

func TestBrowserShopsDesignKeepsThreeCopiesInThreeLanes(t *testing.T) {
	b := openPage(t)
	evalIn[chromedp.Void](b, `location.hash = '#cell-overlap-both'`)
	b.awaitText("dialog[open] .why", "Only one copy could claim the key")
	assert.Len(t, b.texts(".rail"), 3)
	assert.Equal(t, []string{"Response: 409 request_in_progress", "Response: 201 replayed"}, b.texts(".block.lane-1 .badge"))

	const safeguardIsShown = `document.querySelector('[data-label="forbid an early commit"]').checkVisibility()`
	assert.False(t, evalIn[bool](b, safeguardIsShown))
	b.click("#show-sql")
	assert.True(t, evalIn[bool](b, safeguardIsShown))
}

func TestBrowserTimelineOpensToTheLanesOfATimeout(t *testing.T) {
	b := openPage(t)
	b.switchOn("timeout")
	b.click("#buy-tumbler")
	b.awaitText(".step .seen", "a lock is held, and there is no row")

	b.click(".step button")
	b.awaitText("dialog[open]", "201 replayed") // the open view follows the requests
	b.awaitText(".key-rows", "completed, with the response 201")

	// The clock decides how many resends there are, and where they fall among the first send's statements.
	assert.Equal(t, []string{
		"Another connection: look for the key's lock → a lock is held",
		"Another connection: look up the key → no row",
		"Resend: look up the key → no row",
		"Resend: look up the key → found",
	}, slices.Compact(b.steps("look for", "look up the key")))
	assert.Equal(t, []string{"First send: debit", "First send: COMMIT"},
		slices.DeleteFunc(b.steps("debit", "COMMIT"), func(step string) bool { return step == "Resend: COMMIT" }))

	b.awaitSettled()
	b.click("#close-cell")
	await(t, "the focus to return to the row", func() bool { return strings.HasPrefix(b.focused(), "inside-") })
}

func TestBrowserReachesTheGuide(t *testing.T) {
	b := openPage(t)
	designs := b.text("#designs th + th")
	require.Contains(t, designs, "No guard")
	b.do(chromedp.Navigate(evalIn[string](b, `document.querySelector('nav a').href`)))
	b.awaitText(".doc h1", "Guide")
	assert.Contains(t, b.text(".doc th"), designs, "the guide names the designs as the page does, in the same order")
	assert.Positive(t, evalIn[int](b, `{ const picture = document.querySelector('img[src="sequence.svg"]'); picture.decode().then(() => picture.naturalWidth) }`))
	assert.Empty(t, b.texts(".doc a:not([href])"), "links with no target")
	assert.Contains(t, b.texts(".doc code"), "internal/order/place.go", "the map gives the path of a source file")
	for _, link := range evalIn[[]string](b, `Array.from(document.links).filter(a => a.host === location.host).map(a => a.pathname)`) {
		b.shop.expect(get("", link), "200")
	}
}
