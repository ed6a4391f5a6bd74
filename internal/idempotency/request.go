package idempotency

import "errors"

// Request is one thing that a caller wants done, however many copies of it arrive.
type Request struct {
	// Caller is whose key it is, since two callers may choose the same key. Leave
	// it empty only in a service with one caller: everybody who shares a Caller
	// can be replayed the answers of the others.
	Caller string

	Key         string // from [ParseKey]; never empty
	Fingerprint []byte // from [Fingerprint]
}

var (
	// ErrInProgress means that a twin, another request with this key, is
	// running. The client should wait a moment and resend.
	ErrInProgress = errors.New("a request with this key is in progress")

	// ErrKeyReused means that the key has answered a different request.
	ErrKeyReused = errors.New("this key was used for a different request")
)
