package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// expectFault checks for a 400 that names field, and gives its cause in a user's words.
func (s *shop) expectFault(r request, field, cause string) {
	s.t.Helper()
	a := s.expect(r, "400 invalid_request")
	causes := map[any]any{}
	for _, fault := range a.json["errors"].([]any) {
		causes[fault.(object)["field"]] = fault.(object)["detail"]
	}
	assert.Contains(s.t, fmt.Sprint(causes[field]), cause, "%s %.200s answered %s", r.path, r.body, a.body)
	assert.NotRegexp(s.t, `SQLSTATE|json:|jsontext|strconv|int64|unmarshal|\x{FFFD}`, string(a.body))
	assert.Less(s.t, len(a.body), 8<<10)
}

func TestEveryFieldRefusesBadValuesByName(t *testing.T) {
	s := newShop(t)
	type bad map[string]string // JSON, to the cause given; internal/web tests more values of each kind
	id, number := bad{`"컵"`: "1 to 64 ASCII", `7.0`: "plain digits"}, bad{`1.5`: "whole number", `1000000001`: "whole number"}
	line, blank, boolean := bad{`"a\u0000b"`: "control"}, bad{`" "`: "blank"}, bad{`"true"`: "true or false"}
	required, zero := bad{`null`: "required"}, bad{`0`: "from 1"}

	for _, route := range []struct {
		good   request
		fields map[string][]bad
	}{
		{order("ann", "K", "mug", 1), map[string][]bad{
			"product_id": {id, required}, "address_id": {id, required}, "checkout_id": {id},
			"quantity": {number, zero, required, {`101`: "1 to 100"}}, "expected_unit_price": {number, zero},
		}},
		{grant("ann", "K", "bonus", 1), map[string][]bad{"reference": {id, required}, "amount": {number, zero, required}}},
		{putProduct("pen", 1, 0), map[string][]bad{
			"name": {line, blank, required}, "price": {number, zero, required}, "supply": {number, required},
			"once_per_member": {boolean, required}, "active": {boolean, required},
		}},
		{putAddress("ann", "office"), map[string][]bad{
			"recipient": {line, blank, required}, "phone": {line, blank, required}, "line1": {line, blank, required},
			"line2": {line}, "postal_code": {line, blank, required},
		}},
	} {
		for field, kinds := range route.fields {
			for _, kind := range kinds {
				for value, cause := range kind {
					s.expectFault(route.good.with(field, json.RawMessage(value)), field, cause)
				}
			}
		}
		s.expectFault(route.good.with("colour", "red"), "colour", "is not a field")
		s.expect(route.good, "201") // so nothing was written, and the key was not used up
	}
}

func TestBodyIsReadAsPeopleSaveIt(t *testing.T) {
	s := newShop(t)
	mug := order("ann", "K", "mug", 1)
	s.expectFault(cancel("ann", "K", "checkout:C").with("reason", "none"), "reason", "takes none")
	s.expect(mug.withBody("\uFEFF"+mug.body+"\r\n"), "201")
	s.expect(mug.withHeader("Content-Type", "application/x-www-form-urlencoded"), "201 replayed")

	for schema, r := range map[string]request{
		"NewOrder":     order("ann", "K2", "mug", 1).with("checkout_id", nil).with("expected_unit_price", nil),
		"ProductTerms": putProduct("pen", 1, 1).with("voucher_sku", nil),
		"Label":        putAddress("ann", "office").with("line2", nil),
	} {
		s.expect(r, "201")
		var sent object
		json.Unmarshal([]byte(r.body), &sent)
		assert.NoError(t, spec.Components.Schemas[schema].Value.VisitJSON(sent), "the spec takes null too")
	}
}

func TestTextInAnyScriptComesBackUnchanged(t *testing.T) {
	s := newShop(t)
	for i, text := range []string{
		"서울특별시 중구 세종대로 110", "\u1112\u1161\u11ab", "شارع ١٢", "👩‍👩‍👧 Zoë", " spaced ", strings.Repeat("가", 200),
		"خانه\u200cی ما", "רחוב 5\u200f (ב)\u200e", "\u061c١٢", "ශ්\u200dරී", "ᠮᠣᠩᠭᠣᠯ\u180eᠠ", "葛\U000e0100", "co\u00adop\u00a0no\u2060break",
		"🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
		`'); DROP TABLE orders; -- <b>"\u0041" %s`,
	} {
		s.expect(putProduct("mug", 1, 1000).with("name", text), "200")
		s.expect(putAddress("ann", "home").with("recipient", text).with("line2", text), "200")

		placed := s.expect(order("ann", numbered("K", i), "mug", 1), "201")
		assert.Equal(t, text, placed.text("product_name"))
		assert.Equal(t, text, placed.json["ship_to"].(object)["recipient"])
		assert.Equal(t, []string{text}, s.expect(get("ann", "/v1/addresses"), "200").column("line2"))
	}
}

