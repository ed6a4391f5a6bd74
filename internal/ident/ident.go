// Package ident has the rules for ids. An id that breaks them counts as not found,
// and is never sent to the database.
package ident

import "regexp"

// These describe the rules in error messages.
const (
	Rule       = "1 to 64 ASCII letters, digits or ._-+@|:='~# characters, not starting with a dot"
	MemberRule = "1 to 128 ASCII letters, digits or ._-+@|:='~#/ characters, not starting with a dot"
)

// These accept the ids that other systems make: numbers, UUIDs, nanoids, base64url, email
// addresses and phone numbers. A dot may not come first, because clients remove "." and
// ".." from a path. The shop does not choose members' ids, so those may also have a slash.
var (
	pattern       = regexp.MustCompile(`^[\w+@|:='~#-][\w+@|:='~#.-]*$`)
	memberPattern = regexp.MustCompile(`^[\w+@|:='~#/-][\w+@|:='~#/.-]*$`)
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

var integer = regexp.MustCompile(`^-?\d+$`)

// IsInteger reports whether JSON text is an integer in plain digits. The shop treats
// such an id as text, so that a long one is never rounded.
func IsInteger(json string) bool {
	return integer.MatchString(json)
}
