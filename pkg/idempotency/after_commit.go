package idempotency

import (
	"context"
	"log/slog"
	"runtime/debug"
	"sync"
)

// AfterCommit arranges for f to run once the request's success has committed. Use it for
// a notification or a cache entry. f runs after the connection is free, and before the
// response is sent. It never runs for a replay, a refusal or a failure. Where neither
// [Store.Middleware] nor [Store.Do] has run, f runs at once.
//
// f must use the service's own pool, and should start a goroutine for slow work. A crash
// can lose f, so work that must happen needs an outbox: see docs/outside-calls.md. A
// panic in f is logged, and the client still gets its success. The rollback of a nested
// transaction does not cancel f, so call AfterCommit after that transaction's Commit.
func AfterCommit(ctx context.Context, f func()) {
	if g, ok := fromContext[*guard](ctx, guardKey{}); ok {
		g.hooks.add(ctx, f)
	} else {
		f()
	}
}

// hooks are the functions that wait for one commit.
type hooks struct {
	mu        sync.Mutex
	waiting   []func()
	committed bool
}

func (h *hooks) add(ctx context.Context, f func()) {
	logPanic := func() {
		defer func() {
			if value := recover(); value != nil {
				slog.ErrorContext(ctx, "idempotency: a function of AfterCommit panicked", "panic", value, "stack", string(debug.Stack()))
			}
		}()
		f()
	}
	h.mu.Lock()
	h.waiting = append(h.waiting, logPanic)
	late := h.committed // A goroutine of the handler may call AfterCommit after the commit.
	h.mu.Unlock()
	if late {
		logPanic()
	}
}

// run is called once, after the commit.
func (h *hooks) run() {
	h.mu.Lock()
	h.committed = true
	waiting := h.waiting
	h.mu.Unlock()
	for _, f := range waiting {
		f()
	}
}
