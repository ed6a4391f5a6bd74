package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// options are the command line, checked. No error in this file or in curl.go
// quotes an argument that could be a header's value.
type options struct {
	curl
	target, countURL     *url.URL
	keyHeader, otherBody string
	quoteKey             bool // the pasted key stood in quotes, as the IETF draft has it
	otherUser            http.Header
	countCmd, restartCmd string
	rounds, copies       int
	patience             time.Duration
	json, allowRemote    bool
}

func parseOptions(args []string) (*options, error) {
	o := &options{curl: curl{header: http.Header{}}, otherUser: http.Header{}}
	flags := flag.NewFlagSet("dupcheck", flag.ContinueOnError)
	count := flags.String("count", "", "")
	flags.StringVar(&o.countCmd, "count-cmd", "", "")
	flags.StringVar(&o.keyHeader, "key-header", "", "")
	flags.StringVar(&o.restartCmd, "restart-cmd", "", "")
	flags.IntVar(&o.rounds, "rounds", 20, "")
	flags.IntVar(&o.copies, "copies", 10, "")
	flags.DurationVar(&o.patience, "patience", 10*time.Second, "")
	flags.BoolVar(&o.json, "json", false, "")
	flags.BoolVar(&o.allowRemote, "allow-remote", false, "")
	flags.Func("other-user", "", func(line string) error { return addHeader(o.otherUser, line) })
	flags.Func("other-body", "", func(value string) (err error) {
		o.otherBody, err = readData("d", value)
		return err
	})
	if err := o.parse(flags, args); err != nil {
		return nil, err
	}

	switch {
	case len(o.urls) != 1:
		return nil, fmt.Errorf("give one URL, and put quotes around each value that has a space (found %d loose words)", len(o.urls))
	case (*count == "") == (o.countCmd == ""):
		return nil, errors.New("say where the effect shows, with either -count or -count-cmd")
	case o.rounds < 1 || o.rounds > 1000 || o.copies < 2 || o.copies > 200:
		return nil, errors.New("-rounds must be 1 to 1000, and -copies 2 to 200")
	case o.patience < 100*time.Millisecond || o.patience > time.Hour:
		return nil, errors.New("-patience must be 100ms to 1h")
	case o.otherBody != "" && sameData(o.body, o.otherBody):
		return nil, errors.New("-other-body must differ from -d in more than order and white space")
	}
	var err error
	if o.target, err = o.parseURL(o.urls[0]); err != nil {
		return nil, err
	}
	if strings.HasPrefix(*count, "/") {
		*count = o.target.Scheme + "://" + o.target.Host + *count
	}
	if *count != "" {
		if o.countURL, err = o.parseURL(*count); err != nil {
			return nil, fmt.Errorf("-count: %w", err)
		}
	}
	return o, o.settleHeaders()
}

func (o *options) parseURL(text string) (*url.URL, error) {
	if !regexp.MustCompile(`^\w+://`).MatchString(text) {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("a URL must look like http://127.0.0.1:8080/path")
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	if !ip.IsLoopback() && !strings.EqualFold(u.Hostname(), "localhost") && !o.allowRemote {
		return nil, fmt.Errorf("%s is not loopback, and the requests are real; add -allow-remote if it is yours to test", u.Hostname())
	}
	return u, nil
}

// settleHeaders drops what belongs to the one request that was copied, and
// makes sure that the other user is another one.
func (o *options) settleHeaders() error {
	if user := o.target.User; user != nil && o.header.Get("Authorization") == "" {
		password, _ := user.Password()
		(&http.Request{Header: o.header}).SetBasicAuth(user.Username(), password)
	}
	for name := range o.header {
		if o.keyHeader == "" && strings.Contains(name, "Idempoten") && strings.HasSuffix(name, "Key") {
			o.keyHeader = name
		}
	}
	if o.keyHeader = cmp.Or(o.keyHeader, "Idempotency-Key"); !headerName.MatchString(o.keyHeader) {
		return errors.New("-key-header takes only the name of a header")
	}
	o.quoteKey = strings.HasPrefix(o.header.Get(o.keyHeader), `"`)
	for _, name := range []string{o.keyHeader, "Content-Length", "Transfer-Encoding", "Accept-Encoding", "Connection", "Expect"} {
		o.header.Del(name)
	}
	if len(o.otherUser) == 0 {
		return nil
	}

	// One caller under two names would look just like keys shared between users.
	signedIn := o.header.Get("Authorization")+o.header.Get("Cookie") != ""
	other, differs := o.header.Clone(), false
	for name, values := range o.otherUser {
		own := o.header.Get(name)
		differs = differs || own != values[0] && (own != "" || !signedIn)
		other[name] = values
	}
	if o.otherUser = other; !differs {
		return errors.New("-other-user must give another value to the header that names the caller")
	}
	return nil
}
