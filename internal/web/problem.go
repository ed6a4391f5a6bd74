package web

import (
	"errors"
	"net/http"
	"strings"

	"example.com/pointshop/internal/database"
)

// Problem is an error that the client is meant to see (RFC 9457).
type Problem struct {
	Code   Code
	detail string
	extra  map[string]any
}

// Problem returns a problem of this kind. detail is a sentence that says what
// happened; the code adds what to do about it.
func (c Code) Problem(detail string) *Problem {
	return &Problem{Code: c, detail: detail, extra: map[string]any{}}
}

// With adds a member that a program can act on, such as order_id.
func (p *Problem) With(name string, value any) *Problem {
	p.extra[name] = value
	return p
}

func (p *Problem) Error() string {
	return p.Code.Name + ": " + p.detail
}

func (p *Problem) response() (Response, error) {
	response, err := JSON(p.Code.Status, struct {
		Type      string         `json:"type"`
		Title     string         `json:"title"`
		Status    int            `json:"status"`
		Code      string         `json:"code"`
		Detail    string         `json:"detail"`
		Retryable bool           `json:"retryable"`
		Extra     map[string]any `json:",embed"`
	}{
		"/problems/" + p.Code.Name, p.Code.Title, p.Code.Status, p.Code.Name,
		p.detail + " " + p.Code.Advice, p.Code.Retryable, p.extra,
	})
	response.ContentType = "application/problem+json"
	return response, err
}

// WriteError answers with err as a problem. The text of an error that is not a
// [*Problem] goes to the log and never to the client.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	record := recordOf(r.Context())

	problem, ok := errors.AsType[*Problem](err)
	if !ok {
		record.Err = err
		problem = InternalError.Problem("Something went wrong in the shop, and the request may or may not have taken effect.")
		if database.Unavailable(err) {
			problem = Unavailable.Problem("The database did not answer in time, and the request may or may not have taken effect.")
		}
	}
	response, err := problem.response()
	if err != nil {
		WriteError(w, r, err) // ends, since InternalError always encodes
		return
	}

	record.Code = problem.Code.Name
	if problem.Code.Retryable {
		w.Header().Set("Retry-After", "1")
	}
	response.Write(w)
}

// sentence words an error that was written for the client as a problem's detail.
func sentence(err error) string {
	text := err.Error()
	return strings.ToUpper(text[:1]) + text[1:] + "."
}
