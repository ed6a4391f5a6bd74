// Package web is the shop's HTTP edge: checked input in, JSON and problems out,
// and [Keys.Once], which puts a handler behind an idempotency key.
package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/idempotency"
)

// Response is an answer as a value. Handlers return one instead of writing, so
// that it can be stored under a key before anything is sent.
type Response = idempotency.Response

// Handler answers one route, behind [Require]. An error that is a
// [*problem.Problem] is shown to the client; any other is logged, and the client
// gets a 500 or a 503.
type Handler func(ctx context.Context, in *Input) (Response, error)

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	caller, ok := r.Context().Value(callerKey{}).(auth.Caller)
	if !ok { // to go on would treat everybody as one member
		WriteError(w, r, errors.New("the route has no caller: put it behind web.Require, or make it web.Public"))
		return
	}
	Public(func(ctx context.Context, in *Input) (Response, error) {
		in.Caller = caller
		return h(ctx, in)
	}).ServeHTTP(w, r)
}

// Public is a [Handler] that anybody may call. Its input has no caller.
type Public func(ctx context.Context, in *Input) (Response, error)

func (h Public) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	response, err := h(r.Context(), readInput(w, r))
	if err != nil {
		WriteError(w, r, err)
		return
	}
	response.Write(w)
}

// JSON returns an answer with value as its body.
func JSON(status int, value any) (Response, error) {
	body, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return Response{}, fmt.Errorf("encode the answer: %w", err)
	}
	return Response{Status: status, ContentType: "application/json", Body: append(body, '\n')}, nil
}

// Saved answers a PUT: 201 if it created the value, 200 if it replaced one.
func Saved(created bool, value any) (Response, error) {
	if created {
		return JSON(http.StatusCreated, value)
	}
	return JSON(http.StatusOK, value)
}
