package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/queue"
)

// Keys is the store of idempotency keys, with the queue in front of it.
type Keys struct {
	Store *idempotency.Store
	Queue *queue.Queue
}

var errNotYet = errors.New("it is not this request's turn")

// do is [idempotency.Store.Do], once it is the request's turn at the rows.
func (k Keys) do(ctx context.Context, rows queue.Rows, req idempotency.Request, work idempotency.Work) (answer Response, err error) {
	// A replay or a twin needs no turn, and must not wait behind a stuck row. Do
	// tells them apart from a new request, whose claim is then rolled back.
	answered := func(ctx context.Context) bool {
		answer, err = k.Store.Do(ctx, req, func(context.Context, pgx.Tx) (Response, error) { return Response{}, errNotYet })
		return err == nil || errors.Is(err, idempotency.ErrInProgress) || errors.Is(err, idempotency.ErrKeyReused)
	}

	leave, waitErr := k.Queue.Wait(ctx, rows, answered)
	if errors.Is(waitErr, queue.ErrAnswered) {
		return answer, err
	}
	if waitErr != nil {
		recordOf(ctx).Outcome = TurnedAway
		return Response{}, problem.Unavailable.New("Too many requests are waiting for this account or product, so this copy was not run.")
	}
	defer leave()
	return k.Store.Do(ctx, req, work)
}

// Show tells an operator what one of a member's keys has answered.
func (k Keys) Show(ctx context.Context, in *Input) (Response, error) {
	member, key := auth.Caller{Role: auth.Member, ID: in.Member()}, in.Path("key")
	if err := in.Err(); err != nil {
		return Response{}, err
	}
	stored, found, err := k.Store.Lookup(ctx, member.String(), key)
	if err != nil {
		return Response{}, fmt.Errorf("look up the key: %w", err)
	}
	if !found {
		return Response{}, problem.NotFound.New("This key of the member's is unused, expired or still in flight.")
	}
	return JSON(http.StatusOK, map[string]any{
		"key": key, "status": stored.Status, "body": jsontext.Value(stored.Body), "expires_at": stored.ExpiresAt.UTC(),
	})
}
