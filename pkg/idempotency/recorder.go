package idempotency

import (
	"net/http"
	"slices"
	"strings"
)

// A recorder holds a handler's response back, so that nothing is sent before COMMIT.
type recorder struct {
	outer    http.Header // what outer middleware has set, such as a request id
	header   http.Header // the handler's copy of it
	response Response
	tooLarge bool
	silent   bool
}

func newRecorder(outer http.Header) *recorder {
	return &recorder{outer: outer.Clone(), header: outer.Clone()}
}

func (r *recorder) Header() http.Header { return r.header }

// WriteHeader keeps the first status, as net/http does. But nothing has been sent
// yet, so a later 5xx, as from a recoverer or a timeout, replaces the response.
func (r *recorder) WriteHeader(status int) {
	switch first := r.response.Status; {
	case status < 200: // A 1xx is not the final response.
	case first == 0:
		own := r.changes()
		r.response = Response{Status: status, ContentType: own.Get("Content-Type"), Location: own.Get("Location"), Header: own}
	case first < 500 && status >= 500:
		r.response = Response{Status: status} // The earlier headers belonged to the success.
	}
}

// changes returns what the handler has done to the outer headers.
func (r *recorder) changes() http.Header {
	own := http.Header{}
	for name, values := range r.header.Clone() {
		switch outer, set := r.outer[name]; {
		case len(values) == 0 || (name == "Content-Type" && values[0] == ""):
			own[markSuppress+name] = []string{""}
		case !set || len(values) < len(outer) || !slices.Equal(values[:len(outer)], outer):
			own[name] = values
		case len(values) > len(outer):
			own[markAdd+name] = values[len(outer):]
		}
	}
	for name := range r.outer {
		if _, kept := r.header[name]; !kept {
			own[markRemove+name] = []string{""}
		}
	}
	return own
}

func (r *recorder) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	// An http.TimeoutHandler makes exactly this call if its handler wrote nothing.
	r.silent = p == nil && r.response.Body == nil && r.response.Status == http.StatusOK && r.response.ContentType == ""
	if len(r.response.Body)+len(p) > MaxBody {
		r.tooLarge = true
		return 0, errResponseTooLarge
	}
	r.response.Body = append(r.response.Body, p...)
	return len(p), nil
}

// Flush sends nothing. It is here for handlers that expect an [http.Flusher].
func (r *recorder) Flush() { r.WriteHeader(http.StatusOK) }

// result returns the response with its trailers, which are set after the body.
func (r *recorder) result() Response {
	if r.silent && r.response.Status == http.StatusOK {
		return Response{}
	}
	if r.response.Header == nil {
		return r.response
	}
	declared := namesIn(r.response.Header, "Trailer")
	for name, values := range r.header {
		if bare, marked := strings.CutPrefix(name, http.TrailerPrefix); marked || slices.Contains(declared, name) {
			delete(r.response.Header, bare)
			r.response.Header[http.TrailerPrefix+bare] = values
		}
	}
	return r.response
}
