package test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func traced(value string, r request) request { return r.withHeader("Demo-Trace", value) }

func (s *shop) trace(caller, name string) (trace struct {
	Steps steps
	Keys  []object
}) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal(s.expect(get(caller, "/demo/traces/"+name), "200").body, &trace))
	return trace
}

func TestTraceShowsOnlyItsOwnersStatementsAndNoArguments(t *testing.T) {
	s := newShop(t, "DEMO=true")
	s.join("bob", 10)
	mug := order("ann", "K", "mug", 1).with("checkout_id", "private-cart")
	id := s.expect(traced("T.1", mug), "201").text("id")
	s.expect(traced("T.2", mug), "201 replayed")
	s.expect(traced("T.3", cancel("ann", "K2", id)), "200")

	s.expect(get("bob", "/demo/traces/T"), "404 not_found")
	s.expect(get(operator, "/demo/traces/T"), "404 not_found")
	s.expect(traced("T.9", order("bob", "K", "mug", 1)), "422 insufficient_points")

	shown := []string{"debit", "refund", "undo the work, keep the key", "COMMIT", "ROLLBACK", "another statement"}
	assert.Equal(t, []string{"1 debit", "1 COMMIT", "2 COMMIT", "3 refund", "3 COMMIT"}, s.trace("ann", "T").Steps.only(shown...))
	assert.Equal(t, []string{"9 undo the work, keep the key", "9 COMMIT"}, s.trace("bob", "T").Steps.only(shown...))
	assert.Equal(t, []object{{"caller": "member:bob", "key": "K", "state": "completed", "status": 422.0, "expired": false}}, s.trace("bob", "T").Keys)
	for _, argument := range []string{"private-cart", id, "Test Street"} {
		assert.NotContains(t, string(s.expect(get("ann", "/demo/traces/T"), "200").body), argument)
	}
	s.expectFault(traced("no number", mug), "Demo-Trace", "copy's number")
}

func TestTraceShowsWhatAnotherConnectionSeesDuringATimeout(t *testing.T) {
	s := newShop(t, "DEMO=true")
	mug := order("ann", "K", "mug", 1)
	s.expect(traced("T.1", mug).withHeader("Demo-Mishap", "timeout"), "504")

	assert.Equal(t, []string{"1 the gateway responds with 504", "0 look for the key's lock: a lock is held", "0 look up the key: no row"},
		s.trace("ann", "T").Steps.only("the gateway responds with 504", "look for the key's lock", "look up the key"))
	s.settle(mug)
	await(t, "the held copy's COMMIT", func() bool { return len(s.trace("ann", "T").Steps.only("COMMIT")) == 1 })
	assert.Equal(t, []string{"1 lock the account"}, s.trace("ann", "T").Steps.only("lock the account"), "the gateway's own lock is no step")
}

func TestTraceShowsAFirstGrantOpeningTheAccount(t *testing.T) {
	s := newShop(t, "DEMO=true")
	s.expect(traced("T.1", grant("newcomer", "K", "welcome", 5)), "201")

	assert.Equal(t,
		[]string{"1 lock the account: no row", "1 open the account", "1 lock the account", "1 read the entry: no row", "1 grant", "1 read the entry: found"},
		s.trace(operator, "T").Steps.only("lock the account", "open the account", "read the entry", "grant", "another statement"))
}

func TestTracesAreBounded(t *testing.T) {
	s := newShop(t, "DEMO=true")
	mug := order("ann", "K", "mug", 1)
	for range 60 {
		s.send(traced("long.1", mug))
	}
	assert.Len(t, s.trace("ann", "long").Steps, 250)

	for i := range 500 {
		s.send(traced(numbered("T", i)+".1", mug.withBody("{}")))
	}
	s.expect(get("ann", "/demo/traces/long"), "404 not_found")
	s.expect(get("ann", "/demo/traces/T-0"), "200")
}
