package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type report struct {
	Checks   []result `json:"checks"`
	exitCode int
	text     string // all that was printed
}

func (r report) with(verdict string) (names []string) {
	for _, check := range r.Checks {
		if check.Verdict == verdict {
			names = append(names, check.Name)
		}
	}
	return names
}

// dupcheck runs every check but crash, unless args replace a default.
func dupcheck(t *testing.T, url string, args ...string) (r report) {
	defaults := []string{url + "/pay", "-json", "-rounds", "6", "-patience", "5s", "-H", "Authorization: Bearer ann-token",
		"-other-user", "Authorization: Bearer ben-token"}
	if !slices.Contains(args, "-other-body") {
		defaults = append(defaults, "-other-body", `{"amount": 2}`)
	}
	if !slices.Contains(args, "-d") {
		defaults = append(defaults, "-d", `{"amount": 1}`)
	}
	if !slices.Contains(args, "-count-cmd") {
		defaults = append(defaults, "-count", "/count#/n")
	}
	var stdout, stderr bytes.Buffer
	r.exitCode = run(append(defaults, args...), &stdout, &stderr)
	r.text = stderr.String() + stdout.String()
	t.Log(r.text)
	require.NoError(t, json.Unmarshal(stdout.Bytes(), &r))
	assert.Len(t, r.Checks, 7)
	assert.NotContains(t, r.text, "-token")
	return r
}

func together[T any](t *testing.T, cases map[string]T, test func(t *testing.T, name string, c T)) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name, c)
		})
	}
}

func TestEachFlawGetsItsOwnWrongVerdictsAndNoOthers(t *testing.T) {
	replayWith := func(status int, body string) *endpoint {
		return &endpoint{reply: func(w http.ResponseWriter, id int, replay bool) {
			if replay {
				say(w, status, "%s", body)
			} else {
				say(w, 201, `{"id": %d}`, id)
			}
		}}
	}
	const slow = 200 * time.Millisecond // a window that a busy machine cannot miss

	together(t, map[string]struct {
		*endpoint
		wrong string
	}{
		noKey:                      {&endpoint{flaw: noKey}, "resend at_once hang_up changed_body"},
		lookUpThenSave:             {&endpoint{flaw: lookUpThenSave, work: slow}, "at_once"},
		hiddenRace:                 {&endpoint{flaw: hiddenRace, work: slow}, "at_once"},
		forgetsOnHangUp:            {&endpoint{flaw: forgetsOnHangUp, work: 2 * slow}, "hang_up"},
		sharedKeys:                 {&endpoint{flaw: sharedKeys}, "other_user"},
		noFingerprint:              {&endpoint{flaw: noFingerprint}, "changed_body"},
		bodyInKey:                  {&endpoint{flaw: bodyInKey}, "changed_body"},
		"a resend gets 409":        {replayWith(409, "duplicate"), "resend"},
		"a resend gets 422":        {replayWith(422, "duplicate"), "resend"},
		"a resend gets another id": {replayWith(201, `{"id": 0}`), "resend"},
		"a race with late effects": {&endpoint{flaw: hiddenRace, work: slow, lag: 300 * time.Millisecond}, "at_once"},
		"no fingerprint, and 200": {&endpoint{flaw: noFingerprint, reply: func(w http.ResponseWriter, id int, replay bool) {
			say(w, 200, `{"order": %d, "replayed": %t}`, id, replay)
		}}, "changed_body"},
	}, func(t *testing.T, _ string, c struct {
		*endpoint
		wrong string
	}) {
		r := dupcheck(t, c.serve(t))
		assert.Equal(t, strings.Fields(c.wrong), r.with(wrong))
		assert.Equal(t, []string{"crash"}, r.with(notTested))
		assert.Equal(t, 1, r.exitCode)
		assert.Contains(t, r.text, "docs/guide.md")
	})
}

func TestTakingTheBodyForTheKeyIsWrong(t *testing.T) {
	t.Parallel()
	r := dupcheck(t, (&endpoint{flaw: bodyIsKey}).serve(t))
	assert.Equal(t, []string{"new_key"}, r.with(wrong))
	assert.Equal(t, 1, r.exitCode)
}

