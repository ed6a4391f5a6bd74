//go:build browser

package test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
)

func TestBrowserSaysThatItIsLoading(t *testing.T) {
	b := openBrowser(newShop(t, "DEMO=true"))
	loaded := make(chan struct{})
	b.through("/", func(w http.ResponseWriter, r *http.Request, shop http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/v1/") {
			<-loaded
		}
		shop.ServeHTTP(w, r)
	})
	placeholder := func(id string) string {
		return evalIn[string](b, `getComputedStyle(document.getElementById('`+id+`'), '::before').content`)
	}
	assert.Equal(t, `"Loading…"`, placeholder("products"))
	close(loaded)
	b.awaitText("#products", "Tumbler")
	assert.Equal(t, `"No orders yet."`, placeholder("orders"))
}

func TestBrowserHintKnowsOfTheSupplier(t *testing.T) {
	b := openPage(t)
	b.switchOn()
	for _, c := range [][2]string{{"down", "stays pending"}, {"refuse", "points come back"}, {"late", "late"}, {"lose_answer", "loses"}, {"none", "Nothing will go wrong"}} {
		b.setSupplier(c[0])
		b.awaitText("#hint", c[1])
	}
}

func TestBrowserComparisonThatStopsSaysToRunItAgain(t *testing.T) {
	b := openBrowser(newShop(t, "DEMO=true"))
	var runs atomic.Int32
	b.through("/", func(w http.ResponseWriter, r *http.Request, shop http.Handler) {
		if r.URL.Path == "/demo/comparison" && runs.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			fmt.Fprint(w, "<html>A proxy's page</html>")
			return
		}
		shop.ServeHTTP(w, r)
	})
	b.awaitText("#products", "Tumbler")
	b.click("#compare")
	b.awaitText("#progress-text", "The server responded with 503. Run it again.")

	// This time the shop itself sends a 503, after some rows have arrived.
	b.shop.exec(`
		CREATE FUNCTION go_away() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE USING ERRCODE = 'admin_shutdown'; END $$;
		CREATE TRIGGER go_away BEFORE INSERT ON orders FOR EACH ROW WHEN (NEW.checkout_id IS NOT NULL) EXECUTE FUNCTION go_away()`)
	b.click("#compare")
	b.awaitText("#progress-text", "The run ended with 503. Run it again.")
	detail := b.shop.expect(newRequest("", "POST", "/demo/comparison"), "503 unavailable").text("detail")
	assert.Regexp(t, `responded with 503\. Run it again\.$`, detail)
}

func TestBrowserComparisonShowsTheGuidesRowsFirst(t *testing.T) {
	b := openPage(t)
	shown := func() []string {
		return evalIn[[]string](b, `Array.from(document.querySelectorAll('#rows [id$="-both"]')).filter(c => c.checkVisibility()).map(c => c.id.split('-')[1])`)
	}
	b.click("#compare")
	b.awaitText("#progress-text", "Ran 78 cells")
	assert.Equal(t, strings.Fields("lost_answer overlap crash_before_commit crash_after_commit second_tab key_per_attempt"), shown())
	assert.Equal(t, strings.Fields("5 4 4 2 4 1"), b.texts("#totals td"))
	assert.Contains(t, b.text("#comparison"), "ignores the body and the caller")

	b.click("#more")
	assert.Len(t, shown(), 13)
	assert.Equal(t, "cell-second_purchase-none", b.focused())
	assert.NotRegexp(t, `(?i)mishap|\bmend|stand-in`, evalIn[string](b, `document.body.innerText`))

	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(b.shop.url+"/#cell-shared_key-lookup_then_save"))
	b.awaitText("#progress-text", "Ran 78 cells")
	assert.Len(t, shown(), 13, "a link to a later row shows them all")
}

func TestBrowserFormOnAnotherSiteCannotRunTheComparison(t *testing.T) {
	b := openBrowser(newShop(t, "DEMO=true"))
	b.through("/empty", nil) // another port is another origin
	evalIn[chromedp.Void](b, `void setTimeout(() => document.body.appendChild(
		Object.assign(document.createElement('form'), {method: 'post', action: '`+b.shop.url+`/demo/comparison'})).submit())`)
	assert.Equal(t, "403", b.shop.awaitLog(`"route":"/demo/comparison","status":(\d+)`)[1])
	assert.Zero(t, b.shop.count(`SELECT count(*) FROM orders`))
}
