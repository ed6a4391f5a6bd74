package web

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/problem"
)

// MaxBody is the largest body that the shop reads.
const MaxBody = 64 << 10

// maxFaults keeps the answer to a body of ten thousand wrong fields short.
const maxFaults = 20

// Input is a request's path, query and JSON body. A handler asks for each value
// that it takes and then calls [Input.Err], so that the client hears of every
// fault at once. Whatever was sent but not asked for is a fault too.
type Input struct {
	Caller auth.Caller

	request *http.Request
	body    []byte
	fields  map[string]jsontext.Value
	query   url.Values

	askedFields []string
	askedQuery  []string
	faults      []problem.Fault
	unreadable  error // set if there are no fields to speak of
}

func readInput(w http.ResponseWriter, r *http.Request) *Input {
	in := &Input{request: r}

	var err error
	if in.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		in.reject("query", "must be percent-encoded name=value pairs joined by &")
	}
	if r.Method == http.MethodPost || r.Method == http.MethodPut {
		if in.body, in.unreadable = ReadBody(w, r); in.unreadable == nil {
			in.fields, in.unreadable = parseObject(in.body)
		}
	}
	return in
}

// Err returns a problem that lists the faults in the request, or nil.
func (in *Input) Err() error {
	if in.unreadable != nil {
		return in.unreadable
	}
	faults := slices.Concat(
		in.faults,
		unasked(in.fields, in.askedFields, "field"),
		unasked(in.query, in.askedQuery, "query parameter"),
	)
	if len(faults) == 0 {
		return nil
	}
	return problem.InvalidFields(faults[:min(len(faults), maxFaults)])
}

// Invalid returns the problem for a request with one fault.
func Invalid(field, detail string) error {
	return problem.Invalid(printable(field), detail)
}

func (in *Input) reject(field, detail string) {
	in.faults = append(in.faults, problem.Fault{Field: field, Detail: detail})
}

func unasked[V any](sent map[string]V, asked []string, noun string) (faults []problem.Fault) {
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		if len(faults) < maxFaults && !slices.Contains(asked, name) {
			takes := cmp.Or(strings.Join(asked, ", "), "none")
			faults = append(faults, problem.Fault{Field: printable(name), Detail: "is not a " + noun + " of this request, which takes " + takes})
		}
	}
	return faults
}

// printable makes a name that the client chose fit to quote back.
func printable(name string) string {
	return fmt.Sprintf("%.64s", strings.ToValidUTF8(name, "?"))
}

// ReadBody returns the request's body, without the byte-order mark and the
// white space that editors put around JSON.
func ReadBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	const tooLarge = "The body is larger than 64 KiB."
	if r.ContentLength > MaxBody {
		w.Header().Set("Connection", "close") // or net/http would wait for the body first
		return nil, problem.BodyTooLarge.New(tooLarge)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, problem.BodyTooLarge.New(tooLarge)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		// Not a 400, on which a client gives up: an earlier copy may have succeeded.
		return nil, problem.Unavailable.New("The body did not arrive in time.")
	}
	if err != nil {
		return nil, Invalid("body", "ended before it was complete")
	}
	return bytes.TrimRight(bytes.TrimPrefix(body, []byte("\uFEFF")), " \t\r\n"), nil
}

// parseObject splits a JSON object into its fields. Unlike encoding/json, this
// parser refuses a repeated field, so one fingerprint cannot mean two orders.
func parseObject(body []byte) (map[string]jsontext.Value, error) {
	if len(body) == 0 {
		return nil, nil
	}
	if !utf8.Valid(body) {
		return nil, Invalid("body", "is not UTF-8 text; save or send it as UTF-8")
	}

	var fields map[string]jsontext.Value
	err := json.Unmarshal(body, &fields)
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)

	switch {
	case isSyntax && errors.Is(err, jsontext.ErrDuplicateName):
		return nil, Invalid(syntax.JSONPointer.LastToken(), "is sent more than once")
	case isSyntax:
		before := body[:syntax.ByteOffset]
		line := 1 + bytes.Count(before, []byte("\n"))
		column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
		return nil, Invalid("body", fmt.Sprintf("stops being valid JSON at line %d, column %d; "+
			"it must be one flat object in UTF-8, with straight double quotes, no comments and no trailing comma or text", line, column))
	case err != nil || fields == nil:
		return nil, Invalid("body", "must be a JSON object, in braces")
	}
	return fields, nil
}
