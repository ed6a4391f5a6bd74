package database

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// maxWaiting limits the memory that overload takes, at about 100 KiB for each request.
// A pool cannot serve many more than this before their wait times out.
const maxWaiting = 1000

// LimitPoolWait returns a context in which each wait for a connection ends after
// limit. Suppose that a request could wait until its deadline. Under overload, each
// request would then get its connection just as its time ran out, and none would finish.
func LimitPoolWait(ctx context.Context, limit time.Duration) context.Context {
	return context.WithValue(ctx, waitLimitKey{}, limit)
}

type (
	waitLimitKey struct{}
	endWaitKey   struct{}
)

// waitLimiter applies that limit. The pool calls it before and after each wait.
type waitLimiter struct{ waiting atomic.Int64 }

func (w *waitLimiter) TraceAcquireStart(ctx context.Context, _ *pgxpool.Pool, _ pgxpool.TraceAcquireStartData) context.Context {
	limit, ok := ctx.Value(waitLimitKey{}).(time.Duration)
	if !ok {
		return ctx
	}
	if w.waiting.Add(1) > maxWaiting {
		limit = 0
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	return context.WithValue(ctx, endWaitKey{}, cancel)
}

func (w *waitLimiter) TraceAcquireEnd(ctx context.Context, _ *pgxpool.Pool, _ pgxpool.TraceAcquireEndData) {
	if cancel, ok := ctx.Value(endWaitKey{}).(context.CancelFunc); ok {
		cancel()
		w.waiting.Add(-1)
	}
}
