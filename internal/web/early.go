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
	keys Keys
	req  idempotency.Request

	answer Response
	err    error
	unmark func()
}

var errNotYet = errors.New("it is not this request's turn")

// look reports whether the request can be answered without any work being done.
func (e *earlyAnswer) look(ctx context.Context) bool {
	e.answer, e.err = e.keys.Store.Do(ctx, e.req, func(context.Context, pgx.Tx) (Response, error) { return Response{}, errNotYet })

	// The key is new, and its claim has been rolled back. But a copy that is waiting
	// in this queue has claimed nothing either, so only the queue can know of it.
	if errors.Is(e.err, errNotYet) && e.unmark == nil {
		if e.unmark = e.keys.Queue.Mark([2]string{e.req.Caller, e.req.Key}); e.unmark == nil {
			e.err = idempotency.ErrInProgress
		}
	}
	return e.err == nil || errors.Is(e.err, idempotency.ErrInProgress) || errors.Is(e.err, idempotency.ErrKeyReused)
}

func (e *earlyAnswer) close() {
	if e.unmark != nil {
		e.unmark()
	}
}
