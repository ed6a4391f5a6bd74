package web

import (
	"context"
	"net/http"
	"time"

	"example.com/pointshop/internal/database"
)

// Limits are the shop's time limits. All of them follow from a request's deadline.
type Limits struct {
	Request time.Duration // This is the deadline, and also the limit for one statement or COMMIT.
	Pool    time.Duration // This limits one wait for a connection.
	Queue   time.Duration // This limits the wait for a slot in the queue.
	Whole   time.Duration // This limits the time until the response is written, and so also a shutdown.
}

// LimitsFor works out the limits from the deadline.
func LimitsFor(request time.Duration) Limits {
	return Limits{
		Request: request,
		// A request that gets a connection or a slot must have time left to use it.
		Pool:  request / 10,
		Queue: request * 3 / 4,
		// A request may use up its deadline, and its commit may take that long again.
		// The four seconds let a last statement finish, and the transaction roll back.
		Whole: 2*request + 4*time.Second,
	}
}

// Deadline gives each request one deadline, which covers its waits for a slot, a
// connection and locks.
func Deadline(timeout time.Duration) func(http.Handler) http.Handler {
	limits := LimitsFor(timeout)
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(database.LimitPoolWait(r.Context(), limits.Pool), limits.Request)
			defer cancel()
			next.ServeHTTP(w, r.WithContext(ctx))
		})
	}
}
