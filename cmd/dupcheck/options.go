package main

import (
	"cmp"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// options are the command line, checked. No error here quotes a header's value.
type options struct {
	target, countURL                   *url.URL
	header, otherUser                  http.Header
	method, keyHeader, body, otherBody string
	countCmd, restartCmd               string
	rounds, copies                     int
	patience                           time.Duration
	json, insecure, allowRemote        bool
	given                              map[string]bool // by the name of the flag
}

var (
	// These words of a curl command do not change what is sent.
	curlNoise  = regexp.MustCompile(`^(curl|--url|-XPOST|-[sSivfL]+|--(silent|show-error|include|verbose|fail|location|compressed))$`)
	flagName   = regexp.MustCompile(`^-([a-z0-9.-]+$|.)`) // without a value that is joined to it
	headerLine = regexp.MustCompile(`^([\w.-]+):\s*(.*?)\s*$`)
)

func parseOptions(args []string) (*options, error) {
	o := &options{method: http.MethodPost, header: http.Header{}, otherUser: http.Header{}, given: map[string]bool{}}
	var urls []string
	var mistake error // kept from the flag package, which would quote the value
	flags := flag.NewFlagSet("dupcheck", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	define := func(names string, set func(value string) error) {
		for name := range strings.FieldsSeq(names) {
			flags.Func(name, "", func(value string) error { mistake = cmp.Or(mistake, set(value)); return nil })
		}
	}
	define("X request", func(v string) error { o.method = v; return nil })
	define("d data data-raw data-binary", func(v string) error { return addData(&o.body, v) })
	define("H header", func(v string) error { return addHeader(o.header, v) })
	define("b cookie", func(v string) error { return addHeader(o.header, "Cookie: "+v) })
	define("u user", func(v string) error {
		return addHeader(o.header, "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(v)))
	})
	define("other-body", func(v string) error { return addData(&o.otherBody, v) })
	define("other-user", func(v string) error { return addHeader(o.otherUser, v) })
	count := flags.String("count", "", "")
	flags.StringVar(&o.countCmd, "count-cmd", "", "")
	flags.StringVar(&o.keyHeader, "key-header", "Idempotency-Key", "")
	flags.StringVar(&o.restartCmd, "restart-cmd", "", "")
	flags.IntVar(&o.rounds, "rounds", 20, "")
	flags.IntVar(&o.copies, "copies", 10, "")
	flags.DurationVar(&o.patience, "patience", 10*time.Second, "")
	flags.BoolVar(&o.json, "json", false, "")
	flags.BoolVar(&o.insecure, "k", false, "")
	flags.BoolVar(&o.allowRemote, "allow-remote", false, "")

	// The flag package stops at the URL, which curl allows anywhere.
	for args = slices.DeleteFunc(slices.Clone(args), curlNoise.MatchString); len(args) > 0; {
		if err := flags.Parse(args); err != nil {
			if unknown, is := strings.CutPrefix(err.Error(), "flag provided but not defined: "); is {
				err = fmt.Errorf("the flag %s is not supported, or needs a space after it", flagName.FindString(unknown))
			}
			return nil, err
		}
		if args = flags.Args(); len(args) > 0 {
			urls, args = append(urls, args[0]), args[1:]
		}
	}
	flags.Visit(func(f *flag.Flag) { o.given[f.Name] = true })
	o.header.Del("Accept-Encoding") // a browser asks for compression, and dupcheck reads none
	return o, cmp.Or(mistake, o.complete(urls, *count))
}

func addHeader(header http.Header, line string) error {
	match := headerLine.FindStringSubmatch(line)
	if match == nil {
		return errors.New("a header must look like 'Name: value'")
	}
	header.Add(match[1], match[2])
	return nil
}

// addData does as curl does: it reads @FILE, and joins the parts of a form.
func addData(body *string, value string) (err error) {
	if path, isFile := strings.CutPrefix(value, "@"); isFile {
		var data []byte
		data, err = os.ReadFile(path)
		value = strings.Trim(string(data), "\ufeff\r\n")
	}
	*body = strings.TrimPrefix(*body+"&"+value, "&")
	return err
}

// complete checks the flags against each other, and sets the URLs.
func (o *options) complete(urls []string, count string) (err error) {
	switch {
	case len(urls) != 1:
		return errors.New("give one URL, put quotes around each value that has a space, and write -d for curl's --json")
	case (count == "") == (o.countCmd == ""):
		return errors.New("say where the effect shows, with either -count or -count-cmd")
	case o.given["other-body"] && o.otherBody == o.body:
		return errors.New("-other-body must differ from -d")
	case strings.ContainsAny(o.keyHeader, ": "):
		return errors.New("-key-header takes only the name of a header")
	case o.rounds < 1 || o.rounds > 1000 || o.copies < 2 || o.copies > 200 || o.patience <= 0:
		return errors.New("-rounds must be 1 to 1000, -copies 2 to 200, and -patience above 0")
	}
	for name := range o.otherUser { // one caller under two names would look just like keys shared between users
		if own := o.header.Get(name); own == "" || own == o.otherUser.Get(name) {
			return errors.New("-other-user must give another value to a header of the request")
		}
	}
	if o.target, err = o.parseURL(urls[0]); err != nil || count == "" {
		return err
	}
	if strings.HasPrefix(count, "/") {
		count = o.target.Scheme + "://" + o.target.Host + count
	}
	o.countURL, err = o.parseURL(count)
	return err
}

func (o *options) parseURL(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("a URL must look like http://127.0.0.1:8080/path, with any user and password in -u")
	}
	if host := u.Hostname(); host != "localhost" && !net.ParseIP(host).IsLoopback() && !o.allowRemote {
		return nil, fmt.Errorf("%s is not loopback, and the requests are real; add -allow-remote if it is yours to test", host)
	}
	return u, nil
}
