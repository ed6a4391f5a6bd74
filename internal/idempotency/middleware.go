package idempotency

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/jackc/pgx/v5"
)

// MaxBody is the largest body that [Store.Middleware] takes, in a request and in
// an answer. Both are held in memory.
const MaxBody = 1 << 20

// Middleware runs each POST and PATCH under its idempotency key, and passes other
// methods through. The handler writes through [Tx]. Its answer is held back until
// COMMIT, and its status says what becomes of its writes:
//
//   - 2xx and 3xx: they commit, and the answer is stored.
//   - 400, 401, 403, 404, 405, 408, 413, 415, 429, 5xx, or a panic: nothing was
//     decided. They roll back, and the key stays unused.
//   - Any other 4xx: a refusal. They roll back, and the answer is stored.
//
// caller returns the id of whoever sent the request, so authentication must come
// first. A request with an empty caller gets a 401.
func (s *Store) Middleware(caller func(*http.Request) string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			protected := Tx(r.Context()) != nil // by this middleware, further out
			if protected || (r.Method != http.MethodPost && r.Method != http.MethodPatch) {
				next.ServeHTTP(w, r)
				return
			}
			answer, err := s.serve(w, r, caller(r), next)
			if err != nil {
				answer = problemFor(r.Context(), err)
			}
			answer.Write(w)
		})
	}
}

// Tx returns the transaction that holds this request's key. It is nil where
// [Store.Middleware] has not run, as in a GET.
func Tx(ctx context.Context) pgx.Tx {
	tx, _ := ctx.Value(txKey{}).(pgx.Tx)
	return tx
}

type txKey struct{}

func (s *Store) serve(w http.ResponseWriter, r *http.Request, caller string, next http.Handler) (Response, error) {
	if caller == "" {
		return Response{}, errNoCaller
	}
	key, err := ParseKey(r.Header)
	if err != nil {
		return Response{}, err
	}
	body, err := readBody(w, r) // first, so that a slow client holds no connection
	if err != nil {
		return Response{}, fmt.Errorf("%w: %w", errUnread, err)
	}

	// A plain form that outer middleware has parsed can still be told from another.
	if len(body) == 0 && r.ContentLength > 0 && (len(r.PostForm) == 0 || r.MultipartForm != nil) {
		return Response{}, errors.New("something has read the body before the middleware, which must come first")
	}

	recorded := newRecorder(w.Header())
	req := Request{Caller: caller, Key: key, Fingerprint: fingerprintRequest(r, body)}

	answer, err := s.Do(r.Context(), req, func(ctx context.Context, tx pgx.Tx) (Response, error) {
		inner := r.WithContext(context.WithValue(ctx, txKey{}, tx))
		inner.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(recorded, inner)

		answer, err := recorded.response()
		if err == nil && decidedNothing(answer.Status) {
			err = errUndecided
		}
		return answer, err
	})
	if errors.Is(err, errUndecided) {
		return recorded.response()
	}
	return answer, err
}

// errUndecided makes Do roll back, and never reaches the client.
var errUndecided = errors.New("the handler decided nothing")

// decidedNothing reports whether a status is about the request's form or its
// timing, and not a judgement on what it asks for.
func decidedNothing(status int) bool {
	return status >= 500 || slices.Contains([]int{400, 401, 403, 404, 405, 408, 413, 415, 429}, status)
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > MaxBody {
		return nil, &http.MaxBytesError{Limit: MaxBody}
	}
	if r.Body == nil { // in a request that a test has made
		return nil, nil
	}
	return io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBody))
}
