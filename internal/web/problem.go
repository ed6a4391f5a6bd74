package web

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/problem"
)

// WriteError sends err as a problem. The text of an error that is not a
// [*problem.Problem] goes to the log and never to the client.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	record := recordOf(r.Context())

	p, ok := errors.AsType[*problem.Problem](err)
	if !ok {
		record.Err = err
		p = problem.InternalError.New("Something went wrong in the shop, and the request may or may not have taken effect.")
		if idempotency.Unavailable(err) {
			p = problem.Unavailable.New("The database did not answer in time, and the request may or may not have taken effect.")
		}
	}
	response, err := ProblemResponse(p)
	if err != nil {
		WriteError(w, r, err) // This cannot loop, because InternalError always encodes.
		return
	}

	record.Code = p.Code.Name
	if p.Code.Retryable {
		w.Header().Set("Retry-After", "1")
	}
	response.Write(w)
}

// ExplainCode serves the URL that is in the type field of a problem.
func ExplainCode(_ context.Context, in *Input) (Response, error) {
	code, ok := problem.Find(in.Path("code"))
	if !ok {
		return Response{}, problem.NotFound.New("There is no such problem code.")
	}
	return JSON(http.StatusOK, code)
}

// ProblemResponse returns p as a response, for a caller that stores it before it is sent.
func ProblemResponse(p *problem.Problem) (Response, error) {
	response, err := JSON(p.Code.Status, p)
	response.ContentType = "application/problem+json"
	return response, err
}

// sentence turns the text of an error into a sentence, for the detail of a problem.
func sentence(err error) string {
	text := err.Error()
	return strings.ToUpper(text[:1]) + text[1:] + "."
}
