package web

import (
	"context"
	"errors"
	"time"

	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/queue"
)

// shortWait is enough to get a slot, unless a row is locked for unusually long.
const shortWait = 100 * time.Millisecond

// waitInQueue returns when the request may take a database connection. The caller
// calls leave when it has finished.
func (k Keys) waitInQueue(ctx context.Context, req idempotency.Request, rows queue.Rows) (leave func(), err error) {
	leaveQueue, err := k.Queue.Admit(ctx, rows.Member)
	if err != nil {
		return nil, turnedAway(ctx, err)
	}
	// A copy that waits here has not claimed its key, so only this map can reveal its twin.
	name := [2]string{req.Caller, req.Key}
	_, isTwin := k.inFlight.LoadOrStore(name, true)
	forget := func() {
		if !isTwin {
			k.inFlight.Delete(name)
		}
		leaveQueue()
	}

	freeSlots, err := k.waitForSlots(ctx, req, rows, isTwin)
	if err != nil {
		forget()
		return nil, err
	}
	return func() { freeSlots(); forget() }, nil
}

// waitForSlots waits for a slot at each row. A replay and a twin lock no rows, so they
// should not wait behind a busy one. To recognise a replay takes a query, so that is
// done only after a short wait has failed.
func (k Keys) waitForSlots(ctx context.Context, req idempotency.Request, rows queue.Rows, isTwin bool) (free func(), err error) {
	start := time.Now()
	deadline := start.Add(k.Queue.MaxWait)

	free, err = k.Queue.Wait(ctx, rows, start.Add(min(shortWait, k.Queue.MaxWait)))
	if errors.Is(err, queue.ErrTimeout) {
		if k.isReplay(ctx, req, deadline) {
			return func() {}, nil
		}
		if isTwin {
			return nil, inProgress(ctx)
		}
		free, err = k.Queue.Wait(ctx, rows, deadline)
	}
	if err != nil {
		return nil, turnedAway(ctx, err)
	}
	return free, nil
}

// isReplay reports whether the key has a stored response. After an error it reports
// false, which is safe: the request then waits like a new one.
func (k Keys) isReplay(ctx context.Context, req idempotency.Request, deadline time.Time) bool {
	free, err := k.Queue.WaitToRead(ctx, deadline)
	if err != nil {
		return false
	}
	defer free()
	_, found, _ := k.Store.Lookup(ctx, req.Caller, req.Key)
	return found
}

// WaitWithoutKey waits for a slot at each row, for a request that has no key.
func (k Keys) WaitWithoutKey(ctx context.Context, rows queue.Rows) (leave func(), err error) {
	if leave, err = k.Queue.Wait(ctx, rows, time.Now().Add(k.Queue.MaxWait)); err != nil {
		return nil, turnedAway(ctx, err)
	}
	return leave, nil
}

func turnedAway(ctx context.Context, err error) error {
	if errors.Is(err, context.Canceled) {
		return err // The client has hung up.
	}
	recordOf(ctx).Outcome = TurnedAway
	return problem.Unavailable.New("Too many requests are waiting for this account or product, so this copy was not run.")
}
