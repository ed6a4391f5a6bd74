package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRoundTripsOfEachKindOfOrder(t *testing.T) {
	s := newShop(t)
	s.expect(putProduct("gone", 1, 0), "201")
	srv, relay := s.startRelayed()

	for _, kind := range []struct {
		product, answer string
		trips           int
	}{{"mug", "201", 7}, {"gone", "422 out_of_stock", 5}} {
		prepare := order("ann", "prepare-"+kind.product, kind.product, 1).with("checkout_id", "prepare-"+kind.product)
		srv.expect(prepare, kind.answer) // A statement's first use takes an extra round trip.
		srv.expect(prepare, kind.answer+" replayed")
		buy := order("ann", kind.product, kind.product, 1).with("checkout_id", kind.product)

		assert.Equal(t, kind.trips, relay.count(func() { srv.expect(buy, kind.answer) }), kind.answer)
		assert.Equal(t, 2, relay.count(func() { srv.expect(buy, kind.answer+" replayed") }), kind.answer)
	}
}
