//go:build browser

package test

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
)

func TestBrowserPhoneShowsBuyNowAndTheNamesOfTheDesigns(t *testing.T) {
	s := newShop(t, "DEMO=true")
	s.exec(`UPDATE products SET active = false WHERE id IN ('mug', 'coupon')`) // A visitor sees only the demo's own products.
	b := openBrowser(s).showPage()
	b.do(chromedp.EmulateViewport(390, 844))
	assert.Less(t, evalIn[float64](b, `document.getElementById('buy-tumbler').getBoundingClientRect().bottom + scrollY`), 844.0,
		"the tumbler's button is on the first screen")

	b.click("#compare")
	b.awaitText("#progress-text", "Ran 78 cells")
	assert.Equal(t, b.texts("#designs th")[1:], evalIn[[]string](b, `Array.from(document.querySelectorAll('#rows tr:first-child td'), cell => {
		const name = getComputedStyle(cell, '::before');
		if (parseFloat(name.fontSize) < 12 || cell.scrollWidth > cell.clientWidth) return 'not legible';
		return name.content.slice(1, -1);
	})`), "each cell shows the name of its design")
	assert.Empty(t, b.overflowing())
}

// coveredControls returns the controls that the status bar overlaps, at any scroll position.
const coveredControls = `{
	const covered = new Set(), bar = document.getElementById('status');
	for (let y = 0; y < document.body.scrollHeight; y += 20) {
		scrollTo({top: y, behavior: 'instant'});
		const a = bar.getBoundingClientRect();
		for (const control of document.querySelectorAll('a, button, input, select')) {
			const b = control.getBoundingClientRect();
			const overlaps = a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
			if (overlaps && !bar.contains(control)) covered.add(control.id || control.outerHTML);
		}
	}
	Array.from(covered)
}`

func TestBrowserStatusBarIsInViewAndCoversNoControl(t *testing.T) {
	b := openPage(t)
	for _, size := range [][2]int64{{1366, 768}, {390, 844}} {
		b.do(chromedp.EmulateViewport(size[0], size[1]))
		b.switchOn("day") // The client then asks a question, which is the bar's longest text.
		b.click("#buy-tumbler")
		b.awaitText(`#status[data-state="ask"]`, "has no known result yet")
		await(t, "the bar to be in view", func() bool {
			return evalIn[bool](b, `{ const bar = document.getElementById('status').getBoundingClientRect(); bar.top >= 0 && bar.bottom <= innerHeight }`)
		})
		assert.Empty(t, evalIn[[]string](b, coveredControls), "at %v", size)
		b.settle("#resend")
		assert.Empty(t, evalIn[[]string](b, coveredControls), "at %v", size)
	}
}
