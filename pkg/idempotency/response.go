package idempotency

import (
	"net/http"
	"slices"
	"strings"

	core "example.com/pointshop/internal/idempotency"
)

// Response is an HTTP response as a value, so that it can be stored before it is sent.
type Response struct {
	Status      int
	ContentType string
	Location    string
	Body        []byte
	Replayed    bool // set by [Store.Do]

	// Header has any other headers. A replay leaves out Set-Cookie, Date, and the headers
	// that belong to one connection.
	Header http.Header

	outsideTx bool // This 500 is stored, because the handler would write again on a resend.
}

// A header replaces one of the same name that outer middleware has set, unless its
// name starts with one of these marks. The marks are stored with the response.
const (
	markAdd      = "+" // Add the values after the outer ones.
	markRemove   = "-" // Remove the header.
	markSuppress = "!" // Remove the header, and keep net/http from adding its own.
)

// Write sends the response.
func (r Response) Write(w http.ResponseWriter) {
	for name, values := range r.Header {
		switch mark, bare := name[:min(1, len(name))], name[min(1, len(name)):]; mark {
		case markAdd:
			w.Header()[bare] = append(w.Header()[bare], values...)
		case markRemove:
			delete(w.Header(), bare)
		case markSuppress:
			w.Header()[bare] = nil
		default:
			w.Header()[name] = values
		}
	}
	core.Response{Status: r.Status, ContentType: r.ContentType, Location: r.Location, Body: r.Body, Replayed: r.Replayed}.Write(w)
}

// unstored are the headers that a replay must not repeat, and the two that have
// columns of their own.
var unstored = []string{
	"Set-Cookie", "Date",
	"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection", "TE", "Trailer", "Transfer-Encoding", "Upgrade",
	"Content-Type", "Location",
}

// toStore returns the part of the response that a replay repeats.
func (r Response) toStore() core.Response {
	leftOut := slices.Concat(unstored, namesIn(r.Header, "Connection"))
	header := http.Header{}
	for name, values := range r.Header {
		bare := strings.TrimPrefix(name, markAdd)
		if !slices.ContainsFunc(leftOut, func(other string) bool { return strings.EqualFold(bare, other) }) {
			header[name] = values
		}
	}
	return core.Response{Status: r.Status, ContentType: r.ContentType, Location: r.Location, Body: r.Body, Header: header, StoreFailure: r.outsideTx}
}

func fromStore(r core.Response) Response {
	return Response{Status: r.Status, ContentType: r.ContentType, Location: r.Location, Body: r.Body, Header: r.Header, Replayed: r.Replayed}
}

// namesIn reads a header whose value is a list of header names, such as Connection or Trailer.
func namesIn(header http.Header, list string) (names []string) {
	for _, item := range strings.FieldsFunc(strings.Join(header[list], ","), func(r rune) bool { return r == ',' || r == ' ' }) {
		names = append(names, http.CanonicalHeaderKey(item))
	}
	return names
}
