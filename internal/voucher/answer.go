package voucher

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxAnswer = 1 << 20 // bytes, with room for the picture of a barcode
	maxCode   = 4096    // bytes, with room for a long link
	maxReason = 200     // characters that are kept
)

// An answer is what the supplier sent back.
type answer struct {
	code, reason, state  string // each empty unless the body has it
	hasError, hasMessage bool
	sent                 string // the body of the request
	undecided
}

// undecided is the error for an answer that says nothing certain. It goes to the
// log, so it leaves out the body, which may hold a code.
type undecided struct {
	status     int
	fault      string // why the body is of no use, if it is not
	retryAfter time.Duration
}

func (u undecided) Error() string {
	return fmt.Sprintf("the answer had status %d and %s", u.status, cmp.Or(u.fault, "no decision"))
}

func readAnswer(response *http.Response) (a answer) {
	a.status, a.retryAfter = response.StatusCode, retryAfter(response.Header.Get("Retry-After"))

	var fields map[string]jsontext.Value
	switch body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1)); {
	case err != nil:
		a.fault = "a body that was cut short"
	case len(body) > maxAnswer:
		a.fault = "a body larger than 1 MiB"
	case len(body) > 0 && json.Unmarshal(body, &fields) != nil:
		a.fault = "a body that is not a JSON object"
	default:
		a.code, a.reason, a.state = text(fields["code"]), text(fields["reason"]), text(fields["state"])
		a.hasError, a.hasMessage = isSet(fields["reason"]) || isSet(fields["error"]), isSet(fields["message"])
		if digits := string(fields["code"]); strings.Trim(digits, "0123456789") == "" {
			a.code = digits // as written, since a float would round a long one
		}
	}
	return a
}

// text returns a JSON string without the space around it, or "" for any other value.
func text(value jsontext.Value) (s string) {
	_ = json.Unmarshal(value, &s)
	return strings.TrimSpace(s)
}

// isSet is false for the ways in which APIs write "no error".
func isSet(value jsontext.Value) bool {
	return !slices.Contains([]string{``, `null`, `false`, `0`, `""`, `{}`, `[]`}, string(value))
}

// Many APIs report an error with status 200, as in {"code": 500, "message": "busy"}.
var (
	shortNumber = regexp.MustCompile(`^-?\d{1,5}$`)
	plainWord   = regexp.MustCompile(`^[A-Za-z_]+$`)
)

// issued is the decision for an answer that claims to hold a code. Nothing can undo
// a delivery, so a code that may be an error counts as unknown.
func (a answer) issued(call string) (Decision, error) {
	unprintable := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	switch {
	case a.code == "" || strings.ContainsFunc(a.code, unprintable):
		a.fault = cmp.Or(a.fault, "no readable code")
	case len(a.code) > maxCode:
		a.fault = fmt.Sprintf("a code longer than %d bytes", maxCode)
	case a.hasError:
		a.fault = "an error beside the code"
	case shortNumber.MatchString(a.code), a.hasMessage && plainWord.MatchString(a.code):
		a.fault = "a code that looks like an error code"
	default:
		return Decision{Outcome: Issued, Code: a.code, Answer: fmt.Sprintf("%s: %d", call, a.status)}, nil
	}
	return Decision{Outcome: Unknown, Answer: a.summary(call)}, a.undecided
}

// summary is one short line, such as "issue: 400 unknown SKU".
func (a answer) summary(call string) string {
	words := strings.FieldsFunc(withoutCode(a.reason, a.code), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	reason := longWord.ReplaceAllStringFunc(strings.Join(words, " "), func(word string) string {
		if likeACode.MatchString(word) && !strings.Contains(a.sent, word) {
			return hidden
		}
		return word
	})
	line := strings.TrimSpace(fmt.Sprintf("%s: %d %.*s", call, a.status, maxReason, reason))
	if a.fault != "" {
		line += ", with " + a.fault
	}
	return line
}

// A reason may quote a code, as in "already issued as AB12-CD34". So a long word is
// hidden if it has a digit or is in groups of capitals, unless the shop itself sent it.
var (
	longWord  = regexp.MustCompile(`\d{3,}( \d{3,})+|[A-Za-z0-9-]{6,}`)
	likeACode = regexp.MustCompile(`\d|^[A-Z]+(-[A-Z]+)+$`)
)

// retryAfter reads either form of the header, seconds or a date.
func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseUint(header, 10, 32)
	return time.Duration(seconds) * time.Second
}
