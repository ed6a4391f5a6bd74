package web

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/idempotency"
)

// Outcome is what an idempotency key did to a request.
type Outcome string

// The outcomes, as they appear in logs and metrics.
const (
	Ran        Outcome = "ran"
	Replayed   Outcome = "replayed"
	InProgress Outcome = "in_progress"
	Reused     Outcome = "reused"
)

// Once runs work under the request's idempotency key. Every POST ends with it,
// after reading its fields. Bad input is refused first, so it never uses up a key.
//
// If work fails with a refusal, such as [InsufficientPoints], that is stored as
// the key's answer. Any other error leaves the key unused.
func Once(ctx context.Context, keys *idempotency.Store, in *Input, work idempotency.Work) (Response, error) {
	key, err := idempotency.ParseKey(in.request.Header)
	if errors.Is(err, idempotency.ErrKeyMissing) {
		return Response{}, KeyMissing.Problem(sentence(err))
	}
	if err != nil {
		return Response{}, KeyInvalid.Problem(sentence(err))
	}
	if err := in.Err(); err != nil {
		return Response{}, err
	}
	fingerprint, err := idempotency.Fingerprint(in.request.Method, in.request.URL.Path, in.body)
	if err != nil {
		return Response{}, err
	}

	record := recordOf(ctx)
	record.Key = key
	request := idempotency.Request{Caller: in.Caller.String(), Key: key, Fingerprint: fingerprint}

	answer, err := keys.Do(ctx, request, func(ctx context.Context, tx pgx.Tx) (Response, error) {
		record.Outcome = Ran
		answer, err := work(ctx, tx)
		if problem, ok := errors.AsType[*Problem](err); ok && problem.Code.Refusal {
			record.Code = problem.Code.Name
			return problem.response()
		}
		return answer, err
	})

	switch {
	case errors.Is(err, idempotency.ErrInProgress):
		record.Outcome = InProgress
		return Response{}, RequestInProgress.Problem(sentence(err))
	case errors.Is(err, idempotency.ErrKeyReused):
		record.Outcome = Reused
		return Response{}, KeyReused.Problem(sentence(err))
	case answer.Replayed:
		record.Outcome = Replayed
	}
	return answer, err
}
