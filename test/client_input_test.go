package test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// These are requests as real clients send them.

func TestIDsAsOtherSystemsMakeThem(t *testing.T) {
	s := newShop(t)
	for _, id := range []string{"1", "-5", "9007199254740993", strings.Repeat("9", 64)} {
		s.expect(putProduct(id, 1, 1), "201")
		placed := s.expect(order("ann", "K"+id, "", 1).with("product_id", json.Number(id)).with("checkout_id", json.Number(id)), "201")
		assert.Subset(t, placed.json, object{"product_id": id, "checkout_id": id})
	}
	assert.Equal(t, "coupon", s.expect(order("ann", "K", " coupon\u00a0", 1), "201").text("product_id"))

	for _, id := range []string{"mina+shop@example.com", "o'demo@example.com", "_V1StGXR8", "-V1StGXR8", "+15550100", "ZGVtbw==", "a#EXT#", "urn:demo:1"} {
		inPath := url.PathEscape(id)
		s.expect(putAddress(id, inPath), "201")
		s.expect(grant(inPath, "G"+id, id, 30), "201")
		s.expect(order(id, "K", "mug", 1).with("address_id", id).with("checkout_id", id), "201")
		s.expect(cancel(id, "K2", "checkout:"+inPath), "200")
		assert.Equal(t, -30, s.expect(reverse(inPath, "R"+id, inPath), "201").number("amount"))
	}
}

func TestMemberIDMayBeStandardBase64(t *testing.T) {
	s := newShop(t)
	for _, member := range []string{"q1/Zx+9w==", "/w==", "a//b/", "ann/orders"} {
		inPath := url.PathEscape(member)
		s.expect(putAddress(member, "home"), "201")
		s.expect(grant(inPath, "G"+member, "welcome", 50), "201")
		placed := s.expect(order(member, "K", "mug", 1), "201")
		assert.Equal(t, member, placed.text("member_id"))
		assert.Equal(t, placed.json, s.expect(atDesk(inPath, "/keys/K"), "200").json["body"])
		s.expect(ship(inPath, "S"+member, placed.text("id")), "200")
		s.expectBooks(member, 1, 20)
	}
	s.expectBooks("ann", 0, 100)
	s.expectFault(putAddress("ann", "a%2Fb"), "id", "in the path")
}

func TestWhatBrowsersAddIsIgnored(t *testing.T) {
	s := newShop(t)
	s.expect(get("ann", "/v1/orders?limit=1&_=1798000000123&utm_source=mail&t=1&fbclid=x&1798000000123"), "200")
	for i, want := range []string{"201", "201 replayed"} {
		mug := order("ann", "K", "mug", 1)
		mug.path += numbered("?_=", i)
		s.expect(mug, want)
	}
}

func TestRefusalSaysWhatIsWanted(t *testing.T) {
	s := newShop(t)
	mug := order("ann", "K", "mug", 1)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	zipper.Write([]byte(mug.body))
	zipper.Close()
	quoted, _ := json.Marshal(mug.body)

	s.expectFault(mug.withBody(zipped.String()), "body", "uncompressed")
	s.expectFault(mug.withBody("product_id=mug&quantity=1"), "body", "valid JSON")
	s.expectFault(mug.withBody(string(quoted)), "body", "JSON object")

	misnamed := mug.withHeader("Idempotency-Key").withHeader("X-Idempotency-Key", "K")
	assert.Contains(t, s.expect(misnamed, "400 idempotency_key_missing").text("detail"), "Idempotency-Key")
	for _, path := range []string{"/v1/orders/", "/v1//orders", "/orders"} {
		assert.Contains(t, s.expect(post("ann", "K", path), "404 not_found").text("detail"), "/openapi.yaml", path)
	}

	s.expect(mug.withHeader("Content-Encoding", "utf-8"), "201")
	advice := s.expect(mug.with("checkout_id", nil), "422 idempotency_key_reused").text("detail")
	assert.Regexp(t, "may have succeeded.* before you use a new key", advice)
}
