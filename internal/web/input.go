package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/problem"
)

// maxFaults keeps the response short, even if a body has ten thousand wrong fields.
const maxFaults = 20

// Input is a request's path, query and JSON body. A handler asks for each value that it
// needs, and then calls [Input.Err]. So the client learns of all its faults in one
// response. A field that the client sent and the handler did not ask for is also a fault.
type Input struct {
	Caller auth.Caller

	request *http.Request
	body    []byte
	fields  map[string]jsontext.Value
	query   url.Values

	askedFields []string
	askedQuery  []string
	faults      []problem.Fault
	unreadable  error // If this is set, it is reported instead of the faults.
}

// addedByBrowsers matches the query parameters that bypass caches or track links. The shop ignores them.
var addedByBrowsers = regexp.MustCompile(`^(_|_?(t|ts|cb)|_dc|_ga|_gl|utm_\w+|\w+clid|\d+)$`)

func readInput(w http.ResponseWriter, r *http.Request) *Input {
	in := &Input{request: r}

	var err error
	if in.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		in.reject("query", "must be percent-encoded name=value pairs joined by &")
	}
	maps.DeleteFunc(in.query, func(name string, _ []string) bool { return addedByBrowsers.MatchString(name) })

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

// printable shortens and cleans a name that the client chose, so that a message can quote it.
func printable(name string) string {
	return fmt.Sprintf("%.64s", strings.ToValidUTF8(name, "?"))
}
