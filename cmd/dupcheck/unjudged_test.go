package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func refuses(status int, when func(o order, paid int) bool) *endpoint {
	return &endpoint{admit: func(w http.ResponseWriter, o order, paid int) bool {
		if when(o, paid) {
			w.Header().Set("Location", "/pay")
			say(w, status, "No, Bearer ann-token.")
		}
		return !when(o, paid)
	}}
}

// intercepts gives each request to respond first. The endpoint gets the request only if respond returns false.
func intercepts(respond func(w http.ResponseWriter, r *http.Request) bool) *endpoint {
	return &endpoint{wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !respond(w, r) {
				next.ServeHTTP(w, r)
			}
		})
	}}
}

func TestATargetThatCannotBeJudgedIsNeverWrongAndNeverPasses(t *testing.T) {
	type unjudged struct {
		reason   string
		endpoint *endpoint
		flags    flags
	}
	always := func(order, int) bool { return true }
	counts := func(value func(spent int) any) *endpoint { return shows(`{"n": %v}`, value) }
	ticksAfter := func(payments int, period time.Duration) *endpoint {
		var awake time.Time
		return counts(func(spent int) any {
			if spent < payments || awake.IsZero() {
				awake = time.Now()
			}
			return spent + int(time.Since(awake)/period)
		})
	}
	failsAll := func(status int) *endpoint {
		return intercepts(func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(status); return true })
	}
	var calls atomic.Int64
	keys := map[string]int{}

	cases := map[string]unjudged{
		"refusing":              {"The plain request fails, before any duplicate is sent. It got 401. Check the token", refuses(401, always), nil},
		"401 for the count too": {"It got 401. Check the token", failsAll(401), nil},
		"503 for the count too": {"It got 503. Look for the error in the server's log", failsAll(503), nil},
		"503 for purchases":     {"It got 503. Look for the error in the server's log", refuses(503, always), nil},
		"redirecting":           {"It got 307", refuses(307, always), nil},
		"sending to log in":     {"did not change the count", refuses(302, always), nil},
		"down":                  {"connection refused", &endpoint{}, flags{"--url": "127.0.0.1:3/pay"}},
		"down from halfway": {"no response", intercepts(func(http.ResponseWriter, *http.Request) bool {
			if calls.Add(1) > 40 {
				panic(http.ErrAbortHandler)
			}
			return false
		}), nil},
		"a stored 500 for every third key": {"A new key still got 500", intercepts(func(w http.ResponseWriter, r *http.Request) bool {
			key := r.Header.Get("Idempotency-Key")
			if key != "" && keys[key] == 0 {
				keys[key] = len(keys) + 1
			}
			fails := key != "" && keys[key]%3 == 0
			if fails {
				w.WriteHeader(500)
			}
			return fails
		}), nil},
		"errors with 200": {"Only you can tell", &endpoint{mismatch: func(w http.ResponseWriter) { io.WriteString(w, `{"error": 1}`) }}, nil},

		"a fixed business key":  {"A business key may be the reason", &endpoint{}, flags{"-d": `{"amount": 1, "checkout": "c1"}`}},
		"an invalid other body": {"-other-body does not change the count", &endpoint{}, flags{"-other-body": `{"amount": 98}`}},
		"a valid bad body":      {"-bad-body got 201", &endpoint{}, flags{"-bad-body": `{"amount": 3}`}},
		"a second server with other data": {"-also does not change the count", intercepts(func(_ http.ResponseWriter, r *http.Request) bool {
			return r.Host == secondServer
		}), nil},
		"the key in a pasted header": {"add -key-header Paypal-Request-Id", refuses(422, func(_ order, paid int) bool { return paid > 0 }),
			flags{"--header": "PayPal-Request-Id: pasted"}},

		"a break that changes nothing": {"-break-cmd changed nothing", &endpoint{}, flags{"-break-cmd": "true"}},
		"a break that fails halfway":   {"-break-cmd failed (exit status 1), and -mend-cmd has run", &endpoint{}, flags{"-break-cmd": "break; false"}},
		"a mend that fails":            {"the target may still be broken", &endpoint{}, flags{"-mend-cmd": "false"}},
		"a mend that changes nothing":  {"Check that -mend-cmd undoes -break-cmd", &endpoint{}, flags{"-mend-cmd": "true"}},

		"a restart that kills nothing": {"the workers finish their requests", &endpoint{}, flags{"-restart-cmd": "true"}},
		"a restart that fails":         {"exit status 1", &endpoint{}, flags{"-restart-cmd": "false"}},
		"a restart that loses all":     {"set the count back", &endpoint{}, flags{"-restart-cmd": "wipe"}},
		"a slow restart":               {"more -patience", &endpoint{startUp: time.Minute}, nil},
		"a slow restart, counted elsewhere": {"more -patience", &endpoint{startUp: time.Minute},
			flags{"-count": secondServer + "/count#/n"}},

		"no such count":       {"no number or array at #/m", &endpoint{}, flags{"-count": "/count#/m"}},
		"not a number":        {"no number or array", counts(func(int) any { return `"NaN"` }), nil},
		"a still count":       {"did not change the count", counts(func(int) any { return 7 }), nil},
		"one page of a list":  {"one page of a list", counts(func(spent int) any { return min(spent, 6) }), nil},
		"a first-order price": {"a price that changes", counts(func(spent int) any { return max(0, 2*spent-1) }), nil},
		"a rising price":      {"a price that changes", counts(func(spent int) any { return max(spent, 2*spent-6) }), nil},
		"a count past floats": {"did not change the count", counts(func(spent int) any { return 1<<62 + spent }), nil},
		"a moving count":      {"by itself", ticksAfter(0, 300*time.Millisecond), nil},
		"a racing count":      {"changes by itself", ticksAfter(0, time.Millisecond), flags{"-patience": "1s"}},
		"a count that wakes":  {"by itself", ticksAfter(6, 100*time.Millisecond), nil},
		"one stray effect":    {"only once", counts(func(spent int) any { return spent + min(spent/5, 1) }), nil},
		"a deep count": {"the limit of 100 levels",
			counts(func(int) any { return strings.Repeat("[", 9000) + strings.Repeat("]", 9000) }), nil},
	}
	for _, status := range []int{402, 409} {
		for _, limit := range []int{2, 3, 5, 9, 12, 15, 17, 30, 62, 70, 85} {
			cases[fmt.Sprintf("%d after %d payments", status, limit)] = unjudged{
				fmt.Sprint("got ", status), refuses(status, func(_ order, paid int) bool { return paid >= limit }), nil,
			}
		}
	}
	each(t, cases, func(t *testing.T, _ string, c unjudged) {
		o := dupcheck(t, c.endpoint, c.flags)
		assert.Empty(t, o.with(wrong))
		assert.Equal(t, 2, o.exitCode)
		assert.Contains(t, o.text, c.reason)
	})
}

func TestALongLeaseNamesThePatienceAndPassesWithMore(t *testing.T) {
	t.Parallel()
	leased := func() *endpoint { return &endpoint{flaw: processingFirst, lease: 30 * time.Second} }
	assert.Regexp(t, "stuck.* -patience", dupcheck(t, leased()).detail("crash"))
	assert.Zero(t, dupcheck(t, leased(), flags{"-patience": "40s"}).exitCode)
}
