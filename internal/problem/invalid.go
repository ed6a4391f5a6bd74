package problem

import (
	"fmt"
	"strings"
)

// Fault is what is wrong with one field of a request.
type Fault struct {
	Field  string `json:"field"`
	Detail string `json:"detail"` // This completes a sentence that starts with the field's name.
}

// Invalid returns the problem for a request with one fault.
func Invalid(field, detail string) error {
	return InvalidFields([]Fault{{field, detail}})
}

// InvalidFields returns the problem for a request with these faults.
func InvalidFields(faults []Fault) error {
	sentences := make([]string, len(faults))
	for i, f := range faults {
		sentences[i] = fmt.Sprintf("`%s` %s.", f.Field, f.Detail)
	}
	return InvalidRequest.New("%s", strings.Join(sentences, " ")).With("errors", faults)
}
