package web

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/pointshop/internal/problem"
)

// MaxBody is the largest body that the shop reads.
const MaxBody = 64 << 10

// ReadBody returns the request's body, without the byte-order mark and the
// white space that editors put around JSON.
func ReadBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	const tooLarge = "The body is larger than 64 KiB."
	if r.ContentLength > MaxBody {
		w.Header().Set("Connection", "close") // Otherwise net/http would wait for the body before it responds.
		return nil, problem.BodyTooLarge.New(tooLarge)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, problem.BodyTooLarge.New(tooLarge)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		// A 400 would make the client give up, although an earlier copy may have succeeded.
		return nil, problem.Unavailable.New("The body did not arrive in time.")
	}
	if err != nil {
		return nil, problem.Invalid("body", "ended before it was complete")
	}
	return bytes.TrimRight(bytes.TrimPrefix(body, []byte("\uFEFF")), " \t\r\n"), nil
}

// parseObject splits a JSON object into its fields. Unlike encoding/json, this
// parser refuses a repeated field, which two parsers could read in different ways.
func parseObject(body []byte) (map[string]jsontext.Value, error) {
	if len(body) == 0 {
		return nil, nil
	}
	if !utf8.Valid(body) {
		return nil, problem.Invalid("body", "is not UTF-8 text; save or send it as UTF-8, and uncompressed")
	}

	var fields map[string]jsontext.Value
	err := json.Unmarshal(body, &fields)
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)

	switch {
	case isSyntax && errors.Is(err, jsontext.ErrDuplicateName):
		return nil, problem.Invalid(printable(syntax.JSONPointer.LastToken()), "is sent more than once")
	case isSyntax:
		before := body[:syntax.ByteOffset]
		line := 1 + bytes.Count(before, []byte("\n"))
		column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
		return nil, problem.Invalid("body", fmt.Sprintf("stops being valid JSON at line %d, column %d; "+
			"it must be one flat object in UTF-8, with straight double quotes, no comments and no trailing comma or text", line, column))
	case err != nil || fields == nil:
		return nil, problem.Invalid("body", "must be a JSON object, in braces")
	}
	return fields, nil
}
