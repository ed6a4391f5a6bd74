package idempotency

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
)

// errUndecided makes Do roll back. The client gets the handler's own response.
var errUndecided = errors.New("the handler decided nothing")

// decide says what happens after the handler has run. The first case that applies counts.
// An error rolls back and leaves the key unused. A response is stored.
func decide(ctx context.Context, run *handlerRun) (Response, error) {
	status := run.response.Status
	unprotected := !run.used && !run.keyless // Whatever the handler wrote, it wrote without the key.

	switch {
	case run.bypassed >= 400:
		return Response{}, errBypassed
	case run.bypassed != 0: // The client may have received a success, so the writes must stay.
		return outsideTransaction(ctx, errBypassed), nil
	case status == 0 && unprotected && ctx.Err() == nil: // net/http would have sent a 200.
		return outsideTransaction(ctx, errSilent+". Also, "+errUnused), nil
	case status == 0:
		return Response{}, errSilent
	case !run.used && movesTheRequest(status):
		return Response{}, errUndecided
	case status < 400 && unprotected:
		return outsideTransaction(ctx, errUnused), nil
	case run.tooLarge:
		return Response{}, errResponseTooLarge
	case decidedNothing(status):
		return Response{}, errUndecided
	default:
		return run.response, nil
	}
}

// decidedNothing reports whether a status is about the request's form or its timing.
// Such a status says nothing about what the request asks for.
func decidedNothing(status int) bool {
	return status >= 500 || slices.Contains([]int{400, 401, 403, 404, 405, 408, 413, 415, 423, 425, 429}, status)
}

// movesTheRequest reports whether a status is a redirect that a router may give.
// 303 is left out, because it says that the POST was carried out.
func movesTheRequest(status int) bool {
	return status >= 300 && status < 400 && status != http.StatusSeeOther
}

// outsideTransaction is stored in place of a success that the key did not protect.
// So the mistake is noticed at once, and a resend does not write again.
func outsideTransaction(ctx context.Context, cause mistake) Response {
	slog.ErrorContext(ctx, "idempotency: the request was not protected", "error", cause)
	response := problem{
		Status: http.StatusInternalServerError, Code: "outside_transaction",
		Detail: "The request may have taken effect, so do not repeat it under a new key. It was not protected, because " + string(cause) + ".",
	}.response()
	response.outsideTx = true
	return response
}
