package test

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func atDesk(member, path string) request {
	return get(operator, "/v1/admin/members/"+member+path)
}

func cancelFor(member, key, order string) request {
	return post(operator, key, "/v1/admin/members/"+member+"/orders/"+order+"/cancel")
}

func reverse(member, key, reference string) request {
	return post(operator, key, "/v1/admin/members/"+member+"/grants/"+reference+"/reverse")
}

func TestOperatorSeesWhatTheMemberSeesAndCancelsForThem(t *testing.T) {
	s := newShop(t)
	s.expect(order("ann", "K1", "mug", 1).with("checkout_id", "C"), "201")
	twice := s.expect(order("ann", "K2", "mug", 1), "201")
	id := twice.text("id")
	for _, a := range []answer{twice, s.expect(order("ann", "K2", "mug", 1), "201 replayed")} {
		s.awaitLog(`"request_id":"` + a.header.Get("X-Request-Id") + `".*"order_id":"` + id + `"`)
	}

	assert.Equal(t, "cancelled operator", ending(s.expect(cancelFor("ann", "K3", id), "200")))
	s.expect(cancelFor("ann", "K3", id), "200 replayed")
	s.expect(cancelFor("ann", "K4", id), "409 invalid_order_state")
	s.expect(cancelFor("bob", "K5", id), "404 not_found")
	assert.Equal(t, "cancelled member", ending(s.expect(cancel("ann", "K3", "checkout:C"), "200")))
	s.expectBooks("ann", 2, 100)

	for _, path := range []string{"/points", "/orders", "/orders?limit=1", "/orders/" + id, "/orders/checkout:C"} {
		assert.Equal(t, s.expect(get("ann", "/v1"+path), "200").json, s.expect(atDesk("ann", path), "200").json, path)
	}
	assert.Equal(t, []string{"<nil>", operator, "<nil>", "<nil>", operator}, s.expect(atDesk("ann", "/points/entries"), "200").column("actor"))
	assert.NotContains(t, string(s.expect(get("ann", "/v1/points/entries"), "200").body), "actor")

	assert.Zero(t, s.expect(atDesk("stranger", "/points"), "200").number("balance"))
	assert.Zero(t, s.count(`SELECT count(*) FROM point_accounts WHERE member_id = 'stranger'`), "reading changes nothing")
	for _, path := range []string{"/points", "/points/entries", "/orders", "/orders/" + id, "/keys/K1"} {
		s.expect(atDesk("%00", path), "404 not_found")
	}
}

func TestOperatorLearnsWhatBecameOfAKey(t *testing.T) {
	s := newShop(t)
	for key, quantity := range map[string]int{"a/b c?d#e%41+": 1, "refused": 9} {
		first := s.send(order("ann", key, "mug", quantity))
		stored := s.expect(atDesk("ann", "/keys/"+url.PathEscape(key)), "200")
		assert.Subset(t, stored.json, object{"key": key, "status": float64(first.status), "body": first.json})
		expires, err := time.Parse(time.RFC3339, stored.text("expires_at"))
		require.NoError(t, err)
		assert.WithinDuration(t, time.Now().Add(24*time.Hour), expires, time.Hour)
	}

	release := s.stall("ann")
	inFlight := s.sendAsync(order("ann", "in-flight", "mug", 1))
	s.awaitWaiting(1)
	for _, r := range []request{atDesk("ann", "/keys/in-flight"), atDesk("ann", "/keys/%00%FF"), atDesk("bob", "/keys/in-flight")} {
		assert.Contains(t, s.expect(r, "404 not_found").text("detail"), "unused, or still in flight")
	}
	release()
	assert.Equal(t, "201", inFlight().String())
}

func TestGrantIsReversedOnceAndNeverBelowZero(t *testing.T) {
	s := newShop(t)
	s.expect(grant("ann", "G", "typo", 1000), "201")
	s.expect(order("ann", "K", "mug", 5), "201")

	s.expect(reverse("ann", "R1", "no-such-grant"), "404 not_found")
	s.expect(reverse("ann", "R1", "%00"), "404 not_found")
	s.expectFault(reverse("ann", "R1", "typo").with("amount", 1001), "amount", "at most the 1000")
	s.expectFault(reverse("ann", "R1", "typo").with("amount", 0), "amount", "from 1")
	assert.Subset(t, s.expect(reverse("ann", "R1", "typo"), "422 insufficient_points").json, object{"balance": 950.0, "required": 1000.0})
	s.expect(reverse("ann", "R1", "typo"), "422 insufficient_points replayed")

	answers := race(10, func(i int) request { return reverse("ann", numbered("R", i), "typo").with("amount", 400) }, s.server, s.start())
	assert.Equal(t, map[string]int{"201": 1, "409 duplicate_reversal": 9}, tally(answers))
	entry := s.expect(atDesk("ann", "/points/entries?limit=1"), "200").json["items"].([]any)[0].(object)
	assert.Subset(t, entry, object{"kind": "reversal", "amount": -400.0, "reference": "typo", "actor": operator})
	assert.Equal(t, entry["id"], s.expect(reverse("ann", "R2", "typo"), "409 duplicate_reversal").text("entry_id"))
	s.expect(reverse("ann", "R2", "typo"), "409 duplicate_reversal replayed")
	s.expect(grant("ann", "G2", "typo", 100), "409 duplicate_grant")

	assert.Equal(t, -100, s.expect(reverse("ann", "R3", "welcome"), "201").number("amount"))
	s.expectBooks("ann", 1, 450)
}

func TestGrantIsReversedByNamingItsFullAmount(t *testing.T) {
	s := newShop(t)
	s.expectFault(reverse("ann", "R", "welcome").with("amount", 101), "amount", "at most the 100")
	assert.Equal(t, -100, s.expect(reverse("ann", "R", "welcome").with("amount", 100), "201").number("amount"))
	s.expectBooks("ann", 0, 0)
}
