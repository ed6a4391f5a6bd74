package idempotency

import (
	"context"
	"errors"
	"net/http"

	"github.com/jackc/pgx/v5"

	core "example.com/pointshop/internal/idempotency"
)

// Middleware runs each POST and PATCH under its idempotency key, and passes other
// methods through. The handler writes through [Tx] or [SQLDB]. Its answer is held
// back until COMMIT, and says what becomes of its writes:
//
//   - 2xx and 3xx: they commit, and the answer is stored.
//   - 400, 401, 403, 404, 405, 408, 413, 415, 429, 5xx, a panic, or no answer at
//     all: nothing was decided. They roll back, and the key stays unused.
//   - Any other 4xx: a refusal. They roll back, and the answer is stored.
//
// A success that ran no statement in the transaction is an error; see [NoWrites].
//
// caller returns the id of whoever sent the request, so authentication must come
// first. A key with an empty caller gets a 401.
func (s *Store) Middleware(caller func(*http.Request) string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			protected := Tx(r.Context()) != nil // by this middleware, further out
			if protected || (r.Method != http.MethodPost && r.Method != http.MethodPatch) {
				next.ServeHTTP(w, r)
				return
			}

			outcome, returned := Failed, false
			defer func() {
				if !returned {
					// A recoverer further out may answer the panic into the recorder,
					// as echo's does. The client would then hear net/http's 200.
					w.WriteHeader(http.StatusInternalServerError)
				}
				s.config.Observe(r, outcome)
			}()
			run := &handlerRun{next: next, w: w, r: r, keyless: s.config.KeyOptional && !hasKey(r)}
			answer, err := s.serve(run, caller(r))
			if errors.Is(err, errUndecided) {
				answer = run.answer
			} else if err != nil {
				answer = problemFor(r.Context(), answer, err)
			}
			outcome, returned = outcomeOf(r, answer, err), true

			switch {
			case run.bypassed == 0:
				answer.Write(w)
			case run.keyless && err == nil: // what the handler sent is true
			default:
				cutConnection(w)
			}
		})
	}
}

func (s *Store) serve(run *handlerRun, caller string) (Response, error) {
	key, keyErr := ParseKey(run.r.Header)
	switch {
	case run.keyless:
	case caller == "":
		return Response{}, core.ErrNoCaller
	case keyErr != nil:
		return Response{}, keyErr
	}
	body, err := s.readBody(run.w, run.r) // first, so that a slow client holds no connection
	if err != nil {
		return Response{}, err
	}

	work := func(ctx context.Context, tx pgx.Tx) (Response, error) {
		return decide(ctx, run.call(ctx, tx.(guardedTx), body))
	}

	if run.keyless {
		return s.doWithoutKey(run.r.Context(), work)
	}
	fingerprint, err := fingerprintRequest(run.r, body)
	if err != nil {
		return Response{}, err
	}
	return s.Do(run.r.Context(), Request{Caller: caller, Key: key, Fingerprint: fingerprint}, work)
}

func hasKey(r *http.Request) bool { return len(r.Header.Values(KeyHeader)) > 0 }
