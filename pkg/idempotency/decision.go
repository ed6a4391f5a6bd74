package idempotency

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
)

// errUndecided makes Do roll back. The client gets the handler's own answer.
var errUndecided = errors.New("the handler decided nothing")

const (
	errSilent = mistake("the handler wrote no status and no body; " +
		"have it call WriteHeader, with 204 if it has no body, or use the adapter for your framework from adopt.md")
	errBypassed = mistake("the handler answered past the middleware; " +
		"use the adapter for your framework from adopt.md")
	errUnused = mistake("the handler did not use the key's transaction; " +
		"write through idempotency.Tx or idempotency.SQLDB, or call idempotency.NoWrites if it writes nothing")
	errUnended = mistake("the handler began a transaction on SQLDB, and neither committed it nor rolled it back")
)

// decide says what becomes of a handler's run. The first case that applies counts.
// An error rolls back and leaves the key unused; an answer is stored.
func decide(ctx context.Context, run *handlerRun) (Response, error) {
	status := run.answer.Status
	outside := !run.used && !run.keyless // whatever it wrote, the key does not protect it

	switch {
	case run.bypassed >= 400:
		return Response{}, errBypassed
	case run.bypassed != 0: // the client may have heard a success, so the writes stay
		return outsideTransaction(ctx, errBypassed), nil
	case run.tooLarge:
		return Response{}, errAnswerTooLarge
	case status == 0 && outside: // net/http would have called that a success
		return outsideTransaction(ctx, errSilent+". Also, "+errUnused), nil
	case status == 0:
		return Response{}, errSilent
	case decidedNothing(status), !run.used && movesTheRequest(status):
		return Response{}, errUndecided
	case status >= 400:
		return run.answer, nil
	case outside:
		return outsideTransaction(ctx, errUnused), nil
	case run.unended:
		return Response{}, errUnended
	default:
		return run.answer, nil
	}
}

// decidedNothing reports whether a status is about the request's form or its
// timing, and not a judgement on what it asks for.
func decidedNothing(status int) bool {
	return status >= 500 || slices.Contains([]int{400, 401, 403, 404, 405, 408, 413, 415, 429}, status)
}

// movesTheRequest reports whether a status is a redirect that a router may give.
// 303 is left out, because it says that the POST was carried out.
func movesTheRequest(status int) bool {
	return status >= 300 && status < 400 && status != http.StatusSeeOther
}

// outsideTransaction is stored in place of a success that the key did not protect.
// So the mistake shows at once, and a resend writes nothing more.
func outsideTransaction(ctx context.Context, cause mistake) Response {
	slog.ErrorContext(ctx, "idempotency: the request was not protected", "error", cause)
	answer := problem{
		Status: http.StatusInternalServerError, Code: "outside_transaction",
		Detail: "The request may have taken effect, so do not repeat it under a new key. It was not protected, because " + string(cause) + ".",
	}.response()
	answer.outsideTx = true
	return answer
}
