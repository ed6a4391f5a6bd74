package test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/pointshop/internal/testdb"
)

// under sends an order to one of the comparison's designs.
func under(design string, r request) request {
	r.path = "/demo/designs/" + design + "/orders"
	return r
}

func TestDesignsAnswerAsTheShopDoes(t *testing.T) {
	s := newShop(t, "DEMO=true")
	for _, design := range designs {
		s.join(design, 100)
		mug := under(design, order(design, "K", "mug", 1).with("checkout_id", "cart"))

		s.expect(mug.withHeader("Authorization"), "401 unauthenticated")
		s.expectFault(mug.with("quantity", 0), "quantity", "whole number")
		s.expect(under(design, order(design, "too many", "mug", 4)), "422 insufficient_points")
		placed := s.expect(mug, "201")
		assert.Equal(t, placed.json, s.expect(get(design, placed.header.Get("Location")), "200").json)

		switch design {
		case "none":
			s.expect(mug, "201")
		case "business_key":
			s.expect(mug, "409 duplicate_order")
		default:
			assertSameAnswer(t, placed, s.expect(mug, "201 replayed"))
			s.expect(mug.withHeader("Idempotency-Key"), "400 idempotency_key_missing")
			s.expect(mug.withHeader("Idempotency-Key", "another"), map[bool]string{true: "409 duplicate_order", false: "201"}[design == "both"])
		}
	}
	assert.Contains(t, s.expect(under("best", order("ann", "K", "mug", 1)), "404 not_found").text("detail"), "processing_first")
}

func TestLookUpThenSaveDoublesWhenCopiesOverlap(t *testing.T) {
	s := newShop(t, "DEMO=true")
	mug := under("lookup_then_save", order("ann", "K", "mug", 1))

	release := s.stall("ann")
	copies := []func() answer{s.sendAsync(mug), s.sendAsync(mug), s.sendAsync(mug)}
	s.awaitWaiting(3)
	release()
	for _, answer := range copies {
		assert.Equal(t, "201", answer().String())
	}
	s.expectBooks("ann", 3, 10)
}

func TestProcessingFirstSurvivesBurstsButNotAKill(t *testing.T) {
	s := newShop(t, "DEMO=true")
	s.join("bob", 1000)
	for round := range 10 {
		burst := race(10, func(int) request { return under("processing_first", order("bob", numbered("K", round), "mug", 1)) }, s.server)
		assert.Equal(t, 1, tally(burst)["201"], "%v", tally(burst))
	}
	s.expectBooks("bob", 10, 700)

	mug := under("processing_first", order("ann", "K", "mug", 1))
	release := s.stall("ann")
	first := s.sendAsync(mug)
	s.awaitWaiting(1)
	s.kill()
	first()
	release()

	s.server = s.start("DEMO=true")
	s.expect(mug, "409 request_in_progress")
	s.expectBooks("ann", 0, 100)
}

func TestThreeDemoServersStartTogether(t *testing.T) {
	s := newDatabase(t, testdb.New)
	servers := []*server{s.launch("DEMO=true"), s.launch("DEMO=true"), s.launch("DEMO=true")}
	for i, srv := range servers {
		srv.ready().expect(under("processing_first", order("alice", numbered("K", i), "eco-bag", 1)), "201")
	}
}
