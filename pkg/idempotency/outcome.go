package idempotency

import (
	"errors"
	"net/http"
)

// Outcome is what became of a POST or a PATCH, for [Config.Observe].
type Outcome string

// The outcomes. A request without a key is always NoKey, whatever became of it.
const (
	Ran        Outcome = "ran"         // the handler's success or refusal was stored
	Replayed   Outcome = "replayed"    // a stored answer was given again
	InProgress Outcome = "in_progress" // another copy was running
	KeyReused  Outcome = "key_reused"  // the key had answered a different request
	KeyExpired Outcome = "key_expired" // the key's answer had been cleared
	NoKey      Outcome = "no_key"
	Rejected   Outcome = "rejected"   // a 3xx or a 4xx that leaves the key unused
	Failed     Outcome = "failed"     // a 5xx or a panic
	OutsideTx  Outcome = "outside_tx" // the handler succeeded without the transaction
)

func outcomeOf(r *http.Request, answer Response, err error) Outcome {
	switch {
	case !hasKey(r):
		return NoKey
	case errors.Is(err, ErrInProgress):
		return InProgress
	case errors.Is(err, ErrKeyExpired):
		return KeyExpired
	case errors.Is(err, ErrKeyReused):
		return KeyReused
	case err != nil && answer.Status < 500:
		return Rejected
	case err != nil:
		return Failed
	case answer.Replayed:
		return Replayed
	case answer.outsideTx:
		return OutsideTx
	default:
		return Ran
	}
}
