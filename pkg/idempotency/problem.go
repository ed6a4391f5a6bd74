package idempotency

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"

	"github.com/go-json-experiment/json"

	core "example.com/pointshop/internal/idempotency"
)

// problemFor returns the middleware's own response to an error. The text of an
// unexpected error goes to the default logger, and never to the client.
func problemFor(ctx context.Context, first Response, err error) Response {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)

	switch {
	case errors.Is(err, core.ErrNoCaller):
		return final(401, "unauthenticated", "Sign in, then resend the request with the same key.")
	case errors.Is(err, errBadCaller):
		return final(400, "invalid_request", "The caller's id cannot be stored: it must be UTF-8 with no NUL, and at most 2,000 bytes.")
	case errors.Is(err, ErrKeyMissing):
		return final(400, "idempotency_key_missing", fmt.Sprintf("Send a unique key, such as a UUID: %v.", err))
	case errors.Is(err, ErrKeyInvalid):
		return final(400, "idempotency_key_invalid", fmt.Sprintf("Send a unique key, such as a UUID: %v.", err))
	case errors.Is(err, core.ErrTooDeep):
		return final(400, "invalid_request", fmt.Sprintf("The request was not run, because %v.", core.ErrTooDeep))
	case errors.Is(err, errUnread) && tooLarge:
		return final(413, "body_too_large", "The body is larger than 1 MiB.")
	case errors.Is(err, errUnread) && errors.Is(err, os.ErrDeadlineExceeded):
		return retryable(503, "unavailable", "The body did not arrive in time.")
	case errors.Is(err, errUnread):
		return final(400, "invalid_request", "The body ended before it was complete.")
	case errors.Is(err, ErrInProgress):
		return retryable(409, "request_in_progress", "A request with this key is in progress.")
	case errors.Is(err, ErrKeyExpired):
		return problem{
			Status: 422, Code: "idempotency_key_expired", FirstStatus: first.Status, FirstLocation: first.Location,
			Detail: "This key has been used, and its answer has expired. Look at what the first request did before you make a new key.",
		}.response()
	case errors.Is(err, ErrKeyReused):
		return final(422, "idempotency_key_reused",
			"This key was used for a different request, which may have succeeded. Look before you use a new key.")
	}

	slog.ErrorContext(ctx, "idempotency: the request failed", "error", err)
	cause, isMistake := errors.AsType[mistake](err)
	switch {
	case isMistake && Unavailable(err):
		return retryable(503, "unavailable", fmt.Sprintf("The request was undone, because %v.", cause))
	case isMistake:
		return retryable(500, "internal_error", fmt.Sprintf("The request was undone, because %v.", cause))
	case Unavailable(err):
		return retryable(503, "unavailable", "The request did not finish in time, and may or may not have taken effect.")
	default:
		return retryable(500, "internal_error", "Something went wrong, and the request may or may not have taken effect.")
	}
}

// A problem is a problem document (RFC 9457). Its type is not a link, because the
// service that imports this package has no page about it.
type problem struct {
	Type      string `json:"type"`
	Title     string `json:"title"`
	Status    int    `json:"status"`
	Code      string `json:"code"`
	Detail    string `json:"detail"`
	Retryable bool   `json:"retryable"`

	FirstStatus   int    `json:"first_status,omitzero"`
	FirstLocation string `json:"first_location,omitzero"`
}

func final(status int, code, detail string) Response {
	return problem{Status: status, Code: code, Detail: detail}.response()
}

func retryable(status int, code, detail string) Response {
	detail += " Wait a moment, then resend the request unchanged, with the same key."
	response := problem{Status: status, Code: code, Detail: detail, Retryable: true}.response()
	response.Header = http.Header{"Retry-After": {"1"}}
	return response
}

func (p problem) response() Response {
	p.Type, p.Title = "about:blank", http.StatusText(p.Status)
	body, _ := json.Marshal(p) // These values always encode.
	return Response{Status: p.Status, ContentType: "application/problem+json", Body: body}
}