func TestARealKillFindsWhatOnlyACrashShows(t *testing.T) {
	together(t, map[string]string{"correct": "", processingFirst: "stuck", keysInMemory: "effects"}, func(t *testing.T, flaw, detail string) {
		url, kill, _ := spawn(t, flaw)
		r := dupcheck(t, url, "-restart-cmd", "sleep 0.2; "+kill, "-rounds", "2")
		assert.Empty(t, r.with(notTested))
		if detail == "" {
			assert.Empty(t, r.with(wrong))
			assert.Zero(t, r.exitCode)
		} else {
			assert.Equal(t, []string{"crash"}, r.with(wrong))
			assert.Contains(t, r.Checks[6].Detail, detail)
		}
	})
}

func TestARestartThatProvesNothingIsNotAVerdict(t *testing.T) {
	together(t, map[string]func(t *testing.T) (url, restart string){
		"restart cut a request": func(t *testing.T) (string, string) { return (&endpoint{work: time.Millisecond}).serve(t), "true" },
		"exit status 3":         func(t *testing.T) (string, string) { return (&endpoint{}).serve(t), "exit 3" },
		"set the count back": func(t *testing.T) (string, string) {
			url, kill, journal := spawn(t, "")
			return url, fmt.Sprintf("rm '%s'; %s", journal, kill)
		},
	}, func(t *testing.T, reason string, start func(*testing.T) (string, string)) {
		url, restart := start(t)
		r := dupcheck(t, url, "-restart-cmd", restart, "-rounds", "1")
		assert.Equal(t, []string{"crash"}, r.with(notTested))
		assert.Contains(t, r.Checks[6].Detail, reason)
		assert.Equal(t, 2, r.exitCode)
	})
}

