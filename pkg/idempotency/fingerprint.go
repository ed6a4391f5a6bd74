package idempotency

import (
	"errors"
	"net/http"
	"net/url"

	core "example.com/pointshop/internal/idempotency"
)

// Fingerprint tells a resend from a different request that has the same key. It hashes
// the method, the decoded path and the JSON body. The order of fields, white space and
// escapes do not matter. A body that is nested more than 100 levels deep is an error.
func Fingerprint(method, path string, body []byte) ([]byte, error) {
	return core.Fingerprint(method, path, body)
}

// fingerprint is the middleware's fingerprint. It also covers the query, and it
// accepts a body that is not JSON. For JSON and no query it equals [Fingerprint], so a
// route can move from Do to the middleware and keep its keys.
func (s *Store) fingerprint(r *http.Request, body []byte) ([]byte, error) {
	// Sorting the fields of a body can take thirty times its size in memory.
	if len(body) > 32<<10 {
		select {
		case s.largeBodies <- struct{}{}:
			defer func() { <-s.largeBodies }()
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}

	// Outer middleware may have removed a prefix from r.URL, or read a form out of the
	// body. Two different requests must still get different fingerprints.
	target := r.URL
	if sent, err := url.ParseRequestURI(r.RequestURI); err == nil {
		target = sent
	}
	if len(body) == 0 {
		body = []byte(r.PostForm.Encode())
	}

	// The query is joined to the method, because a decoded path may have a "?" of its own.
	method := r.Method
	if target.RawQuery != "" {
		method += "?" + target.RawQuery
	}
	if fingerprint, err := Fingerprint(method, target.Path, body); err == nil || errors.Is(err, core.ErrTooDeep) {
		return fingerprint, err
	}
	return core.FingerprintBytes(method, target.Path, body), nil
}
