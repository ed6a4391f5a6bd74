package test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/auth"
)

func TestThreeSendsMakeOneOrder(t *testing.T) {
	s := newShop(t)
	mug := order("ann", "K", "mug", 1)

	first := s.expect(mug, "201")
	assertSameAnswer(t, first, s.expect(mug, "201 replayed"))
	assertSameAnswer(t, first, s.expect(mug, "201 replayed"))
	s.expectBooks("ann", 1, 70)
	assert.Equal(t, 999, s.stock("mug"))
}

func TestNewKeyWithTheSameBodyMakesASecondOrder(t *testing.T) {
	s := newShop(t)
	s.expect(order("ann", "K1", "mug", 1), "201")
	s.expect(order("ann", "K2", "mug", 1), "201")
	s.expectBooks("ann", 2, 40)
}

func TestKeyReplaysTheSameRequestAndRefusesAnother(t *testing.T) {
	s := newShop(t)
	mug := order("ann", "K", "mug", 1)
	first := s.expect(mug, "201")

	respelled := mug.withBody("{\r\n\t\"quantity\" : 1,\n \"product_id\": \"\\u006dug\", \"address_id\":\"home\"}\n")
	assertSameAnswer(t, first, s.expect(respelled, "201 replayed"))

	s.expectElse(mug.with("quantity", 2), "422 idempotency_key_reused", "ann asked for two mugs, and was shown her order of one as a success")
	s.expect(mug.with("checkout_id", "C"), "422 idempotency_key_reused")
	assertSameAnswer(t, first, s.expect(mug, "201 replayed"))
	s.expectBooks("ann", 1, 70)
}

func TestOneKeyCannotCancelTwoOrders(t *testing.T) {
	s := newShop(t)
	first := s.expect(order("ann", "K1", "mug", 1).with("checkout_id", "C"), "201")
	second := s.expect(order("ann", "K2", "mug", 1), "201")
	require.NotEqual(t, first.text("id"), second.text("id"))

	s.expect(cancel("ann", "K", "checkout:C"), "200")
	s.expect(cancel("ann", "K", "checkout%3AC").withBody(" { } "), "200 replayed")
	s.expect(cancel("ann", "K", second.text("id")), "422 idempotency_key_reused")
	s.expectBooks("ann", 2, 70)
}

func TestKeyBelongsToItsCaller(t *testing.T) {
	s := newShop(t)
	s.join("bob", 100)

	assert.Equal(t, "ann", s.expect(order("ann", "K", "mug", 1), "201").text("member_id"))
	second := s.expectElse(order("bob", "K", "mug", 1), "201", "bob chose the same key as ann, and was shown her order and her address")
	assert.Equal(t, "bob", second.text("member_id"))
	s.expectBooks("ann", 1, 70)
	s.expectBooks("bob", 1, 70)

	// An operator with the same id is another caller; a new token is not.
	s.expect(grant("bob", "K", "bonus", 5).as(auth.Caller{Role: auth.Admin, ID: "ann"}, time.Hour), "201")
	s.expect(order("ann", "K", "mug", 1).as(auth.Caller{Role: auth.Member, ID: "ann"}, 2*time.Hour), "201 replayed")
}

func TestReplaySurvivesARestartAndShowsThePast(t *testing.T) {
	s := newShop(t)
	mug := order("ann", "K", "mug", 1)
	first := s.expect(mug, "201")
	s.expect(cancel("ann", "K2", first.text("id")), "200")

	s.kill()
	s.server = s.start()
	assertSameAnswer(t, first, s.expect(mug, "201 replayed"))
	assert.Equal(t, "cancelled", s.expect(get("ann", first.header.Get("Location")), "200").text("status"))
}

// If this fails, keys stored by an earlier release no longer replay.
func TestKeyStoredInTheFirstFormatReplays(t *testing.T) {
	s := newShop(t)
	s.exec(`
		INSERT INTO idempotency_keys (caller, key, fingerprint, state, status, content_type, location, body, expires_at, reap_after)
		VALUES ('member:ann', 'K', sha256('4:POST10:/v1/orders{"address_id":"home","product_id":"mug","quantity":1}'), 'completed',
		        422, 'application/problem+json', '',
		        '{"type":"/problems/out_of_stock","title":"t","status":422,"code":"out_of_stock","detail":"d","retryable":false}',
		        now() + '1 hour', now() + '1 hour')`)
	s.expect(order("ann", "K", "mug", 1), "422 out_of_stock replayed")
}

