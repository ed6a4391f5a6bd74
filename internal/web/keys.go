package web

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/queue"
)

// Keys is the store of idempotency keys, with the queue in front of it.
type Keys struct {
	Store *idempotency.Store
	Queue *queue.Queue

	inFlight *sync.Map // the keys of the requests that are waiting or running on this server
}

// NewKeys returns a store that replays responses for ttl. timeout is a request's time limit.
//
// The shop needs READ COMMITTED, where each statement sees all that has committed before
// it. So a request that has waited for a lock sees what the lock's last holder wrote.
func NewKeys(pool *pgxpool.Pool, ttl, timeout time.Duration) Keys {
	return Keys{
		Store: idempotency.NewStore(pool, idempotency.Config{TTL: ttl, Timeout: timeout, Isolation: pgx.ReadCommitted}),
		Queue: queue.New(int(pool.Stat().MaxConns()), LimitsFor(timeout).Queue),

		inFlight: &sync.Map{},
	}
}

// KeyProblem turns an error of [idempotency.ParseKey] into a problem for the client.
func KeyProblem(err error) error {
	if errors.Is(err, idempotency.ErrKeyMissing) {
		return problem.KeyMissing.New("%s", sentence(err))
	}
	return problem.KeyInvalid.New("%s", sentence(err))
}

func inProgress(ctx context.Context) error {
	recordOf(ctx).Outcome = InProgress
	return problem.RequestInProgress.New("%s", sentence(idempotency.ErrInProgress))
}

func expiredProblem(first Response) error {
	expired := problem.KeyExpired.New("%s", sentence(idempotency.ErrKeyExpired)).With("first_status", first.Status)
	if first.Location != "" {
		return expired.With("first_location", first.Location)
	}
	return expired
}
