package main

// This file says what a replay must keep of the first response.

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const anotherID = "with another id for the same purchase"

var (
	idField = regexp.MustCompile(`([/_](id|ID)|[a-z]I[dD])$`)

	// These fields surely name the result. Any other id might name the request, and so differ each time.
	resultIDs = []string{"/id", "/data/id", "/order/id", "/order_id", "/orderId", "/payment_id", "/paymentId"}
)

// lossFrom says what r lacks of the first response. It returns "" if r tells a client all that it needs.
func (r response) lossFrom(first response) string {
	firstIDs, ids := first.ids(), r.ids()
	field, i := "", slices.IndexFunc(resultIDs, func(field string) bool { return firstIDs[field] != "" })
	if i >= 0 && first.status != http.StatusAccepted { // The id in a 202 may name a job, and not the result.
		field = resultIDs[i]
	}
	bothCreated := first.status == http.StatusCreated && r.status == http.StatusCreated
	switch {
	case field != "" && ids[field] != "" && ids[field] != firstIDs[field],
		bothCreated && first.location != "" && r.location != "" && r.location != first.location:
		return anotherID
	case r.status/100 == 3 && r.location != "": // The client follows the redirect to the result.
		return ""
	case r.blank() && !first.blank():
		return "with an empty body, so the client never learns the result"
	case field != "" && !slices.Contains(slices.Collect(maps.Values(ids)), firstIDs[field]), len(firstIDs) > 0 && len(ids) == 0:
		return "without the id, so the client never learns the result"
	case r.blank() && r.location == "" && first.location != "":
		return "without the Location, so the client never learns the result"
	}
	return ""
}

// holdsResultOf reports whether r has the first response's body or id. A replay with a status
// such as 409 needs one of them, or the client takes it for a failure.
func (r response) holdsResultOf(first response) bool {
	id := first.ids()["/id"]
	return r.status < 500 && (r.body != "" && r.body == first.body || id != "" && id == r.ids()["/id"])
}

func (r response) repeats(first response) bool {
	return r.status == first.status && r.body == first.body
}

func (r response) blank() bool {
	return slices.Contains([]string{"", "{}", "null"}, strings.TrimSpace(r.body))
}

// ids returns the fields near the top of the body whose names look like an id. The map's keys are JSON pointers.
func (r response) ids() map[string]string {
	ids := map[string]string{}
	_ = r.walk(3, func(pointer, value string) { // An id that is nested deeper does not name the result.
		if idField.MatchString(pointer) && value != "null" && value != "" {
			ids[pointer] = value
		}
	})
	return ids
}
