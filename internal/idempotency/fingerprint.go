package idempotency

import (
	"crypto/sha256"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// Fingerprint tells a resend from a different request under the same key. It
// hashes the method, the decoded path and the JSON body in canonical form, so
// field order, white space and escapes do not matter. No body counts as {}.
//
// Fingerprints are stored, which makes this function part of the data format:
// change it, and retries that span the upgrade are refused as reused keys.
func Fingerprint(method, path string, body []byte) ([]byte, error) {
	if len(body) == 0 {
		body = []byte("{}")
	}
	// Numbers stay as written. RFC 8785 would round them to float64, which gives
	// two large amounts one fingerprint.
	canonical := jsontext.Value(body).Clone()
	err := canonical.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false))
	if err != nil {
		return nil, fmt.Errorf("fingerprint the body: %w", err)
	}

	// The lengths keep the end of one part from passing as the start of the next.
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%d:%s%s", len(method), method, len(path), path, []byte(canonical)))
	return sum[:], nil
}
