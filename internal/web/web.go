// Package web is the shop's HTTP layer. It checks input, and writes JSON and errors.
// Start at [Keys.Once], which runs a handler under an idempotency key.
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

// Response is an HTTP response as a value. A handler returns it instead of writing it,
// so that it can be stored under a key before anything is sent.
type Response = idempotency.Response

// Handler serves one route, behind [Require]. If its error is a [*problem.Problem], the
// client sees it. Any other error is logged, and the client gets a 500 or a 503.
type Handler func(ctx context.Context, in *Input) (Response, error)

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	caller, ok := r.Context().Value(callerKey{}).(auth.Caller)
	if !ok { // Without this check, everybody would count as the same member.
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

// JSON returns a response with value as its body.
func JSON(status int, value any) (Response, error) {
	body, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return Response{}, fmt.Errorf("encode the response: %w", err)
	}
	return Response{Status: status, ContentType: "application/json", Body: append(body, '\n')}, nil
}

// Saved returns the response to a PUT. It is 201 if the PUT created the value, and otherwise 200.
func Saved(created bool, value any) (Response, error) {
	if created {
		return JSON(http.StatusCreated, value)
	}
	return JSON(http.StatusOK, value)
}