func TestMalformedIDInAPathIsMissingOrRefused(t *testing.T) {
	s := newShop(t)
	for _, id := range []string{"%00", "%FF", "..%2Fann", "a%20b", "%EC%BB%B5", "m%2575g", strings.Repeat("a", 129)} {
		for _, r := range []request{
			get("ann", "/v1/orders/"+id), get("ann", "/v1/orders/checkout:"+id), get("ann", "/v1/products/"+id), get("", "/problems/"+id),
			newRequest("ann", "DELETE", "/v1/addresses/"+id), cancel("ann", "K", id), ship("ann", "K", id), ship(id, "K", "checkout:C"),
		} {
			s.expect(r, "404 not_found")
		}
		s.expectFault(putAddress("ann", id), "id", "in the path")
		s.expectFault(putProduct(id, 1, 1), "id", "in the path")
		s.expectFault(grant(id, "K", "bonus", 1), "member", "in the path")
	}
	assert.Zero(t, s.keyRows("K"))

	s.expect(get("ann", "/v1/products/m%75g"), "200")
	s.expect(grant("sso%7Cann%40example.com", "K", "bonus", 5), "201")
	s.expect(grant("sso|ann@example.com", "K", "bonus", 5), "201 replayed")
	s.expectBooks("sso|ann@example.com", 0, 5)
}

func TestBadQueriesAreRefusedByName(t *testing.T) {
	s := newShop(t)
	productCursor := s.expect(get("ann", "/v1/products?limit=1"), "200").text("next_cursor")

	for query, field := range map[string]string{
		"limit=0": "limit", "limit=101": "limit", "limit=ten": "limit", "limit=1&limit=2": "limit", "limit=%00": "limit",
		"cursor=%FF": "cursor", "cursor=" + productCursor: "cursor", "status=lost": "status", "status=%00": "status",
		"staus=placed": "staus", "%FF=1": "?", "limit=%zz": "query",
	} {
		s.expectFault(get(operator, "/v1/admin/orders?"+query), field, " ")
	}
	s.expectFault(get("ann", "/v1/products?cursor="+productCursor[:len(productCursor)-2]), "cursor", "next_cursor")
	s.expectFault(get("ann", "/v1/points?member=bob"), "member", "takes none")

	// A query is not in the fingerprint, so it must not look as if it counted.
	mug := order("ann", "K", "mug", 1)
	mug.path += "?quantity=2"
	s.expectFault(mug, "quantity", "not a query parameter")
}

func TestUnknownRoutesAndMethodsAreProblems(t *testing.T) {
	s := newShop(t)
	missing := s.expect(get("ann", "/v1/order"), "404 not_found")
	assert.Equal(t, "not_found", s.expect(get("", missing.text("type")), "200").text("code"))

	assert.Equal(t, "GET, HEAD, POST", s.expect(newRequest("", "DELETE", "/v1/orders"), "405 method_not_allowed").header.Get("Allow"))
	assert.Equal(t, "PUT, DELETE", s.expect(newRequest("", "BREW", "/v1/addresses/home"), "405 method_not_allowed").header.Get("Allow"))
	s.expect(newRequest("", "HEAD", "/healthz"), "200")
}

// A 400 would have the client give up, though an earlier copy may have succeeded.
func TestBodyThatNeverArrivesIsToldToResend(t *testing.T) {
	s := newShop(t)
	impatient := s.start("REQUEST_TIMEOUT=500ms")
	conn, err := net.Dial("tcp", strings.TrimPrefix(impatient.url, "http://"))
	require.NoError(t, err)
	defer conn.Close()

	fmt.Fprint(conn, "POST /v1/orders HTTP/1.1\r\nHost: shop\r\nContent-Length: 99\r\n")
	order("ann", "K", "mug", 1).header.Write(conn)
	fmt.Fprint(conn, "\r\n{")
	reply, _ := io.ReadAll(conn)
	assert.Contains(t, string(reply), `"code":"unavailable"`)
}
