package idempotency

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
)

// ReplayedHeader marks a response that an earlier request stored.
const ReplayedHeader = "Idempotent-Replayed"

// Response is an HTTP response as a value, so that it can be stored before it is sent.
type Response struct {
	Status      int
	ContentType string
	Location    string
	Body        []byte
	Header      http.Header // any other headers
	Replayed    bool        // set by [Store.Do]

	// StoreFailure allows a 5xx status to be stored like a success. The middleware sets it
	// when a handler has written outside the transaction, so that no resend writes again.
	StoreFailure bool
}

// IsRefusal reports whether the status is 4xx.
func (r Response) IsRefusal() bool { return r.Status >= 400 && r.Status < 500 }

// validate rejects a 5xx. It tells the client to resend, so if it were stored, the
// client would get it again for ever.
func (r Response) validate() error {
	if r.Status < 200 || (r.Status >= 500 && !r.StoreFailure) {
		return fmt.Errorf("the work returned status %d, which is neither a success nor a refusal", r.Status)
	}
	return nil
}

// Write sends the response.
func (r Response) Write(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.Header)
	if r.ContentType != "" {
		w.Header().Set("Content-Type", r.ContentType)
	}
	if r.Location != "" {
		w.Header().Set("Location", r.Location)
	}
	if r.Replayed {
		w.Header().Set(ReplayedHeader, "true")
	}
	w.WriteHeader(r.Status)
	_, _ = w.Write(r.Body) // A client that has gone will resend.
}

// encodedHeader returns the headers in the form of a URL's query. That form keeps every
// byte, which JSON and a plain text column would not.
func (r Response) encodedHeader() string { return url.Values(r.Header).Encode() }

func decodeHeader(encoded string) (http.Header, error) {
	if encoded == "" {
		return nil, nil
	}
	values, err := url.ParseQuery(encoded)
	return http.Header(values), err
}
