package stacks

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

type mockService struct{ err error }

func (m mockService) place(_ context.Context, member string, points int64) (Order, error) {
	return Order{ID: 7, Member: member, Points: points}, m.err
}

// This is the handler's own unit test. It needs no database, no key and no middleware.
// Without the middleware, AfterCommit runs its function at once.
func TestOrderHandlerWithAMock(t *testing.T) {
	for _, c := range []struct {
		err                   error
		status, notifications int
	}{{nil, 201, 1}, {errTooFewPoints, 422, 0}, {errors.New("the database is down"), 500, 0}} {
		notifications := 0
		handler := orderHandler{service: mockService{c.err}, notify: func(Order) { notifications++ }}

		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader(`{"points": 10}`)))

		assert.Equal(t, c.status, response.Code)
		assert.Equal(t, c.notifications, notifications)
	}
}

func TestOrderIsAnnouncedOnceAndOnlyAfterItHasCommitted(t *testing.T) {
	seen := make(chan int64, 10) // the balance that another connection sees during each notification
	tr := newTrial(t, "", func(s Shop, h handles) http.Handler {
		return s.PGX(h.keys, h.pool, func(order Order) {
			balance, _ := accountRepository{database{h.pool}}.balance(context.Background(), order.Member)
			seen <- balance
		})
	})
	s := tr.serve(healthy())
	assert.Equal(t, 422, s.order("too much", 500).status)
	assert.Equal(t, s.order("K", 10).replay(), s.order("K", 10))

	assert.Len(t, seen, 1)
	assert.EqualValues(t, 91, <-seen)
	assert.Equal(t, "91\n", s.send(http.MethodGet, "/balance", "", "").body)
}
