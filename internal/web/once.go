package web

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/queue"
)

// Keyed returns what identifies a request, however many copies of it arrive: the caller,
// the idempotency key, and a fingerprint, which is a hash of what the request asks for.
// It fails if the key or any field is invalid, so bad input never uses up a key.
func (in *Input) Keyed() (idempotency.Request, error) {
	key, err := idempotency.ParseKey(in.request.Header) // This reads the Idempotency-Key header.
	if err != nil {
		return idempotency.Request{}, KeyProblem(err)
	}
	if err := in.Err(); err != nil {
		return idempotency.Request{}, err
	}
	fingerprint, err := idempotency.Fingerprint(in.request.Method, in.request.URL.Path, in.body)
	return idempotency.Request{Caller: in.Caller.String(), Key: key, Fingerprint: fingerprint}, err
}

// Once runs work under the request's key, so that it takes effect at most once. Every
// POST of the shop goes through it. rows names the rows that the work will lock.
//
// The work says no by returning a problem, which is an error that is meant for the client.
// Some problems are refusals: final decisions, such as "too few points" or "already
// paid". A refusal is stored as the key's response. Any other error from the work leaves the
// key unused.
func (k Keys) Once(ctx context.Context, req idempotency.Request, rows queue.Rows, work idempotency.Work) (Response, error) {
	logged := recordOf(ctx) // This is the request's line in the log.
	logged.Key = req.Key

	// Requests for the same rows wait here, in memory, so that one busy row cannot take
	// every database connection. This only protects the pool, and no guarantee depends on it.
	leave, err := k.waitInQueue(ctx, req, rows)
	if err != nil {
		return Response{}, err
	}
	defer leave()

	response, err := k.Store.Do(ctx, req, func(ctx context.Context, tx pgx.Tx) (Response, error) {
		logged.Outcome = Ran
		response, err := work(ctx, tx)
		if p, ok := errors.AsType[*problem.Problem](err); ok && p.Code.Refusal {
			logged.Code = p.Code.Name
			return ProblemResponse(p) // This is a 4xx response. Do undoes the work, and stores the response.
		}
		return response, err
	})

	switch {
	case errors.Is(err, idempotency.ErrInProgress): // The client gets 409, and resends in a moment.
		return Response{}, inProgress(ctx)
	case errors.Is(err, idempotency.ErrKeyExpired): // The client gets 422, with the first status.
		logged.Outcome = Expired
		return Response{}, expiredProblem(response)
	case errors.Is(err, idempotency.ErrKeyReused): // The client gets 422.
		logged.Outcome = Reused
		return Response{}, problem.KeyReused.New("%s", sentence(err))
	case response.Replayed:
		logged.Outcome = Replayed
	}
	return response, err
}
