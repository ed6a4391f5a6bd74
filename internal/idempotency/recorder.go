package idempotency

import (
	"fmt"
	"net/http"
	"slices"
)

// A recorder holds a handler's answer back, so that nothing is sent before COMMIT.
type recorder struct {
	outer  http.Header // what outer middleware has set, such as a request id
	header http.Header // the handler's copy of it
	answer Response
	err    error
}

func newRecorder(outer http.Header) *recorder {
	return &recorder{outer: outer, header: outer.Clone()}
}

func (r *recorder) Header() http.Header { return r.header }

// WriteHeader keeps the status, and the headers that are the handler's own.
func (r *recorder) WriteHeader(status int) {
	if r.answer.Status != 0 || status < http.StatusOK { // a 1xx is not the answer
		return
	}
	own := http.Header{}
	for name, values := range r.header.Clone() {
		switch outer := r.outer[name]; {
		case len(outer) == 0 || len(values) < len(outer) || !slices.Equal(values[:len(outer)], outer):
			own[name] = values
		case len(values) > len(outer):
			own[addTo+name] = values[len(outer):]
		}
	}
	r.answer = Response{Status: status, ContentType: own.Get("Content-Type"), Location: own.Get("Location"), Header: own}
}

func (r *recorder) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if len(r.answer.Body)+len(p) > MaxBody {
		r.err = fmt.Errorf("%w of %d bytes", errAnswerTooLarge, MaxBody)
		return 0, r.err
	}
	r.answer.Body = append(r.answer.Body, p...)
	return len(p), nil
}

// Flush sends nothing. It is here for handlers that expect an [http.Flusher].
func (r *recorder) Flush() { r.WriteHeader(http.StatusOK) }

func (r *recorder) response() (Response, error) {
	r.WriteHeader(http.StatusOK)
	return r.answer, r.err
}