func TestACorrectEndpointPassesInEveryStyle(t *testing.T) {
	replies := func(first, again int, body func(id int, replay bool) string) func(http.ResponseWriter, int, bool) {
		return func(w http.ResponseWriter, id int, replay bool) {
			w.Header().Set("Location", fmt.Sprint("/payments/", id))
			say(w, map[bool]int{false: first, true: again}[replay], "%s", body(id, replay))
		}
	}
	empty := func(int, bool) string { return "" }
	shows := func(format string, value func(paid int) any) *endpoint {
		return &endpoint{show: func(paid int) string { return fmt.Sprintf(format, value(paid)) }}
	}
	var calls atomic.Int64

	styles := map[string]*endpoint{
		"twins wait":                    {},
		"slow":                          {work: 300 * time.Millisecond},
		"204":                           {reply: replies(204, 204, empty)},
		"303":                           {reply: replies(303, 303, empty)},
		"201, then 200":                 {reply: replies(201, 200, func(id int, _ bool) string { return fmt.Sprintf(`{"id": %d}`, id) })},
		"201, then 304":                 {reply: replies(201, 304, empty)},
		"201, then 409 with the result": {reply: replies(201, 409, func(id int, _ bool) string { return fmt.Sprintf(`{"id": %d}`, id) })},
		"202, and a late effect": {lag: 300 * time.Millisecond,
			reply: replies(202, 202, func(int, bool) string { return fmt.Sprintf(`{"id": %q}`, newUUID()) })},
		"volatile JSON": {reply: replies(200, 200, func(id int, replay bool) string {
			return fmt.Sprintf(`{"data": {"id": %d}, "replayed": %t, "request": {"id": %q}}`, id, replay, newUUID())
		})},
		"volatile HTML":       {reply: replies(200, 200, func(int, bool) string { return "<p>Paid. " + newUUID() })},
		"409 for a mismatch":  {mismatch: func(w http.ResponseWriter) { w.WriteHeader(409) }},
		"a count goes down":   shows(`{"n": %d}`, func(paid int) any { return 50 - 30*paid }),
		"a count is a float":  shows(`{"n": %v}`, func(paid int) any { return 0.1 * float64(paid) }),
		"a count is a string": shows(`{"n": "%.2f"}`, func(paid int) any { return 19.99 * float64(paid) }),
		"a count is large":    shows(`{"n": %d}`, func(paid int) any { return int64(1)<<50 + int64(paid) }),
		"a count is a list": shows(`{"n": %s}`, func(paid int) any {
			list, _ := json.Marshal(slices.Repeat([]map[string][]int{{"n": {1}}}, paid))
			return strings.ReplaceAll(string(list), "[]", "null")
		}),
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
	together(t, styles, func(t *testing.T, _ string, e *endpoint) {
		r := dupcheck(t, e.serve(t), "-rounds", "3", "-patience", "10s")
		assert.Len(t, r.with(right), 6)
		assert.Zero(t, r.exitCode)

		e.mu.Lock()
		defer e.mu.Unlock()
		assert.Contains(t, r.text, "about 14 effects")
		assert.InDelta(t, 14, len(e.paid["Bearer ann-token"])+len(e.paid["Bearer ben-token"]), 2)
	})
}

func TestAFormOverTLSWithACountCommandPasses(t *testing.T) {
	t.Parallel()
	journal, err := os.Create(t.TempDir() + "/journal")
	require.NoError(t, err)
	defer journal.Close()
	server := httptest.NewTLSServer((&endpoint{journal: journal, admit: func(_ http.ResponseWriter, body string, _ int) bool {
		return assert.Regexp(t, `^amount=\d$`, body)
	}}).handler())
	defer server.Close()

	r := dupcheck(t, server.URL, "-k", "-d", "amount=1", "-other-body", "amount=2", "-count-cmd", "wc -l < '"+journal.Name()+"'")
	assert.Len(t, r.with(right), 6)
}

func TestABusinessKeyIsNotWrong(t *testing.T) {
	together(t, map[string]int{"refused": 409, "shown": 200}, func(t *testing.T, _ string, status int) {
		seen := map[string]bool{}
		url := (&endpoint{admit: func(w http.ResponseWriter, body string, _ int) bool {
			if seen[body] {
				say(w, status, `{"id": 1}`)
				return false
			}
			seen[body] = true
			return true
		}}).serve(t)

		fixed := dupcheck(t, url, "-d", `{"checkout": "c1"}`)
		assert.Len(t, fixed.with(notTested), 7)
		assert.Contains(t, fixed.Checks[0].Detail, "A business key may be the reason")
		assert.Equal(t, 2, fixed.exitCode)

		fresh := dupcheck(t, url, "-d", `{"checkout": "{{unique}}"}`)
		assert.Equal(t, []string{"new_key", "crash"}, fresh.with(notTested))
		assert.Contains(t, fresh.Checks[0].Detail, "A business key may be the reason")
		assert.Zero(t, fresh.exitCode)
	})
}

func TestATargetThatCannotBeJudgedIsNeverWrongAndNeverPasses(t *testing.T) {
	type unjudged struct {
		*endpoint
		reason string
	}
	refuses := func(status int, when func(body string, paid int) bool) *endpoint {
		return &endpoint{admit: func(w http.ResponseWriter, body string, paid int) bool {
			if when(body, paid) {
				w.Header().Set("Location", "/pay")
				say(w, status, "No, Bearer ann-token.")
			}
			return !when(body, paid)
		}}
	}
	always := func(string, int) bool { return true }
	shows := func(value func(paid int) int) *endpoint {
		return &endpoint{show: func(paid int) string { return fmt.Sprintf(`{"n": %d}`, value(paid)) }}
	}
	ticksAfter := func(payments int, period time.Duration) *endpoint {
		awake := time.Now()
		return shows(func(paid int) int {
			if paid < payments {
				awake = time.Now()
			}
			return paid + int(time.Since(awake)/period)
		})
	}

	cases := map[string]unjudged{
		"refusing":          {refuses(401, always), "The first request got 401"},
		"redirecting":       {refuses(307, always), "The first request got 307"},
		"sending to log in": {refuses(302, always), "did not move the count"},
		"an invalid other body": {refuses(400, func(body string, _ int) bool { return strings.Contains(body, "2") }),
			"-other-body does not move the count"},
		"errors with 200": {&endpoint{mismatch: func(w http.ResponseWriter) { io.WriteString(w, `{"error": "reused"}`) }}, "Only you can tell"},
		"no fingerprint, 200 and a trace id": {&endpoint{flaw: noFingerprint, reply: func(w http.ResponseWriter, id int, _ bool) {
			say(w, 200, `{"order": %d, "trace": %q}`, id, newUUID())
		}}, "Only you can tell"},
		"no such count":       {&endpoint{show: func(int) string { return `{"m": 1}` }}, "no number or array at #/n"},
		"a still count":       {shows(func(int) int { return 7 }), "did not move the count"},
		"one page of a list":  {shows(func(paid int) int { return min(paid, 6) }), "one page of a list"},
		"a first-order price": {shows(func(paid int) int { return max(0, 2*paid-1) }), "a price that changes"},
		"a rising price":      {shows(func(paid int) int { return max(paid, 2*paid-6) }), "a price that changes"},
		"a count past floats": {shows(func(paid int) int { return 1<<62 + paid }), "did not move the count"},
		"a moving count":      {ticksAfter(0, 300*time.Millisecond), "move"},
		"a racing count":      {ticksAfter(0, time.Millisecond), "moves by itself"},
		"a count that wakes":  {ticksAfter(6, 100*time.Millisecond), "move"},
		"one stray effect":    {&endpoint{flaw: doublesOnlyTenth}, "only once"},
	}
	for _, status := range []int{402, 409} {
		for _, limit := range []int{2, 3, 5, 11, 14, 15} {
			cases[fmt.Sprintf("%d after %d payments", status, limit)] = unjudged{
				refuses(status, func(_ string, paid int) bool { return paid >= limit }), fmt.Sprint("got ", status),
			}
		}
	}
	together(t, cases, func(t *testing.T, _ string, c unjudged) {
		r := dupcheck(t, c.serve(t))
		assert.Empty(t, r.with(wrong))
		assert.Equal(t, 2, r.exitCode)
		assert.Contains(t, r.text, c.reason)
	})
}

func TestATargetThatIsDownCannotBeJudged(t *testing.T) {
	together(t, map[string]int64{"from the start": 0, "from halfway": 40}, func(t *testing.T, _ string, limit int64) {
		var calls atomic.Int64
		r := dupcheck(t, (&endpoint{wrap: func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if calls.Add(1) > limit {
					panic(http.ErrAbortHandler)
				}
				next.ServeHTTP(w, r)
			})
		}}).serve(t))
		assert.Empty(t, r.with(wrong))
		assert.Equal(t, 2, r.exitCode)
		assert.Contains(t, r.text, "no answer")
	})
}

func TestTheTableLinesUpAndNamesMissingFlags(t *testing.T) {
	t.Parallel()
	var stdout bytes.Buffer
	url := (&endpoint{flaw: noKey}).serve(t)
	assert.Equal(t, 1, run([]string{url + "/pay", "-H", "Authorization: ann", "-count", "/count#/n"}, &stdout, io.Discard))

	lines := strings.Split(stdout.String(), "\n")
	for _, row := range lines[:9] {
		assert.Len(t, row, len(lines[0]))
	}
	assert.Regexp(t, `\| resend +\| wrong +\| A resend with the same Idempotency-Key made another effect`, stdout.String())
	assert.Regexp(t, `\| changed_body \| not_tested \| Needs -other-body`, stdout.String())
	assert.Regexp(t, `\| other_user +\| not_tested \| Needs -other-user`, stdout.String())
}

func TestEveryCheckPointsAtAHeadingOfTheGuide(t *testing.T) {
	guide, err := os.ReadFile("../../docs/guide.md")
	require.NoError(t, err)
	for _, check := range checks {
		for heading := range strings.SplitSeq(strings.Trim(check.guide, `"`), `" and "`) {
			assert.Contains(t, string(guide), "# "+heading+"\n")
		}
	}
}
