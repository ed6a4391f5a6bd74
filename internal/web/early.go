package web

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/idempotency"
)

// An earlyAnswer is what a replay or a twin gets while the queue is stuck. Neither
// needs a turn, so neither should wait for one.
type earlyAnswer struct {
	store *idempotency.Store
	req   idempotency.Request

	answer Response
	err    error
}

// look reports whether the key can answer without any work being done. For a new
// request it cannot, and the claim is rolled back.
func (e *earlyAnswer) look(ctx context.Context) bool {
	e.answer, e.err = e.store.Do(ctx, e.req, func(context.Context, pgx.Tx) (Response, error) {
		return Response{}, errors.New("it is not this request's turn")
	})
	return e.err == nil || errors.Is(e.err, idempotency.ErrInProgress) || errors.Is(e.err, idempotency.ErrKeyReused)
}
