package main

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// replaysAs returns an endpoint that replays a success with this status and body.
func replaysAs(status int, body string) *endpoint {
	return &endpoint{reply: func(w http.ResponseWriter, r record, replay bool) {
		if replay && r.status == 201 {
			say(w, status, "%s", body)
		} else {
			say(w, r.status, `{"id": %d}`, r.id)
		}
	}}
}

// pastTheMiddleware is a handler that writes to the client by itself, as under the
// usual adapter for gin. The middleware sees no response, so it commits and stores an empty 200.
func pastTheMiddleware(flaw string, failure int) *endpoint {
	return &endpoint{flaw: flaw, reply: func(w http.ResponseWriter, r record, replay bool) {
		switch {
		case replay:
		case r.status == 201:
			say(w, 201, `{"id": %d}`, r.id)
		default:
			say(w, failure, `{"error": "failed"}`)
		}
	}}
}

func TestEachFlawIsWrongInItsOwnChecksAndNoOthers(t *testing.T) {
	type flawed struct {
		wrong    string
		flags    flags
		endpoint *endpoint // If this is nil, the endpoint has the flaw in the row's name.
	}
	const everyRace = "at_once two_servers failed_save crash"
	onlyCheckouts := flags{"-key-header": "none", "-business-key": "true", "-d": withCheckouts["-d"]}

	each(t, map[string]flawed{
		"sound":           {"", withCheckouts, nil},
		noKey:             {"resend at_once hang_up changed_body two_servers failed_save crash", nil, nil},
		lookUpThenSave:    {everyRace, nil, nil},
		lookUpThenLock:    {"at_once two_servers", nil, &endpoint{flaw: lookUpThenLock, twinStatus: 409}},
		processingFirst:   {"failed_save crash", nil, nil},
		keysInMemory:      {"two_servers crash", nil, nil},
		keyLockInMemory:   {"two_servers", nil, nil},
		sharedKeys:        {"other_user", withCheckouts, nil},
		noFingerprint:     {"changed_body", withCheckouts, nil},
		bodyInKey:         {"changed_body", withCheckouts, nil},
		forgetsOnHangUp:   {"hang_up", nil, nil},
		sticksOnHangUp:    {"hang_up", withCheckouts, nil},
		unlocksOnHangUp:   {"hang_up", flags{"-rounds": "10"}, nil},
		unlockedBalance:   {"many_keys", withCheckouts, nil},
		balanceInMemory:   {"two_servers", withCheckouts, nil},
		noBusinessKey:     {"two_tabs", withCheckouts, nil},
		checkoutRace:      {"two_tabs", withCheckouts, nil},
		checkoutsInMemory: {"two_servers", withCheckouts, nil},
		duplicateDebits:   {"two_tabs", withCheckouts, nil},
		soldOutDebits:     {"failed_request", withCheckouts, nil},
		keySavedApart:     {"failed_save", nil, nil},
		ignoresFailedSave: {"failed_save", nil, nil},
		hidesFailedCommit: {"failed_save", nil, nil},
		respondsEarly:     {"crash", nil, nil},

		"a resend gets 409":          {"resend", nil, replaysAs(409, "duplicate")},
		"a resend gets 422":          {"resend", nil, replaysAs(422, "duplicate")},
		"a replay has another id":    {"resend", nil, replaysAs(201, `{"id": 0}`)},
		"a replay has no id":         {"resend", nil, replaysAs(200, `{"duplicate": true}`)},
		"a replay has no body":       {"resend", nil, replaysAs(201, "")},
		"gin replays a 400 as 200":   {"resend failed_request", nil, pastTheMiddleware("", 400)},
		"gin commits a 500":          {"resend failed_request", nil, pastTheMiddleware(soldOutDebits, 500)},
		"a twin gets an empty 200":   {"at_once two_servers", nil, &endpoint{twinStatus: 200}},
		"a twin gets a final 422":    {"at_once two_servers", nil, &endpoint{twinStatus: 422}},
		"a race with late effects":   {everyRace, nil, &endpoint{flaw: lookUpThenSave, lag: 300 * time.Millisecond}},
		"only a racy business key":   {"at_once two_tabs two_servers", onlyCheckouts, &endpoint{flaw: checkoutRace}},
		"a key in the body, no lock": {everyRace, keyInBody, &endpoint{flaw: lookUpThenSave}},
		"a refusal is replayed as 200": {"failed_request", nil, &endpoint{reply: func(w http.ResponseWriter, r record, replay bool) {
			say(w, map[bool]int{false: r.status, true: 200}[replay], `{"id": %d}`, r.id)
		}}},
		"a kept debit empties the account": {"failed_request", flags{"-bad-body": `{"amount": 9999}`}, emptiedByOneRefusal()},
	}, func(t *testing.T, flaw string, c flawed) {
		if c.endpoint == nil {
			c.endpoint = &endpoint{flaw: flaw}
		}
		o := dupcheck(t, c.endpoint, c.flags)
		assert.Equal(t, c.wrong, o.with(wrong))
		assert.Equal(t, min(len(c.wrong), 1), o.exitCode)
		for name := range strings.FieldsSeq(c.wrong) {
			assert.Regexp(t, `^.{30,}\. Sent: .+\. Received: .+\. Count: .+\. Likely cause: .+\. Cure: docs/\w+\.md#\S+$`, o.detail(name))
		}
		if !strings.Contains(flaw, "empties") {
			assert.NotRegexp(t, "Could not judge|The run stopped", o.text)
		}
	})
}

func emptiedByOneRefusal() *endpoint {
	e := &endpoint{flaw: soldOutDebits}
	e.admit = func(w http.ResponseWriter, _ order, _ int) bool {
		empty := e.spent("Bearer ann-token", 0) > 9999
		if empty {
			w.WriteHeader(402)
		}
		return !empty
	}
	return e
}

func TestTakingTheBodyForTheKeyIsWrong(t *testing.T) {
	t.Parallel()
	o := dupcheck(t, &endpoint{flaw: bodyIsKey})
	assert.Equal(t, "new_key", o.with(wrong))
	assert.Equal(t, 1, o.exitCode)
}

func TestAFaultInOneHangUpOfFiveIsCaughtIn19RunsOf20(t *testing.T) {
	t.Parallel()
	caught := 0
	for seed := range uint64(20) {
		dice := rand.New(rand.NewPCG(seed, 0))
		e := &endpoint{flaw: forgetsOnHangUp, rarely: func() bool { return dice.IntN(5) == 0 }}
		o := dupcheck(t, e, flags{"-rounds": "", "-copies": "2", "-also": "", "-restart-cmd": ""})
		if o.with(wrong) == "hang_up" {
			caught++
		}
	}
	assert.GreaterOrEqual(t, caught, 19)
}
