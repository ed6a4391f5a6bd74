package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A curl is the part of the command line that describes the request. Each flag
// sends what curl would send, or is refused. No error quotes a value, which
// could be a secret.
type curl struct {
	urls     []string
	method   string
	data     []string    // These are the parts of the body.
	header   http.Header // These come from -H. A name with no values must not be sent.
	implied  http.Header // These come from other flags. A header from -H replaces them.
	insecure bool
}

var (
	// These flags take no value, and change only what curl does with the response.
	curlSwitches = strings.Fields(`-s --silent -S --show-error -i --include -v --verbose -f --fail --fail-with-body
		-L --location -g --globoff --compressed --http1.1 --no-progress-meter`)

	headerLine = regexp.MustCompile("^([\\w!#$%&'*+.^`|~-]+)(?:;|:[ \t]*([^\r\n]*?))\\s*$")
	flagLike   = regexp.MustCompile(`^-[a-z_-]+$`)
	lineBreaks = strings.NewReplacer("\r", "", "\n", "")
	keepMarks  = strings.NewReplacer(url.QueryEscape(keyMark), keyMark, url.QueryEscape(uniqueMark), uniqueMark)
)

// read takes the first word of args, and its value if it has one, and returns the rest.
func (c *curl) read(args []string) (rest []string, err error) {
	word, rest := args[0], args[1:]
	switch {
	case word == "curl" || word == "curl.exe":
		return rest, nil
	case !strings.HasPrefix(word, "-") || word == "-":
		c.urls = append(c.urls, word)
		return rest, nil
	}

	name, value, joined := strings.Cut(word, "=")
	if !strings.HasPrefix(word, "--") { // Letters may share a dash, as in -sSk. The last one may have a value, as in -XPUT.
		letters := word[1:]
		for len(letters) > 1 && c.takeSwitch("-"+letters[:1]) {
			letters = letters[1:]
		}
		name, value, joined = "-"+letters[:1], letters[1:], len(letters) > 1
		if joined && flagLike.MatchString(word) { // curl would send -dry-run as the body "ry-run".
			return nil, fmt.Errorf("the flag %s is not supported", word)
		}
	}
	set := c.setter(name)
	switch {
	case !joined && c.takeSwitch(name):
		return rest, nil
	case set == nil:
		return nil, fmt.Errorf("the flag %s is not supported", name)
	case !joined && len(rest) == 0:
		return nil, fmt.Errorf("the flag %s needs a value", name)
	case !joined:
		value, rest = rest[0], rest[1:]
	}
	if err := set(value); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return rest, nil
}

func (c *curl) takeSwitch(name string) bool {
	if name == "-k" || name == "--insecure" {
		c.insecure = true
		return true
	}
	return slices.Contains(curlSwitches, name)
}

// setter returns what a flag does with its value, or nil if it is not supported.
func (c *curl) setter(name string) func(value string) error {
	data := func(read func(string) (string, error)) func(string) error {
		return func(value string) error { return addData(&c.data, read, value) }
	}
	implies := func(header string) func(string) error {
		return func(value string) error { c.implied.Set(header, value); return nil }
	}
	switch name {
	case "--url":
		return func(value string) error { c.urls = append(c.urls, value); return nil }
	case "-X", "--request":
		return func(value string) error { c.method = value; return nil }
	case "-H", "--header":
		return func(value string) error { return addHeader(c.header, value) }
	case "-d", "--data", "--data-ascii":
		return data(textData)
	case "--data-binary":
		return data(binaryData)
	case "--data-raw":
		return data(func(value string) (string, error) { return value, nil })
	case "--data-urlencode":
		return data(encodedData)
	case "--json":
		return c.setJSON
	case "-u", "--user":
		return c.setUser
	case "-b", "--cookie":
		return c.setCookie
	case "-A", "--user-agent":
		return implies("User-Agent")
	case "-e", "--referer":
		return c.setReferer
	case "-o", "--output", "-w", "--write-out":
		return func(string) error { return nil }
	}
	return nil
}

