package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// curl is the part of the command line that can be copied from a curl command.
type curl struct {
	urls         []string
	method, body string
	header       http.Header
	insecure     bool
}

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// parse reads args as curl does: the URL may stand anywhere, and one-letter
// flags may be joined to each other or to a value, as in -sS and -XPOST.
func (c *curl) parse(flags *flag.FlagSet, args []string) error {
	c.define(flags)
	for args = slices.Clone(args); len(args) > 0; args = args[1:] {
		arg := args[0]
		if !strings.HasPrefix(arg, "-") {
			if arg != "curl" && strings.TrimSpace(arg) != "" {
				c.urls = append(c.urls, arg)
			}
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case name == "h" || name == "help":
			return flag.ErrHelp
		case arg == "--json" && len(args) > 1 && strings.IndexAny(strings.TrimSpace(args[1]), "{[@") == 0:
			name = "data" // curl's --json, and not the one that asks for a JSON report
		case flags.Lookup(name) != nil:
		case len(arg) > 2 && isSwitch(flags.Lookup(arg[1:2])) && flags.Lookup(arg[2:3]) != nil:
			name, hasValue, args = arg[1:2], false, slices.Insert(args, 1, "-"+arg[2:])
		case len(arg) > 2 && strings.Contains("XHd", arg[1:2]) && !unicode.IsLower(rune(arg[2])):
			name, value, hasValue = arg[1:2], arg[2:], true
		default:
			return fmt.Errorf("the flag %s is not supported", regexp.MustCompile(`^-[a-zA-Z-]?[a-z0-9.-]*`).FindString(arg))
		}

		switch {
		case hasValue:
		case isSwitch(flags.Lookup(name)):
			value = "true"
		case len(args) == 1:
			return fmt.Errorf("-%s needs a value", name)
		default:
			value, args = args[1], args[1:]
		}
		if err := flags.Set(name, value); err != nil {
			return fmt.Errorf("cannot read -%s: %w", name, err)
		}
	}
	return nil
}

func isSwitch(f *flag.Flag) bool {
	if f == nil {
		return false
	}
	value, ok := f.Value.(interface{ IsBoolFlag() bool })
	return ok && value.IsBoolFlag()
}

func (c *curl) define(flags *flag.FlagSet) {
	each := func(names string, set func(name, value string) error) {
		for name := range strings.FieldsSeq(names) {
			flags.Func(name, "", func(value string) error { return set(name, value) })
		}
	}
	each("url", func(_, value string) error { c.urls = append(c.urls, value); return nil })
	each("X request", func(_, value string) error { c.method = strings.ToUpper(value); return nil })
	each("H header", func(_, value string) error { return addHeader(c.header, value) })
	each("b cookie", func(_, value string) error { return addHeader(c.header, "Cookie: "+value) })
	each("A user-agent", func(_, value string) error { return addHeader(c.header, "User-Agent: "+value) })
	each("e referer", func(_, value string) error { return addHeader(c.header, "Referer: "+value) })
	each("u user", func(_, value string) error {
		user, password, _ := strings.Cut(value, ":")
		(&http.Request{Header: c.header}).SetBasicAuth(user, password)
		return nil
	})
	each("d data data-ascii data-raw data-binary data-urlencode", func(name, value string) error {
		data, err := readData(name, value)
		if c.body != "" {
			c.body += "&"
		}
		c.body += data
		return err
	})
	flags.BoolVar(&c.insecure, "k", false, "")
	flags.BoolVar(&c.insecure, "insecure", false, "")

	// These change what curl shows or follows, and not what it sends.
	each("o output w write-out m max-time connect-timeout retry", func(_, _ string) error { return nil })
	for name := range strings.FieldsSeq(`s silent S show-error i include v verbose f fail fail-with-body
		L location g globoff compressed http1.1 http2`) {
		flags.Bool(name, false, "")
	}
}

func addHeader(header http.Header, line string) error {
	name, value, found := strings.Cut(strings.TrimSpace(line), ":")
	if !found {
		name, found = strings.CutSuffix(name, ";") // curl's way to write an empty header
	}
	if !found || !headerName.MatchString(name) || strings.ContainsAny(value, "\r\n") {
		return errors.New("a header must look like 'Name: value'")
	}
	header.Add(name, strings.TrimSpace(value))
	return nil
}

// readData returns the body that curl makes of one of its data flags.
func readData(flagName, value string) (string, error) {
	if flagName == "data-urlencode" {
		start := strings.Index(value, "=") + 1
		return strings.TrimPrefix(value[:start], "=") +
			strings.ReplaceAll(url.QueryEscape(value[start:]), url.QueryEscape(placeholder), placeholder), nil
	}
	path, isFile := strings.CutPrefix(value, "@")
	if !isFile || flagName == "data-raw" {
		return value, nil
	}
	if path == "-" {
		path = "/dev/stdin"
	}
	data, err := os.ReadFile(path)
	if flagName == "data-binary" {
		return string(data), err
	}
	return strings.NewReplacer("\r", "", "\n", "").Replace(string(bytes.TrimPrefix(data, []byte("\ufeff")))), err
}

// sameData reports whether a server may fairly take two bodies for one.
func sameData(a, b string) bool {
	if fields := flatten([]byte(a)); fields != nil {
		return maps.Equal(fields, flatten([]byte(b)))
	}
	formA, errA := url.ParseQuery(a)
	formB, errB := url.ParseQuery(b)
	return a == b || errA == nil && errB == nil && formA.Encode() == formB.Encode()
}
