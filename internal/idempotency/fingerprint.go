package idempotency

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// Fingerprint tells a resend from a different request that has the same key. It hashes
// the method, the decoded path and the JSON body in a canonical form. So the order of
// fields, white space and escapes do not matter. An empty body counts as {}.
//
// Fingerprints are stored, so this function is part of the data format. If its result
// changed, a resend after the upgrade would be refused as a reused key.
func Fingerprint(method, path string, body []byte) ([]byte, error) {
	if len(body) == 0 {
		body = []byte("{}")
	}
	if tooDeep(body) {
		return nil, ErrTooDeep
	}
	// Numbers stay as they are written. RFC 8785 would round them to float64, and two
	// large amounts could then have the same fingerprint.
	canonical := jsontext.Value(body).Clone()
	err := canonical.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false))
	if err != nil {
		return nil, fmt.Errorf("fingerprint the body: %w", err)
	}
	return FingerprintBytes(method, path, canonical), nil
}

// maxDepth limits the time that sorting the fields takes. A nested value is copied once
// for each level above it.
const maxDepth = 100

// ErrTooDeep is the error of [Fingerprint] for a body with too many levels.
var ErrTooDeep = fmt.Errorf("the body is JSON that is nested more than %d deep", maxDepth)

func tooDeep(body []byte) bool {
	if bytes.Count(body, []byte("{"))+bytes.Count(body, []byte("[")) <= maxDepth {
		return false
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(body))
	for tokens.StackDepth() <= maxDepth {
		if _, err := tokens.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// FingerprintBytes is [Fingerprint] for a body that is not JSON. Every byte counts.
func FingerprintBytes(method, path string, body []byte) []byte {
	// The lengths keep the end of one part from being taken for the start of the next.
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%d:%s%s", len(method), method, len(path), path, body))
	return sum[:]
}
