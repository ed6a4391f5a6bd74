// Package problem has the errors that a client is meant to see, and the list of
// their codes.
package problem

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
)

// Problem is one such error. As JSON it is a problem document (RFC 9457).
type Problem struct {
	Code   Code
	detail string
	extra  map[string]any
}

// New returns a problem of this kind. The detail is a sentence that says what
// happened. The code adds what to do about it.
func (c Code) New(detail string, args ...any) *Problem {
	return &Problem{Code: c, detail: fmt.Sprintf(detail, args...), extra: map[string]any{}}
}

// With adds a field that a program can act on, such as order_id.
func (p *Problem) With(name string, value any) *Problem {
	p.extra[name] = value
	return p
}

// Is reports whether err is a problem with this code.
func Is(err error, code Code) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Code == code
}

func (p *Problem) Error() string {
	return p.Code.Name + ": " + p.detail
}

// MarshalJSON returns the problem document.
func (p *Problem) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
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
	}, json.Deterministic(true))
}
