package web

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/ident"
)

const (
	defaultLimit = 20
	maxLimit     = 100
)

// Page is the part of a list that a request asks for. A cursor holds the last id of the
// previous page, and not an offset. So every page costs the same, and new rows never shift it.
type Page struct {
	list   string
	limit  int
	lastID string
}

// Page reads limit and cursor. list is the name of the list. A cursor from another list
// is refused.
func (in *Input) Page(list string) Page {
	page := Page{list: list, limit: defaultLimit}

	if text := in.param("limit"); text != "" {
		var err error
		if page.limit, err = strconv.Atoi(text); err != nil || page.limit < 1 || page.limit > maxLimit {
			in.reject("limit", fmt.Sprintf("must be a whole number from 1 to %d", maxLimit))
		}
	}
	if cursor := in.param("cursor"); cursor != "" {
		var ok bool
		if page.lastID, ok = decodeCursor(list, cursor); !ok {
			in.reject("cursor", "must be the next_cursor of an earlier page of this list")
		}
	}
	return page
}

// After returns the id after which a list in ascending order continues.
func (p Page) After() string { return p.lastID }

// Before returns the id before which a list in descending order continues. "~" sorts after every id.
func (p Page) Before() string { return cmp.Or(p.lastID, "~") }

// Fetch returns how many rows to read. One extra row shows whether there is another page.
func (p Page) Fetch() int { return p.limit + 1 }

// Paged reads the rows that were fetched for page, and returns them as a response.
func Paged[T any](page Page, rows pgx.Rows, scan func(pgx.Row) (T, error), id func(T) string) (Response, error) {
	items, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (T, error) { return scan(row) })
	if err != nil {
		return Response{}, fmt.Errorf("read a page of %s: %w", page.list, err)
	}
	var next *string
	if len(items) > page.limit {
		items = items[:page.limit]
		next = new(encodeCursor(page.list, id(items[page.limit-1])))
	}
	return JSON(http.StatusOK, struct {
		Items      []T     `json:"items"`
		NextCursor *string `json:"next_cursor"`
	}{items, next})
}

func encodeCursor(list, id string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(list + ":" + id + ";"))
}

// decodeCursor accepts only what encodeCursor makes. The closing ";" shows that
// the cursor was copied whole.
func decodeCursor(list, cursor string) (id string, ok bool) {
	text, _ := base64.RawURLEncoding.DecodeString(cursor) // The last line checks the result.
	id = strings.TrimSuffix(strings.TrimPrefix(string(text), list+":"), ";")
	return id, ident.Valid(id) && encodeCursor(list, id) == cursor
}