func (c *curl) setJSON(value string) error {
	if len(c.data) > 0 {
		return errors.New("give the whole body in one flag")
	}
	c.implied.Set("Content-Type", "application/json")
	c.implied.Set("Accept", "application/json")
	return addData(&c.data, binaryData, value)
}

func (c *curl) setUser(value string) error {
	if !strings.Contains(value, ":") {
		return errors.New("write USER:PASSWORD, or USER: if there is no password")
	}
	c.implied.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(value)))
	return nil
}

func (c *curl) setReferer(value string) error {
	if value == "" || strings.Contains(value, ";auto") {
		return errors.New("an empty value and ;auto are not supported, so give only a URL, or leave the flag out")
	}
	c.implied.Set("Referer", value)
	return nil
}

func (c *curl) setCookie(value string) error {
	if !strings.Contains(value, "=") || c.implied.Get("Cookie") != "" {
		return errors.New("give all the cookies in one flag, as 'a=1; b=2', and not in a file")
	}
	c.implied.Set("Cookie", value)
	return nil
}

// addHeader reads a header in one of curl's three forms. 'Name: value' sends a value,
// 'Name;' sends an empty header, and 'Name:' stops that header from being sent.
func addHeader(header http.Header, line string) error {
	match := headerLine.FindStringSubmatch(line)
	if match == nil {
		return errors.New("a header must look like 'Name: value'")
	}
	name, value := http.CanonicalHeaderKey(match[1]), match[2]
	switch {
	case name == "Transfer-Encoding" && value != "", name == "Host" && value == "":
		return fmt.Errorf("this use of %s is not supported", name)
	case value == "" && strings.Contains(line, ":"):
		header[name] = append([]string{}, header[name]...)
	default:
		header.Add(name, value)
	}
	return nil
}

func addData(parts *[]string, read func(string) (string, error), value string) error {
	part, err := read(value)
	*parts = append(*parts, part)
	return err
}

// binaryData returns the value itself. For @FILE, it returns the contents of the file.
func binaryData(value string) (string, error) {
	path, isFile := strings.CutPrefix(value, "@")
	switch {
	case !isFile:
		return value, nil
	case path == "-":
		return "", errors.New("the standard input is not supported, so save the body in a file")
	}
	data, err := os.ReadFile(path)
	return string(data), err
}

// textData is like binaryData, but it removes the line breaks from a file.
func textData(value string) (string, error) {
	if !strings.HasPrefix(value, "@") {
		return value, nil
	}
	data, err := binaryData(value)
	return lineBreaks.Replace(data), err
}

// encodedData reads TEXT, =TEXT, NAME=TEXT, @FILE or NAME@FILE.
func encodedData(value string) (_ string, err error) {
	name, text, named := strings.Cut(value, "=")
	if !named {
		name, text = "", value
		if at := strings.Index(value, "@"); at >= 0 {
			name = value[:at]
			if text, err = binaryData(value[at:]); err == nil && text == "" { // curl would leave the name out too.
				err = errors.New("an empty file is not supported")
			}
		}
	}
	if name != "" {
		name += "="
	}
	return name + keepMarks.Replace(url.QueryEscape(text)), err
}

// headers returns all the headers of the request, except the key.
func (c *curl) headers() http.Header {
	all := http.Header{"Accept": {"*/*"}, "User-Agent": {"dupcheck"}}
	if len(c.data) > 0 {
		all.Set("Content-Type", contentType(strings.Join(c.data, "&")))
	}
	maps.Copy(all, c.implied)
	maps.Copy(all, c.header)

	// These describe curl's connection. dupcheck uses each connection once, and cannot read a compressed body.
	for _, name := range []string{"Accept-Encoding", "Connection", "Content-Length"} {
		all.Del(name)
	}
	return all
}

// contentType differs from curl on purpose. curl labels every body as a form, even if it is JSON.
func contentType(body string) string {
	if jsontext.Value(strings.TrimPrefix(body, "\ufeff")).IsValid() {
		return "application/json"
	}
	return "application/x-www-form-urlencoded"
}
