// Package ident has the rules for ids. An id that breaks them names nothing,
// and is never sent to the database.
package ident

import "regexp"

// The rules, in words for a person.
const (
	Rule       = "1 to 64 letters, digits or ._- characters, starting with a letter or digit"
	MemberRule = "1 to 128 letters, digits or ._-@|: characters, starting with a letter or digit"
)

var (
	pattern       = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	memberPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@|:-]*$`)
)

// Valid reports whether id can name a product, address, order, checkout or
// earning event.
func Valid(id string) bool {
	return len(id) <= 64 && pattern.MatchString(id)
}

// ValidMember reports whether id can name a member or an operator.
func ValidMember(id string) bool {
	return len(id) <= 128 && memberPattern.MatchString(id)
}
