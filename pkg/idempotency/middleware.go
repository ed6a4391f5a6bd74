package idempotency

import (
	"context"
	"errors"
	"net/http"

	"github.com/jackc/pgx/v5"

	core "example.com/pointshop/internal/idempotency"
)

// Middleware runs each POST and PATCH under its idempotency key, and passes other methods
// through. The handler writes through [Tx] or [SQLDB]. Its response is held back until
// COMMIT, and the status decides what happens to its writes:
//
//   - After 2xx or 3xx, the writes commit, and the response is stored.
//   - After 400, 401, 403, 404, 405, 408, 413, 415, 423, 425, 429, 5xx, a panic or no
//     response at all, the writes roll back, and the key stays unused.
//   - Any other 4xx is a refusal. The writes roll back, and the response is stored.
//
// A success that ran no statement in the transaction is an error: see [NoWrites]. But a
// 3xx other than 303 that ran none counts as a router's redirect, and leaves the key unused.
//
// caller returns the id of whoever sent the request, so authentication must come first.
// A request with a key and an empty caller gets a 401.
//
// Put recoverers and timeouts outside this middleware. If a handler writes a success and
// then panics, the 500 of a recoverer inside may never reach the middleware, and half of
// the work commits. An http.TimeoutHandler inside can hide a handler that wrote nothing.
//
// Nothing outside may read the body. The middleware usually notices if something has. It
// cannot notice for a chunked body without a Content-Type, if outer code has wrapped it.
func (s *Store) Middleware(caller func(*http.Request) string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			alreadyProtected := r.Context().Value(runKey{}) != nil
			if alreadyProtected || (r.Method != http.MethodPost && r.Method != http.MethodPatch) {
				next.ServeHTTP(w, r)
				return
			}

			outcome, panicked := Failed, true
			defer func() {
				if panicked {
					// An outer recoverer may write its 500 to our recorder, as echo's does.
					// The client would then get net/http's default, which is 200.
					w.WriteHeader(http.StatusInternalServerError)
				}
				s.config.Observe(r, outcome)
			}()
			run := &handlerRun{next: next, w: w, r: r, keyless: s.config.KeyOptional && !hasKey(r)}
			response, err := s.serve(run, caller(r))
			if errors.Is(err, errUndecided) {
				response = run.response
			} else if err != nil {
				response = problemFor(r.Context(), response, err)
			}
			outcome, panicked = outcomeOf(r, response, err), false

			switch {
			case run.bypassed == 0:
				response.Write(w)
			case run.keyless && err == nil: // The handler has sent its own success, and that is true.
			default:
				closeConnection(w)
			}
		})
	}
}

func (s *Store) serve(run *handlerRun, caller string) (response Response, err error) {
	ctx := run.r.Context()
	key, keyErr := ParseKey(run.r.Header)
	switch {
	case run.keyless:
	case caller == "":
		return Response{}, core.ErrNoCaller
	case keyErr != nil:
		return Response{}, keyErr
	}
	body, err := s.readBody(run.w, run.r) // This comes first, so that a slow client holds no connection.
	if err != nil {
		return Response{}, err
	}

	var decided Response
	work := func(ctx context.Context, tx pgx.Tx) (_ Response, err error) {
		run.call(ctx, tx.(guardedTx), body)
		decided, err = decide(ctx, run)
		return decided, err
	}
	if run.keyless {
		return s.doWithoutKey(ctx, work)
	}

	req := Request{Caller: caller, Key: key}
	if req.Fingerprint, err = s.fingerprint(run.r, body); err != nil {
		return Response{}, err
	}
	defer func() { // This also runs after a panic.
		switch {
		case run.escaped():
			response, err = s.storeApart(ctx, req, outsideTransaction(ctx, errEndedBySQL)), nil
		case err != nil && decided.outsideTx && !run.used: // The handler was so slow that the transaction timed out.
			response, err = s.storeApart(ctx, req, decided), nil
		}
	}()
	return s.Do(ctx, req, work)
}

// storeApart stores the response in a new transaction. The first one is lost, but the
// handler may have written outside it, and a resend must not write again.
func (s *Store) storeApart(ctx context.Context, req Request, response Response) Response {
	// If this fails too, the client is still told not to resend.
	_, _ = s.Do(context.WithoutCancel(ctx), req, func(context.Context, pgx.Tx) (Response, error) { return response, nil })
	return response
}

func hasKey(r *http.Request) bool { return len(r.Header.Values(KeyHeader)) > 0 }
