package main

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// An answer has a status, or else an error.
type answer struct {
	status   int
	location string
	body     []byte
	err      error
	cut      bool // the connection was made, and then it broke
}

// ok includes the redirects with which a form sends the browser to its result,
// and 304 for "you have this already".
func (a answer) ok() bool {
	return a.status/100 == 2 || a.status >= 302 && a.status <= 304
}

// final is false for whatever a server may use to say "resend".
func (a answer) final() bool {
	return a.err == nil && a.status < 500 && !slices.Contains([]int{408, 409, 423, 425, 429}, a.status)
}

// down includes what a proxy says when nothing is behind it.
func (a answer) down() bool {
	return a.err != nil || a.status >= 502 && a.status <= 504
}

// busy is an answer that says nothing about the request.
func (a answer) busy() bool {
	return a.down() || a.status == http.StatusTooManyRequests
}

func (a answer) String() string {
	if a.err != nil {
		return "no answer"
	}
	return strconv.Itoa(a.status)
}

// id is the name of the effect, where the answer gives it in a usual place. Any
// other part of a replay may differ. A 202 names a job, and not yet an effect.
func (a answer) id() string {
	fields := flatten(a.body)
	if a.status == http.StatusAccepted {
		return ""
	}
	return fields["/id"] + fields["/data/id"]
}

// differences lists the parts in which two answers differ.
func differences(a, b answer) (parts []string) {
	ours, theirs := a.parts(), b.parts()
	all := maps.Clone(ours)
	maps.Copy(all, theirs)
	for _, part := range slices.Sorted(maps.Keys(all)) {
		if ours[part] != theirs[part] {
			parts = append(parts, part)
		}
	}
	return parts
}

func (a answer) parts() map[string]string {
	parts := flatten(a.body)
	if parts == nil {
		parts = map[string]string{"body": string(a.body)}
	}
	parts["status"], parts["Location"] = a.String(), a.location
	return parts
}

// flatten maps each JSON pointer in body to its value, or to the length of its
// array. It returns nil if body is not JSON.
func flatten(body []byte) map[string]string {
	if body = bytes.TrimPrefix(body, []byte("\ufeff")); !jsontext.Value(body).IsValid() {
		return nil
	}
	fields := map[string]string{}
	for decoder := jsontext.NewDecoder(bytes.NewReader(body)); ; {
		parent, length := decoder.StackIndex(decoder.StackDepth())
		token, err := decoder.ReadToken()
		switch {
		case err != nil:
			return fields
		case token.Kind() == ']':
			fields[string(decoder.StackPointer())] = strconv.FormatInt(length, 10)
		case token.Kind() == '[' || token.Kind() == '{' || parent == '{' && length%2 == 0: // a name, or the object's end
		default:
			fields[string(decoder.StackPointer())] = token.String()
		}
	}
}

// describe is an answer as it may stand in a message.
func (c *checker) describe(a answer) string {
	switch {
	case a.err != nil:
		return "no answer (" + c.quote(a.err.Error()) + ")"
	case a.status/100 == 3:
		return fmt.Sprintf("%d, a redirect, which dupcheck does not follow", a.status)
	default:
		return strings.TrimSpace(fmt.Sprintf("%d %s", a.status, c.quote(string(a.body))))
	}
}

// quote makes the target's text fit to print. An error page may repeat a token,
// so every word of every header's value is hidden.
func (c *checker) quote(text string) string {
	var secrets []string
	for _, values := range slices.Concat(slices.Collect(maps.Values(c.header)), slices.Collect(maps.Values(c.otherUser))) {
		secrets = append(secrets, strings.FieldsFunc(strings.Join(values, " "), func(r rune) bool { return strings.ContainsRune(` ;,="`, r) })...)
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		if len(secret) >= 3 { // anything shorter is found everywhere
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool { return r == ' ' || r == '`' || !unicode.IsPrint(r) })
	if len(words) == 0 {
		return ""
	}
	return fmt.Sprintf("`%.200s`", strings.Join(words, " "))
}
