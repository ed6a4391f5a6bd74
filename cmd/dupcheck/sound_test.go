package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
)

var keyInBody = flags{"-key-header": "none", "-d": `{"amount": 1, "key": "{{key}}"}`,
	"-other-body": `{"amount": 2, "key": "{{key}}"}`, "-bad-body": `{"amount": 99, "key": "{{key}}"}`}

// replies returns an endpoint with these statuses and bodies for a success and its replay.
// In a body, ID becomes the payment's id, and NEW becomes a new value each time.
func replies(first, again int, body, replayBody string) *endpoint {
	return &endpoint{reply: func(w http.ResponseWriter, r record, replay bool) {
		status, text := first, body
		if replay {
			status, text = again, replayBody
		}
		if r.status != 201 {
			status, text = r.status, "No."
		}
		w.Header().Set("Location", fmt.Sprint("/payments/", r.id))
		say(w, status, "%s", strings.NewReplacer("ID", fmt.Sprint(r.id), "NEW", newUUID()).Replace(text))
	}}
}

func shows(format string, value func(spent int) any) *endpoint {
	return &endpoint{show: func(spent int) string { return fmt.Sprintf(format, value(spent)) }}
}

func TestASoundEndpointPassesInEveryStyle(t *testing.T) {
	const id, traced = `{"id": ID}`, `{"data": {"id": ID}, "request": {"id": "NEW"}}`
	late := replies(202, 202, `{"id": "NEW"}`, `{"id": "NEW"}`)
	late.lag = 300 * time.Millisecond
	var calls, attempts atomic.Int64

	styles := map[string]*endpoint{
		"twins wait":                             {},
		"slow":                                   {work: 900 * time.Millisecond},
		"slow to start":                          {startUp: 8 * time.Second},
		"a lease that is shorter than -patience": {flaw: processingFirst, lease: 2 * time.Second},
		"202, and a late effect":                 late,
		"202, then the result":                   replies(202, 200, `{"id": "NEW"}`, id),
		"204":                                    replies(204, 204, "", ""),
		"303":                                    replies(303, 303, "See other.", ""),
		"201, then 200":                          replies(201, 200, id, id),
		"201, then 303":                          replies(201, 303, id, ""),
		"201, then 304":                          replies(201, 304, "", ""),
		"201, then 409 with the result":          replies(201, 409, id, `{"id": ID, "replayed": true}`),
		"a replay says more":                     replies(201, 200, "", id),
		"a replay wraps the result":              replies(201, 200, id, `{"existing": {"id": ID}}`),
		"JSON with a new trace each time":        replies(200, 200, traced, traced),
		"only the request has an id":             replies(200, 200, `{"request_id": "NEW"}`, `{"request_id": "NEW"}`),
		"HTML with a new token each time":        replies(200, 200, "<p>Paid. NEW", "<p>Paid. NEW"),
		"409 for a mismatch":                     {mismatch: func(w http.ResponseWriter) { w.WriteHeader(409) }},
		"a count goes down":                      shows(`{"n": %d}`, func(spent int) any { return 50 - 30*spent }),
		"a count is a float":                     shows(`{"n": %v}`, func(spent int) any { return 0.1 * float64(spent) }),
		"a count is a string":                    shows(`{"n": "%.2f"}`, func(spent int) any { return 19.99 * float64(spent) }),
		"a count is large":                       shows(`{"n": %d}`, func(spent int) any { return int64(1)<<50 + int64(spent) }),
		"a count is a list": shows(`{"n": %s}`, func(spent int) any {
			list, _ := json.Marshal(slices.Repeat([]map[string]int{{"n": 1}}, spent))
			return strings.ReplaceAll(string(list), "[]", "null")
		}),
		"a failure is a 500": {reply: func(w http.ResponseWriter, r record, _ bool) {
			say(w, map[bool]int{true: 201, false: 500}[r.status == 201], `{"id": %d}`, r.id)
		}},
		"every third attempt meets a conflict": {admit: func(w http.ResponseWriter, _ order, _ int) bool {
			conflict := attempts.Add(1)%3 == 0
			if conflict {
				w.WriteHeader(503)
			}
			return !conflict
		}},
		"a rate limit": {wrap: func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if n := calls.Add(1); n > 2 && n%5 == 0 {
					w.WriteHeader(429)
					return
				}
				next.ServeHTTP(w, r)
			})
		}},
	}
	for _, status := range []int{409, 423, 425, 429, 500, 503} {
		styles[fmt.Sprint("twins get ", status)] = &endpoint{twinStatus: status}
	}
	each(t, styles, func(t *testing.T, _ string, e *endpoint) {
		o := dupcheck(t, e, withCheckouts, flags{"-rounds": "2"})
		assert.Empty(t, o.with(wrong)+o.with(notTested))
		assert.Zero(t, o.exitCode)
	})
}

func TestTheKeysMayBeAnywhereInTheRequest(t *testing.T) {
	each(t, map[string]struct {
		flags     flags
		notTested string
	}{
		"the key in the body":     {keyInBody, "two_tabs"},
		"the key in the URL":      {flags{"-key-header": "none", "--url": firstServer + "/pay?key={{key}}"}, "two_tabs"},
		"the checkout in the URL": {flags{"-business-key": "true", "--url": firstServer + "/pay?checkout={{unique}}"}, ""},
		"only a business key": {flags{"-key-header": "none", "-business-key": "true", "-d": withCheckouts["-d"]},
			"new_key changed_body other_user failed_save"},
		"a business key that is not declared": {flags{"-d": withCheckouts["-d"]}, "new_key two_tabs"},
	}, func(t *testing.T, _ string, c struct {
		flags     flags
		notTested string
	}) {
		o := dupcheck(t, &endpoint{}, c.flags)
		assert.Empty(t, o.with(wrong))
		assert.Equal(t, c.notTested, o.with(notTested))
		assert.Zero(t, o.exitCode)
	})
}

func TestTheWarningPredictsTheNumberOfEffects(t *testing.T) {
	t.Parallel()
	e := &endpoint{}
	o := dupcheck(t, e, withCheckouts, flags{"-restart-cmd": ""})
	assert.Contains(t, o.text, "about 88 purchases")
	assert.InDelta(t, 88, len(e.debits), 3)
}
