package idempotency

import (
	"errors"
	"net/http"
)

// Outcome says what happened to a POST or a PATCH, for [Config.Observe].
type Outcome string

// These are the outcomes.
const (
	Ran        Outcome = "ran"         // The handler's success or refusal was stored.
	Replayed   Outcome = "replayed"    // A stored response was sent again.
	InProgress Outcome = "in_progress" // Another copy of the request was running.
	KeyReused  Outcome = "key_reused"  // The key had been used for a different request.
	KeyExpired Outcome = "key_expired" // The key's response had been cleared.
	NoKey      Outcome = "no_key"      // The request had no key, whatever happened next.
	Rejected   Outcome = "rejected"    // A 3xx or a 4xx left the key unused.
	Failed     Outcome = "failed"      // There was a 5xx or a panic.
	OutsideTx  Outcome = "outside_tx"  // The handler succeeded without the transaction.
)

func outcomeOf(r *http.Request, response Response, err error) Outcome {
	switch {
	case !hasKey(r):
		return NoKey
	case errors.Is(err, ErrInProgress):
		return InProgress
	case errors.Is(err, ErrKeyExpired):
		return KeyExpired
	case errors.Is(err, ErrKeyReused):
		return KeyReused
	case err != nil && response.Status < 500:
		return Rejected
	case err != nil:
		return Failed
	case response.Replayed:
		return Replayed
	case response.outsideTx:
		return OutsideTx
	default:
		return Ran
	}
}
