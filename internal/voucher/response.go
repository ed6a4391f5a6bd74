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
	maxBodyBytes = 1 << 20 // This leaves room for an image of a barcode.
	maxCodeBytes = 4096    // This leaves room for a code that is a long link.
)

// A response holds what the supplier sent back. A field that it did not send is empty.
type response struct {
	err                  error // This is set if no response arrived.
	status               int
	retryAfter           time.Duration
	code, reason, state  string
	hasError, hasMessage bool
	defect               string // This says what is wrong with the body, if anything.
	requestBody          string
}

func readResponse(received *http.Response) response {
	r := response{status: received.StatusCode, retryAfter: parseRetryAfter(received.Header.Get("Retry-After"))}

	var fields map[string]jsontext.Value
	switch body, err := io.ReadAll(io.LimitReader(received.Body, maxBodyBytes+1)); {
	case err != nil:
		r.defect = "an incomplete body"
	case len(body) > maxBodyBytes:
		r.defect = "a body larger than 1 MiB"
	case len(body) > 0 && json.Unmarshal(body, &fields) != nil:
		r.defect = "a body that is not a JSON object"
	default:
		r.code, r.reason, r.state = text(fields["code"]), text(fields["reason"]), text(fields["state"])
		r.hasError, r.hasMessage = isSet(fields["reason"]) || isSet(fields["error"]), isSet(fields["message"])
		if digits := string(fields["code"]); strings.Trim(digits, "0123456789") == "" {
			r.code = digits // A float would round a long number, so keep the digits as they are.
		}
	}
	return r
}

// text returns a JSON string without surrounding spaces, or "" for any other value.
func text(value jsontext.Value) (s string) {
	_ = json.Unmarshal(value, &s)
	return strings.TrimSpace(s)
}

// isSet is false for a missing field, and for the values that APIs use to say "no error".
func isSet(value jsontext.Value) bool {
	return !slices.Contains([]string{``, `null`, `false`, `0`, `""`, `{}`, `[]`}, string(value))
}

// parseRetryAfter reads both forms of the header: a date, or a number of seconds.
func parseRetryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseUint(header, 10, 32)
	return time.Duration(seconds) * time.Second
}

// decide turns the response into a decision with the given outcome. There is one
// exception: Issued becomes Unknown if the code cannot be trusted.
func (r response) decide(call string, outcome Outcome) (Decision, error) {
	if r.err != nil {
		return Decision{Outcome: Unknown, Summary: call + ": " + r.err.Error()}, r.err
	}
	if outcome == Issued {
		if r.defect = cmp.Or(r.defect, r.codeDefect()); r.defect == "" {
			return Decision{Outcome: Issued, Code: r.code, Summary: fmt.Sprintf("%s: %d", call, r.status)}, nil
		}
		outcome = Unknown
	}
	decision := Decision{Outcome: outcome, Summary: r.summary(call)}
	if outcome == Unknown {
		return decision, unclearResponse{r.status, cmp.Or(r.defect, "no decision"), r.retryAfter}
	}
	return decision, nil
}

// unclearResponse is the error for a response whose outcome is unknown. This error goes into
// the log. It must not include text from the body, because the body may contain a voucher's
// code.
type unclearResponse struct {
	status     int
	defect     string
	retryAfter time.Duration
}

func (u unclearResponse) Error() string {
	return fmt.Sprintf("the response had status %d and %s", u.status, u.defect)
}

var (
	shortNumber = regexp.MustCompile(`^-?\d{1,5}$`)
	plainWord   = regexp.MustCompile(`^[A-Za-z_]+$`)
)

// codeDefect says why the code must not be delivered, or returns "". Many APIs report
// an error with status 200, as in {"code": 500, "message": "busy"}. Nothing can undo a
// delivery, so the shop delivers no code that might be an error.
func (r response) codeDefect() string {
	unprintable := func(c rune) bool { return unicode.IsControl(c) && !unicode.IsSpace(c) }
	switch {
	case r.code == "" || strings.ContainsFunc(r.code, unprintable):
		return "no readable code"
	case len(r.code) > maxCodeBytes:
		return fmt.Sprintf("a code longer than %d bytes", maxCodeBytes)
	case r.hasError:
		return "an error beside the code"
	case shortNumber.MatchString(r.code), r.hasMessage && plainWord.MatchString(r.code):
		return "a code that looks like an error code"
	}
	return ""
}
