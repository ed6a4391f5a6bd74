package idempotency

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"

	"github.com/go-json-experiment/json"
)

var (
	errNoCaller       = errors.New("the request has no caller")
	errUnread         = errors.New("cannot read the body")
	errAnswerTooLarge = errors.New("the answer is over the limit")
)

// problemFor returns the middleware's own answer to an error. The text of an
// unexpected error goes to the default logger, and never to the client.
func problemFor(ctx context.Context, err error) Response {
	const resend = " Wait a moment, then resend the request unchanged, with the same key."
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)

	switch {
	case errors.Is(err, errNoCaller):
		return problem(401, "unauthenticated", "Sign in, then resend the request with the same key.")
	case errors.Is(err, ErrKeyMissing):
		return problem(400, "idempotency_key_missing", fmt.Sprintf("Send a unique key, such as a UUID: %v.", err))
	case errors.Is(err, ErrKeyInvalid):
		return problem(400, "idempotency_key_invalid", fmt.Sprintf("Send a unique key, such as a UUID: %v.", err))
	case tooLarge:
		return problem(413, "body_too_large", "The body is larger than 1 MiB.")
	case errors.Is(err, errUnread) && errors.Is(err, os.ErrDeadlineExceeded):
		return problem(503, "unavailable", "The body did not arrive in time."+resend)
	case errors.Is(err, errUnread):
		return problem(400, "invalid_request", "The body ended before it was complete.")
	case errors.Is(err, ErrInProgress):
		return problem(409, "request_in_progress", "A request with this key is in progress."+resend)
	case errors.Is(err, ErrKeyReused):
		return problem(422, "idempotency_key_reused",
			"This key was used for a different request, which may have succeeded. Look before you use a new key.")
	}

	slog.ErrorContext(ctx, "idempotency: the request failed", "error", err)
	switch {
	case errors.Is(err, errAnswerTooLarge):
		return problem(500, "internal_error", "The answer is larger than 1 MiB and cannot be stored, so the request was undone.")
	case Unavailable(err):
		return problem(503, "unavailable", "The database did not answer in time, and the request may or may not have taken effect."+resend)
	default:
		return problem(500, "internal_error", "Something went wrong, and the request may or may not have taken effect."+resend)
	}
}

// problem returns a problem document (RFC 9457).
func problem(status int, code, detail string) Response {
	retryable := status == http.StatusConflict || status >= 500
	answer := Response{Status: status, ContentType: "application/problem+json"}
	if retryable {
		answer.Header = http.Header{"Retry-After": {"1"}}
	}
	answer.Body, _ = json.Marshal(map[string]any{ // these values always encode
		"type": "/problems/" + code, "title": http.StatusText(status), "status": status,
		"code": code, "detail": detail, "retryable": retryable,
	}, json.Deterministic(true))
	return answer
}
