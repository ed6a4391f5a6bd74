package idempotency

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/dunglas/httpsfv"
)

// KeyHeader is the request header that carries the key.
const KeyHeader = "Idempotency-Key"

// maxKeyLength leaves room for a UUID with a prefix, and keeps index entries small.
const maxKeyLength = 255

// The errors of [ParseKey]. ErrKeyInvalid is wrapped with its cause, and the client
// may see that text.
var (
	ErrKeyMissing = errors.New("the Idempotency-Key header is missing")
	ErrKeyInvalid = errors.New("the Idempotency-Key header is not valid")
)

// ParseKey returns the request's key. A bare key (abc) and a structured-field
// string ("abc", or "abc";v=1) are the same key.
//
// It refuses values that a client sends by accident, such as "undefined". Such a value
// protects nothing: it changes between two attempts, or all requests share it.
func ParseKey(header http.Header) (string, error) {
	lines := header.Values(KeyHeader)
	if len(lines) == 0 {
		return "", ErrKeyMissing
	}
	if len(lines) > 1 || repeats(lines[0]) {
		return "", invalid("it is sent more than once, or repeated with commas between; send the same key once")
	}

	key := lines[0]
	if !printable(key) {
		return "", invalid("it has a character that is not printable ASCII")
	}
	if strings.HasPrefix(key, `"`) {
		item, err := httpsfv.UnmarshalItem(lines)
		unquoted, isString := item.Value.(string)
		if err != nil || !isString {
			return "", invalid("it is badly quoted")
		}
		key = unquoted
	}

	switch {
	case key == "":
		return "", invalid("it is empty")
	case len(key) > maxKeyLength:
		return "", invalid(fmt.Sprintf("it is longer than %d characters", maxKeyLength))
	case template.MatchString(key):
		return "", invalid("it has a template's variable that was not filled in")
	case unset.MatchString(key):
		return "", invalid(fmt.Sprintf("it is %s, which a program prints when the key was not set", key))
	}
	return key, nil
}

var (
	template = regexp.MustCompile(`\{\{|[$#]\{\w+\}|^(\$[a-zA-Z_]+|%\w+%|\{[a-zA-Z_]+\})$`)
	unset    = regexp.MustCompile(`^(?i:null|nil|none|nan|<nil>|<null>|\(null\)|<no value>|Optional\.empty|0{32}|0{8}(-0{4}){3}-0{12}|` +
		`([a-z]+[-_:])?(undefined|\[object \w+\]))$`) // The last two may follow a prefix, as in order-undefined.
)

// repeats reports whether line is the same value several times, such as "K, K". That is
// how fetch and many proxies send a header that was set twice.
func repeats(line string) bool {
	if !strings.Contains(line, ",") {
		return false
	}
	// Write the text twice, and remove the first and the last character. The text is
	// still in there only if it consists of a repeated part.
	list := strings.ReplaceAll(line, ", ", ",") + ","
	return strings.Trim(list, ",") != "" && len(list) < 4*maxKeyLength && strings.Contains((list + list)[1:2*len(list)-1], list)
}

func printable(key string) bool {
	return !strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' })
}

func invalid(cause string) error {
	return fmt.Errorf("%w: %s", ErrKeyInvalid, cause)
}