func TestRefusalStaysARefusalAfterATopUp(t *testing.T) {
	s := newShop(t)
	mugs := order("ann", "K", "mug", 4).with("checkout_id", "C")

	refusal := s.expect(mugs, "422 insufficient_points")
	assert.Equal(t, 100, refusal.number("balance"))
	assert.Equal(t, 120, refusal.number("required"))
	assert.Contains(t, refusal.text("detail"), "new key")

	s.expect(grant("ann", "G", "top-up", 100), "201")
	late := s.expectElse(mugs, "422 insufficient_points replayed", "ann was told no, and a late copy then spent her new points")
	assertSameAnswer(t, refusal, late)
	s.expectBooks("ann", 0, 200)

	s.expect(mugs.withHeader("Idempotency-Key", "K2"), "201")
	s.expectBooks("ann", 1, 80)
}

func TestOnlyWellFormedKeysAreAccepted(t *testing.T) {
	s := newShop(t)
	keyed := func(lines ...string) request {
		return order("ann", "", "mug", 1).withHeader("Idempotency-Key", lines...)
	}
	random := rand.New(rand.NewPCG(1, 2))
	ofLength := func(n int) string {
		key := make([]byte, n)
		for i := range key {
			key[i] = byte('#' + random.IntN('['-'#')) // punctuation, digits and capitals
		}
		return string(key)
	}

	s.expect(keyed(), "400 idempotency_key_missing")
	s.expect(keyed("undefined"), "400 idempotency_key_invalid") // internal/idempotency tests the other bad keys.
	s.expect(keyed("a", "a"), "400 idempotency_key_invalid")
	assert.Zero(t, s.count(`SELECT count(*) FROM idempotency_keys WHERE caller = 'member:ann'`))

	longest := ofLength(255)
	s.expect(keyed(longest), "201")
	s.expect(keyed(`"`+longest+`"`), "201 replayed")
	s.expect(keyed(`it's "a"\b`), "201")
	s.expect(keyed(`"it's \"a\"\\b"`), "201 replayed")
	s.expectBooks("ann", 2, 40)

	s.expect(get("ann", "/v1/points").withHeader("Idempotency-Key", "{{ignored}}"), "200")
	s.expect(putAddress("ann", "home").withHeader("Idempotency-Key", longest), "200")
}

func TestChecksRunInOrderAndLeaveTheKeyUnused(t *testing.T) {
	s := newShop(t)
	huge := strings.Repeat("x", 70<<10)

	s.expect(newRequest("", "POST", "/v1/nowhere").withBody(huge), "404 not_found")
	s.expect(newRequest("", "POST", "/v1/orders").withBody(huge), "401 unauthenticated")
	s.expect(newRequest(operator, "POST", "/v1/orders").withBody(huge), "403 forbidden")
	s.expect(newRequest("ann", "POST", "/v1/orders").withBody(huge), "400 idempotency_key_missing")
	s.expect(post("ann", "K", "/v1/orders").withBody(huge), "413 body_too_large")
	s.expect(order("ann", "K", "mug", 0), "400 invalid_request")
	s.expect(cancel("ann", "K", "checkout:none"), "404 not_found")
	assert.Zero(t, s.keyRows("K"))

	s.expect(order("ann", "K", "mug", 1), "201")
	s.expect(order("ann", "K", "mug", 0), "400 invalid_request")
}

func assertSameAnswer(t *testing.T, first, replay answer) {
	t.Helper()
	assert.Equal(t, first.status, replay.status)
	assert.Equal(t, string(first.body), string(replay.body))
	for _, name := range []string{"Location", "Content-Type"} {
		assert.Equal(t, first.header.Values(name), replay.header.Values(name), name)
	}
}
