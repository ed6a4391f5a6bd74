//go:build browser

package test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The page gives a new member pageWelcome points, and the demo's tumbler costs tumblerPrice.
const (
	pageWelcome  = 20000
	tumblerPrice = 3000
)

// The page makes API calls fail on purpose. Chromium also asks for a
// favicon by itself when it shows a response that is not one of our pages.
var mayFail = regexp.MustCompile(`/v1/|/demo/comparison$|/tickets$|/favicon\.ico$`)

// isHarmless reports whether Chromium's message is about something that the test has caused.
func isHarmless(message chromedp.ConsoleMessage) bool {
	if message.Source != "network" {
		return strings.Contains(message.String(), "Clear-Site-Data")
	}
	// Any file may be on its way when a test stops a server or a relay.
	interrupted := strings.Contains(message.String(), "net::ERR_")
	return interrupted || mayFail.MatchString(message.URL)
}

// A tab is the demo page in Chromium. Any exception, console message or breach
// of the Content-Security-Policy fails its test.
type tab struct {
	t      *testing.T
	shop   *shop
	ctx    context.Context
	member string
}

// openPage starts a demo shop and a browser with an empty profile.
func openPage(t *testing.T) *tab {
	return openBrowser(newShop(t, "DEMO=true")).showPage()
}

// openBrowser returns an empty tab.
func openBrowser(s *shop) *tab {
	options := slices.Clone(chromedp.DefaultExecAllocatorOptions[:])
	if os.Geteuid() == 0 || os.Getenv("CI") != "" {
		options = append(options, chromedp.NoSandbox) // Chromium's sandbox starts in neither case
	}
	browser, stop := chromedp.NewExecAllocator(context.Background(), options...)
	s.t.Cleanup(stop)
	return (&tab{t: s.t, shop: s, ctx: browser}).newTab()
}

// newTab opens another tab of the same browser, which shares its storage.
func (b *tab) newTab() *tab {
	ctx, closeTab := chromedp.NewContext(b.ctx)
	require.NoError(b.t, chromedp.Do(ctx), "start Chromium")
	messages, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for message, err := range messages {
			if err != nil {
				return
			}
			assert.True(b.t, isHarmless(message), "the console, about %q: %s", message.URL, message)
		}
	}()
	b.t.Cleanup(func() {
		closeTab()
		<-read
	})
	return &tab{t: b.t, shop: b.shop, ctx: ctx}
}

func (b *tab) showPage() *tab {
	b.do(chromedp.EmulateViewport(1280, 1000), chromedp.Navigate(b.shop.url))
	b.awaitText("#products", "Tumbler")
	b.member = b.text("#member")
	return b
}

// through starts a relay in front of the server, and opens path on that relay. intercept
// gets each request, and a handler that forwards it to the server. The relay itself
// serves the client's two files, and an empty page at /empty.
func (b *tab) through(path string, intercept func(w http.ResponseWriter, r *http.Request, server http.Handler)) {
	address, err := url.Parse(b.shop.url)
	require.NoError(b.t, err)
	server, mux := httputil.NewSingleHostReverseProxy(address), http.NewServeMux()
	for _, name := range []string{"/demo/page/client.js", "/demo/page/store.js"} {
		mux.Handle(name, http.FileServer(http.Dir("../internal")))
	}
	mux.HandleFunc("/empty", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><link rel="icon" href="data:,">`)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { intercept(w, r, server) })
	relay := httptest.NewServer(mux)
	b.t.Cleanup(relay.Close)
	b.do(chromedp.Navigate(relay.URL + path))
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, stop := context.WithTimeout(b.ctx, patience)
	defer stop()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

// evalIn returns the value of a script. If the value is a promise, evalIn waits for its result.
func evalIn[T any](b *tab, script string) T {
	b.t.Helper()
	ctx, stop := context.WithTimeout(b.ctx, patience)
	defer stop()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err, script)
	return value
}

// click scrolls the target to the middle of the window, and clicks it with the mouse.
func (b *tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.centre(selector)))
}

func (b *tab) centre(selector string) (x, y float64) {
	b.t.Helper()
	at := evalIn[[]float64](b, fmt.Sprintf(`{
		const target = document.querySelector(%q);
		target.scrollIntoView({block: 'center'});
		const box = target.getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2]
	}`, selector))
	return at[0], at[1]
}

// switchOn leaves exactly these switches on.
func (b *tab) switchOn(names ...string) {
	b.t.Helper()
	for _, name := range []string{"lose", "timeout", "double", "tab", "day", "bug"} {
		if evalIn[bool](b, `document.getElementById('switch-`+name+`').checked`) != slices.Contains(names, name) {
			b.click("#switch-" + name)
		}
	}
}

// stopTimers keeps the page from resending anything until it is reloaded.
func (b *tab) stopTimers() {
	evalIn[chromedp.Void](b, `window.setTimeout = () => 0`)
}

func (b *tab) texts(selector string) []string {
	b.t.Helper()
	return evalIn[[]string](b, fmt.Sprintf(`Array.from(document.querySelectorAll(%q), e => e.textContent)`, selector))
}

func (b *tab) text(selector string) string {
	b.t.Helper()
	return strings.Join(b.texts(selector), " | ")
}

func (b *tab) awaitText(selector, want string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(b.text(selector), want); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("%s never showed %q, but %q", selector, want, b.text(selector))
		}
	}
}

// settle clicks, and returns once the client has stopped and the page has read the result.
func (b *tab) settle(selector string) {
	b.t.Helper()
	b.click(selector)
	b.awaitSettled()
}

func (b *tab) awaitSettled() {
	b.t.Helper()
	b.awaitText(`#status[data-state="done"]`, "is finished")
}

// latest returns one fact of each request on the timeline's newest card.
func (b *tab) latest(selector string) []string {
	b.t.Helper()
	return b.texts(".story:first-child .step " + selector)
}

// overflowing names the elements that are too wide for their place.
func (b *tab) overflowing() []string {
	return evalIn[[]string](b, `Array.from(document.querySelectorAll('html, dialog, #timeline, #status, .card, .lines, .cell, .block'))
		.filter(e => e.scrollWidth > e.clientWidth).map(e => e.id || e.className || e.tagName)`)
}

func (b *tab) focused() string {
	return evalIn[string](b, `document.activeElement.id`)
}

// expectTumblers checks the database, and that the page agrees with it.
func (b *tab) expectTumblers(n int) {
	b.t.Helper()
	balance := pageWelcome - n*tumblerPrice
	b.shop.expectBooks(b.member, n, balance)
	require.Equal(b.t, fmt.Sprint(balance), strings.ReplaceAll(b.text("#balance"), ",", ""))
	require.Len(b.t, b.texts("#orders li"), n)
}

func (b *tab) chooseTumbler() {
	b.do(chromedp.SetValue(chromedp.ID("checkout-product"), "tumbler"))
}
