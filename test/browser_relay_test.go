//go:build browser

package test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withClient runs a script that has client.js with its real fetch and store. Only its waits are short.
func withClient[T any](b *tab, script string) T {
	b.t.Helper()
	return evalIn[T](b, `(async () => {
		const {createClient, sleep} = await import('/demo/page/client.js');
		const store = (await import('/demo/page/store.js')).openStore('test');
		const clientOf = (member, options) => createClient({
			member, store, wait: () => sleep(5), session: async () => ({member, authorization: 'Bearer demo-member-' + member}), ...options,
		});
		const mug = {url: '/v1/orders', body: '{"product_id": "mug", "quantity": 1, "address_id": "home"}'};
		`+script+`})()`)
}

func TestBrowserClientSettlesEveryOrderBehindABadRelay(t *testing.T) {
	s := newShop(t, "DEMO=true")
	s.join("bob", 10000)

	var mu sync.Mutex
	random, happened := rand.New(rand.NewPCG(1, 2)), map[int]bool{}
	b := openBrowser(s)
	b.through("/empty", func(w http.ResponseWriter, r *http.Request, shop http.Handler) {
		mu.Lock()
		fault, arrives := random.IntN(8), random.IntN(2) == 0
		happened[fault] = true
		mu.Unlock()

		body, _ := io.ReadAll(r.Body)
		forward := func(w http.ResponseWriter) {
			copied := r.Clone(r.Context())
			copied.Body = io.NopCloser(bytes.NewReader(body))
			shop.ServeHTTP(w, copied)
		}
		if fault <= 4 && arrives { // The shop runs the request, but its response is thrown away.
			forward(httptest.NewRecorder())
		}
		switch fault {
		case 0:
			panic(http.ErrAbortHandler)
		case 1:
			fmt.Fprint(w, "<html><h1>Sign in to the Wi-Fi</h1></html>")
		case 2:
			w.WriteHeader(http.StatusRequestTimeout)
		case 3:
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusTooManyRequests)
			fmt.Fprint(w, `{"message": "Slow down"}`)
		case 4:
			http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
		case 5: // Two copies arrive at once.
			var twin sync.WaitGroup
			twin.Go(func() { forward(httptest.NewRecorder()) })
			forward(w)
			twin.Wait()
		default:
			forward(w)
		}
	})

	told := map[string]bool{}
	for range 100 {
		// The clock moves one second between orders, so that no order counts as a double tap.
		told[withClient[string](b, fmt.Sprintf(`
			const {succeeded, answer} = await clientOf('bob', {now: () => %d}).confirm(mug);
			return succeeded && answer.body.id || 'not settled'`, 1000*len(told)))] = true
	}
	for id := range told {
		s.expect(get("bob", "/v1/orders/"+id), "200")
	}
	assert.Len(t, told, 100)
	assert.Len(t, happened, 8, "the kinds of fault that happened")
	s.expectBooks("bob", 100, 7000)
}

func TestBrowserClientResendsAfterASuccessThatAProxyMadeUp(t *testing.T) {
	s := newShop(t, "DEMO=true")
	s.join("bob", 1000)
	fakes := []struct {
		status            int
		contentType, body string
	}{
		{204, "", ""}, {202, "text/plain", "Accepted"}, {200, "application/json", ""},
		{202, "application/json", `{"queued": true}`}, {201, "text/plain", "Created"},
		{200, "application/json", "{}"}, {200, "application/json", "null"}, {200, "application/json", `"OK"`},
	}
	var sent atomic.Int32
	b := openBrowser(s)
	b.through("/empty", func(w http.ResponseWriter, r *http.Request, shop http.Handler) {
		n := sent.Add(1) - 1
		if n%2 == 1 { // Only the resend reaches the shop.
			shop.ServeHTTP(w, r)
			return
		}
		fake := fakes[n/2]
		w.Header().Set("Content-Type", fake.contentType)
		w.WriteHeader(fake.status)
		fmt.Fprint(w, fake.body)
	})
	for i, fake := range fakes {
		id := withClient[string](b, fmt.Sprintf(`
			const {succeeded, answer} = await clientOf('bob', {now: () => %d}).confirm(mug);
			return succeeded && answer.body && answer.body.id || 'no order'`, 1000*i))
		require.Regexp(t, `^ord_`, id, "after %v", fake)
	}
	s.expectBooks("bob", len(fakes), 1000-30*len(fakes))
}

func TestBrowserClientFitsTheHelpDesk(t *testing.T) {
	s := startHelpDesk(t)
	var sent atomic.Int32
	b := openBrowser(s)
	b.through("/empty", func(w http.ResponseWriter, r *http.Request, desk http.Handler) {
		if sent.Add(1) == 4 {
			desk.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		desk.ServeHTTP(w, r)
	})
	open := func(form string) string {
		return withClient[string](b, `
			const client = clientOf('demo', {session: async () => ({member: 'demo', authorization: 'Basic ' + btoa('demo:')})});
			const {state, answer} = await client.confirm({url: '/tickets', type: 'application/x-www-form-urlencoded', body: '`+form+`'});
			return [state, answer.status, answer.body.trim()].join(' ')`)
	}
	assert.Equal(t, "settled 201 opened ticket 1", open("subject=No+paper"))
	assert.Equal(t, "settled 400 subject is required", open("subject="))
	assert.Equal(t, "settled 201 opened ticket 2", open("subject=No+ink"), "after a lost response")
	assert.EqualValues(t, 5, sent.Load(), "a success in plain text is trusted only as a replay")
	assert.Equal(t, 2, s.count(`SELECT count(*) FROM tickets`))
}

func TestBrowserClientOutlastsClearedStorage(t *testing.T) {
	s := newShop(t, "DEMO=true")
	b := openBrowser(s)
	var sent atomic.Int32
	b.through("/empty", func(w http.ResponseWriter, r *http.Request, shop http.Handler) {
		w.Header().Set("Clear-Site-Data", `"storage"`) // The browser clears its storage before the script gets the response.
		if sent.Add(1) == 1 {
			r.Header.Set("Demo-Mishap", "lose-response")
		}
		shop.ServeHTTP(w, r)
	})
	assert.Equal(t, "true true", withClient[string](b, `
		let clock = 0;
		const client = clientOf('ann', {now: () => clock}), first = await client.confirm(mug);
		clock += 1000;
		return first.succeeded + ' ' + (await client.confirm(mug)).succeeded`))
	s.expectBooks("ann", 2, 40)
}

func TestBrowserClientNeverSendsARequestAsAnotherMember(t *testing.T) {
	s := newShop(t, "DEMO=true")
	s.join("bob", 100)
	b := openBrowser(s)
	var sent atomic.Int32
	b.through("/empty", func(w http.ResponseWriter, r *http.Request, shop http.Handler) {
		if sent.Add(1) == 1 {
			r.Header.Set("Demo-Mishap", "lose-response")
		}
		shop.ServeHTTP(w, r)
	})
	assert.Equal(t, "unsettled settled", withClient[string](b, `
		let member = 'ann';
		const client = clientOf('ann', {
			session: async () => ({member, authorization: 'Bearer demo-member-' + member}), wait: async () => { member = 'bob' },
		});
		const first = await client.confirm(mug);
		member = 'ann';
		return first.state + ' ' + (await client.resume()).state`))
	s.expectBooks("ann", 1, 70)
	s.expectBooks("bob", 0, 100)
}
