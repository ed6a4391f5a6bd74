package web

import (
	"strings"
	"time"

	"example.com/pointshop/internal/ident"
)

// filter returns a query parameter that narrows a list, or "" if it was not sent.
//
// An empty filter is a 400. It usually comes from an unset variable, and to ignore it
// would list everything. The paging parameters are not filters, so a client may still
// ask for the first page with an empty cursor.
func (in *Input) filter(name string) string {
	value := in.param(name)
	if value == "" && in.query.Has(name) {
		in.reject(name, "must not be empty; leave it out to list without this filter")
	}
	return value
}

// QueryID returns a query parameter that holds an id, or "" if it was not sent.
func (in *Input) QueryID(name string) string {
	sent := in.filter(name)
	id := strings.TrimSpace(sent)
	if sent != "" && !ident.Valid(id) {
		in.reject(name, "must be "+ident.Rule)
	}
	return id
}

// Period returns the query parameters since and until. Each is nil if it was not sent.
func (in *Input) Period() (since, until *time.Time) {
	since, until = in.instant("since"), in.instant("until")
	if since != nil && until != nil && !until.After(*since) {
		in.reject("until", "must be later than since; the period ends just before until, so to list one day, set until to the next day")
	}
	return since, until
}

func (in *Input) instant(name string) *time.Time {
	text := in.filter(name)
	if text == "" {
		return nil
	}
	// In a query, the + of a time zone arrives as a space unless it was encoded.
	text = strings.ReplaceAll(strings.ToUpper(strings.TrimSpace(text)), " ", "+")
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return &t
		}
	}
	in.reject(name, "must be a date in UTC, such as 2026-01-31, or a time with its zone, such as 2026-01-31T09:00:00+09:00")
	return nil
}
