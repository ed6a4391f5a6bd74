package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const maxDepth = 100 // dupcheck reads JSON that is nested at most this deep.

var (
	errTooDeep = fmt.Errorf("its JSON is nested deeper than the limit of %d levels", maxDepth)
	plainWord  = regexp.MustCompile(`^[A-Za-z_]{1,40}$`)
)

// A response has a status, or else an error that says why nothing came back.
type response struct {
	status         int
	location, body string
	code           string        // This is an error's code, if it is safe to print.
	took           time.Duration // This is counted from the request's last byte.
	err            error
}

// ok reports a success. That includes the redirects that send a browser from a form
// to its result, and 304, which means "you have this already".
func (r response) ok() bool { return r.status/100 == 2 || r.status >= 302 && r.status <= 304 }

// down reports a response that says nothing about this request, such as one from a proxy or a rate limit.
func (r response) down() bool { return r.err != nil || r.status == 429 || r.status >= 502 }

// final is false for every status that a server may use to say "resend".
func (r response) final() bool {
	return r.status != 0 && r.status < 500 && !slices.Contains([]int{408, 409, 423, 425, 429}, r.status)
}

// saysGiveUp reports a 4xx after which a client does not resend. The body's field
// "retryable" can make a 409 final, and can ask for a resend after any other status.
func (r response) saysGiveUp() bool {
	retryable, _ := r.at("/retryable")
	return r.status/100 == 4 && retryable != "true" && (r.final() || r.status == 409 && retryable == "false")
}

// String leaves out the body, because an error page may repeat a secret from the request.
func (r response) String() string {
	if r.err != nil {
		return fmt.Sprintf("no response (%v)", r.err)
	}
	return strings.TrimSpace(strconv.Itoa(r.status) + " " + r.code)
}

// printableCode returns the field "code" of an error, if it is a short plain word. The code of
// a success may be a voucher, and a word from the request may be a token, so it returns neither.
func (r response) printableCode(request string) string {
	if r.status < 400 {
		return ""
	}
	for _, pointer := range []string{"/code", "/error/code"} {
		if code, _ := r.at(pointer); plainWord.MatchString(code) && code != "null" && !strings.Contains(request, code) {
			return code
		}
	}
	return ""
}

// at returns the value at a JSON pointer in the body, or the length of the array there.
func (r response) at(pointer string) (text string, err error) {
	err = r.walk(strings.Count(pointer, "/"), func(p, value string) {
		if p == pointer && text == "" {
			text = value
		}
	})
	return text, err
}

// walk visits the body's values down to a depth. For an array, the value is its length.
// Where the body stops being JSON, walk ends without an error.
func (r response) walk(depth int, visit func(pointer, value string)) error {
	decoder := jsontext.NewDecoder(strings.NewReader(r.body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for decoder.StackDepth() <= maxDepth {
		parent, length := decoder.StackIndex(decoder.StackDepth())
		token, err := decoder.ReadToken()
		kind, isName := token.Kind(), parent == '{' && length%2 == 0
		switch {
		case err != nil:
			return nil //nolint:nilerr // The body has ended, or the JSON in it has.
		case isName || kind == '{' || kind == '[' || decoder.StackDepth() > depth:
		case kind == ']':
			visit(string(decoder.StackPointer()), strconv.FormatInt(length, 10))
		default:
			value := token.String() // The token is valid only until the decoder is used again.
			visit(string(decoder.StackPointer()), value)
		}
	}
	return errTooDeep
}
