package idempotency

import "net/http"

// ReplayedHeader marks an answer that was stored by an earlier request.
const ReplayedHeader = "Idempotent-Replayed"

// Response is an HTTP answer as a value, so that it can be stored before it is sent.
type Response struct {
	Status      int
	ContentType string
	Location    string
	Body        []byte
	Replayed    bool // set by [Store.Do]
}

// Write sends the response.
func (r Response) Write(w http.ResponseWriter) {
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
	_, _ = w.Write(r.Body) // a client that has gone will resend
}
