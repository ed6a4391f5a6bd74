package idempotency

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/dunglas/httpsfv"
)

// KeyHeader is the request header that carries the key.
const KeyHeader = "Idempotency-Key"

// maxKeyLength is ample for a UUID with a prefix, and keeps index entries small.
const maxKeyLength = 255

// The errors of [ParseKey]. ErrKeyInvalid is wrapped with its cause, in words
// that are fit to show to the client.
var (
	ErrKeyMissing = errors.New("the Idempotency-Key header is missing")
	ErrKeyInvalid = errors.New("the Idempotency-Key header is not valid")
)

// ParseKey returns the request's key. A bare key (abc) and a structured-field
// string ("abc") are the same key.
func ParseKey(header http.Header) (string, error) {
	lines := header.Values(KeyHeader)
	if len(lines) == 0 {
		return "", ErrKeyMissing
	}
	if len(lines) > 1 {
		return "", invalid("it is sent more than once")
	}

	key := lines[0]
	if !printable(key) {
		return "", invalid("it has a character that is not printable ASCII")
	}
	if strings.HasPrefix(key, `"`) {
		item, err := httpsfv.UnmarshalItem(lines)
		unquoted, isString := item.Value.(string)
		if err != nil || !isString || len(item.Params.Names()) > 0 {
			return "", invalid("it is badly quoted")
		}
		key = unquoted
	}

	switch {
	case key == "":
		return "", invalid("it is empty")
	case len(key) > maxKeyLength:
		return "", invalid(fmt.Sprintf("it is longer than %d characters", maxKeyLength))
	case strings.Contains(key, "{{"):
		// Every request from that client would share this one key.
		return "", invalid("it contains {{, so a template variable was not filled in")
	}
	return key, nil
}

func printable(key string) bool {
	return !strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' })
}

func invalid(cause string) error {
	return fmt.Errorf("%w: %s", ErrKeyInvalid, cause)
}
