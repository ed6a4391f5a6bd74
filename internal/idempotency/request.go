package idempotency

import "errors"

// Request is one thing that a caller wants done, however many copies of it arrive.
type Request struct {
	// Caller says whose key it is, because two callers may choose the same key. It must
	// not be empty, even in a service that has only one caller.
	Caller string

	Key         string // from [ParseKey]
	Fingerprint []byte // from [Fingerprint]
}

var (
	// ErrInProgress means that another request with this key is still running. The
	// client should wait a moment and resend.
	ErrInProgress = errors.New("a request with this key is in progress")

	// ErrKeyReused means that the key was used for a different request.
	ErrKeyReused = errors.New("this key was used for a different request")

	// ErrKeyExpired means that this request has run, and its response has been cleared.
	// The [Response] that comes with the error has only the first Status and Location.
	// The error also matches [ErrKeyReused], because in both cases a resend cannot help.
	ErrKeyExpired error = expiredError{}

	// ErrNoCaller means that the request's Caller is empty.
	ErrNoCaller = errors.New("the request has no Caller; without one, people who choose the same key get each other's responses")
)

type expiredError struct{}

func (expiredError) Error() string { return "this key has been used, and its answer has expired" }
func (expiredError) Unwrap() error { return ErrKeyReused }

func (r Request) validate() error {
	switch {
	case r.Key == "":
		return ErrKeyMissing
	case r.Caller == "":
		return ErrNoCaller
	}
	return nil
}
