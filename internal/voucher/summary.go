package voucher

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// Operators see this in place of a voucher's code.
const hidden = "[hidden]"

// The supplier's reason may quote a code, as in "already issued as AB12-CD34". Text is
// hidden if it matches both of these patterns. No pattern can catch every code.
var (
	// This matches text such as "AB12 CD34 EF56" or "1234 5678". It also matches any word of at
	// least six characters.
	codeShape = regexp.MustCompile(`\b[A-Z\d]{4,5}( [A-Z\d]{4,5}){2,}\b|[\w-]*\d[\w-]*( [\w-]*\d[\w-]*)+|[A-Za-z\d-]{6,}`)
	// This matches text with a digit, or groups of capital letters.
	codeCharacters = regexp.MustCompile(`\d|^[A-Z]+([ -][A-Z]+)+$`)
)

// summary describes the response in one line for operators, such as "issue: 400 unknown SKU".
func (r response) summary(call string) string {
	words := strings.FieldsFunc(hideCode(r.reason, r.code), func(c rune) bool { return c == ' ' || !unicode.IsPrint(c) })
	reason := codeShape.ReplaceAllStringFunc(strings.Join(words, " "), func(match string) string {
		sentByShop := strings.Contains(r.requestBody, match) // The SKU and the reference are not secret.
		if codeCharacters.MatchString(match) && !sentByShop {
			return hidden
		}
		return match
	})
	line := strings.TrimSpace(fmt.Sprintf("%s: %d %.200s", call, r.status, reason))
	if r.defect != "" {
		line += ", with " + r.defect
	}
	return line
}

func hideCode(text, code string) string {
	if code == "" {
		return text
	}
	return strings.ReplaceAll(text, code, hidden)
}
