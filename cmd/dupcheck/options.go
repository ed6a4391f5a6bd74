package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// options holds the command line after it has been checked. No error here quotes a
// header's value, because that may be a secret.
type options struct {
	method, target, also     string
	header, otherUser        http.Header
	keyHeader                string // This is empty if no header carries the key.
	body, otherBody, badBody string
	countURL, countPointer   string
	countCmd, restartCmd     string
	breakCmd, mendCmd        string
	only                     []string // These are the checks to run. If it is empty, all of them run.
	rounds, copies           int
	patience                 time.Duration
	businessKey, json        bool
	insecure, allowRemote    bool
	given                    map[string]bool // This says which flags were given, by name.
}

var (
	carriesKey  = regexp.MustCompile(`(?i)idempoten`)
	mayCarryKey = regexp.MustCompile(`(?i)idempoten|request-?(id|key)|dedup|nonce`)
	dotSegment  = regexp.MustCompile(`(?i)/(\.|%2e){1,2}(/|$)`)
	headerName  = regexp.MustCompile(`^[\w.-]+$`)
)

func parseOptions(args []string) (*options, error) {
	o := &options{otherUser: http.Header{}, given: map[string]bool{}}
	var otherBody, badBody []string
	own := flag.NewFlagSet("dupcheck", flag.ContinueOnError)
	own.Func("other-body", "", func(value string) error { return addData(&otherBody, textData, value) })
	own.Func("bad-body", "", func(value string) error { return addData(&badBody, textData, value) })
	own.Func("other-user", "", func(value string) error { return addHeader(o.otherUser, value) })
	own.StringVar(&o.countURL, "count", "", "")
	own.StringVar(&o.countCmd, "count-cmd", "", "")
	own.StringVar(&o.keyHeader, "key-header", "Idempotency-Key", "")
	own.StringVar(&o.also, "also", "", "")
	own.StringVar(&o.restartCmd, "restart-cmd", "", "")
	own.StringVar(&o.breakCmd, "break-cmd", "", "")
	own.StringVar(&o.mendCmd, "mend-cmd", "", "")
	own.Func("only", "", func(names string) error {
		for name := range strings.SplitSeq(names, ",") {
			o.only = append(o.only, strings.TrimSpace(name))
		}
		return nil
	})
	own.IntVar(&o.rounds, "rounds", 20, "")
	own.IntVar(&o.copies, "copies", 10, "")
	own.DurationVar(&o.patience, "patience", 10*time.Second, "")
	own.BoolVar(&o.businessKey, "business-key", false, "")
	own.BoolVar(&o.json, "json", false, "")
	own.BoolVar(&o.allowRemote, "allow-remote", false, "")

	pasted := &curl{method: http.MethodPost, header: http.Header{}, implied: http.Header{}}
	for len(args) > 0 {
		var err error
		if slices.Contains([]string{"-h", "-help", "--help"}, args[0]) {
			return nil, flag.ErrHelp
		} else if f := ownFlag(own, args); f != nil {
			args, err = readOwn(f, args)
			o.given[f.Name] = true
		} else {
			args, err = pasted.read(args)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(pasted.urls) != 1 {
		return nil, errors.New("give one URL, and put quotes around each value that has a space")
	}
	o.method, o.target, o.header, o.insecure = pasted.method, pasted.urls[0], pasted.headers(), pasted.insecure
	o.body, o.otherBody, o.badBody = strings.Join(pasted.data, "&"), strings.Join(otherBody, "&"), strings.Join(badBody, "&")
	o.given["business-key"], o.given["also"], o.given["restart-cmd"] = o.businessKey, o.also != "", o.restartCmd != ""
	o.given["break-cmd"] = o.breakCmd != ""
	if strings.EqualFold(o.keyHeader, "none") {
		o.keyHeader = ""
	} else if !headerName.MatchString(o.keyHeader) {
		return nil, errors.New("-key-header takes only the name of a header, or none")
	}
	return o, cmp.Or(o.checkFlags(), o.checkKey(), o.checkOnly(), o.completeURLs())
}

// ownFlag returns the flag of dupcheck that args begin with, if any. The flag
// package cannot parse the line, because curl's flags follow other rules.
func ownFlag(own *flag.FlagSet, args []string) *flag.Flag {
	name, _, _ := strings.Cut(args[0], "=")
	if name == "--json" && len(args) > 1 && (strings.IndexAny(args[1], "{@") == 0 || jsontext.Value(args[1]).IsValid()) {
		return nil // This is curl's --json, which takes a body.
	}
	if !strings.HasPrefix(name, "-") {
		return nil
	}
	return own.Lookup(strings.TrimLeft(name, "-"))
}

func readOwn(f *flag.Flag, args []string) (rest []string, err error) {
	_, value, joined := strings.Cut(args[0], "=")
	_, isSwitch := f.Value.(interface{ IsBoolFlag() bool })
	switch rest = args[1:]; {
	case joined:
	case isSwitch:
		value = "true"
	case len(rest) == 0:
		return nil, fmt.Errorf("the flag -%s needs a value", f.Name)
	default:
		value, rest = rest[0], rest[1:]
	}
	if err := f.Value.Set(value); err != nil {
		return nil, fmt.Errorf("bad value for -%s: %w", f.Name, err)
	}
	return rest, nil
}

func (o *options) checkFlags() error {
	switch {
	case (o.countURL == "") == (o.countCmd == ""):
		return errors.New("say where the effect shows, with either -count or -count-cmd")
	case (o.breakCmd == "") != (o.mendCmd == ""):
		return errors.New("give -break-cmd and -mend-cmd together, because the second must undo the first")
	case o.given["other-body"] && o.otherBody == o.body, o.given["bad-body"] && o.badBody == o.body:
		return errors.New("-other-body and -bad-body must differ from -d")
	case o.rounds < 1 || o.rounds > 1000 || o.copies < 2 || o.copies > 200 || o.patience <= 0:
		return errors.New("-rounds must be 1 to 1000, -copies 2 to 200, and -patience above 0")
	case !headerName.MatchString(o.method):
		return errors.New("-X takes only a method, such as PUT")
	}
	// If -other-user replaced no header, the target would see the same caller, and other_user would be wrong.
	for name := range o.otherUser {
		if own := o.header.Get(name); own == "" || own == o.otherUser.Get(name) {
			return errors.New("-other-user must give another value to a header of the request")
		}
	}
	return nil
}

// checkOnly makes sure that every check in -only can run. Otherwise a run could pass without testing anything.
func (o *options) checkOnly() error {
	var names []string
	for _, check := range checks {
		names = append(names, check.name)
	}
	for _, name := range o.only {
		switch i := slices.Index(names, name); {
		case i < 0:
			return fmt.Errorf("-only has %q, but the checks are %s", name, strings.Join(names, ", "))
		case o.missingFor(checks[i]) != "":
			return fmt.Errorf("the check %s needs %s", name, o.missingFor(checks[i]))
		case checks[i].needsKey && !o.keyed():
			return fmt.Errorf("the check %s needs a request with an idempotency key", name)
		}
	}
	return nil
}

// checkKey makes sure that dupcheck controls the key. If it did not, a correct endpoint would look wrong.
func (o *options) checkKey() error {
	lacksKey := func(flag, body string) bool { return o.given[flag] && !strings.Contains(body, keyMark) }
	switch name := o.headerLike(carriesKey); {
	case name != "" && o.header.Get(o.keyHeader) == "":
		return fmt.Errorf("the header %s looks like the key, so add -key-header %[1]s", name)
	case !o.keyed() && !o.uses(uniqueMark):
		return fmt.Errorf("-key-header none needs %s as the business key, or %s where the key goes", uniqueMark, keyMark)
	case strings.Contains(o.body, keyMark) && (lacksKey("other-body", o.otherBody) || lacksKey("bad-body", o.badBody)):
		return fmt.Errorf("-d has %s, so -other-body and -bad-body need it too", keyMark)
	}
	return nil
}

// headerLike returns the name of a pasted header that may carry the real key.
// It returns "" if the command line already says where the key goes.
func (o *options) headerLike(pattern *regexp.Regexp) string {
	for _, name := range slices.Sorted(maps.Keys(o.header)) {
		if pattern.MatchString(name) && !strings.EqualFold(name, o.keyHeader) && !o.given["key-header"] && !o.uses(keyMark) {
			return name
		}
	}
	return ""
}

// keyed is false for an endpoint that has only a business key.
func (o *options) keyed() bool { return o.keyHeader != "" || o.uses(keyMark) }

func (o *options) uses(mark string) bool {
	return strings.Contains(fmt.Sprint(o.target, o.body, o.header), mark)
}

// completeURLs fills in what the URLs leave out. -count may leave out the server, and -also
// may leave out the path. Both are then taken from the target's URL.
func (o *options) completeURLs() error {
	server, path, err := o.splitURL(o.target)
	if err != nil {
		return err
	}
	o.target = server + path

	if o.also != "" {
		alsoServer, alsoPath, err := o.splitURL(o.also)
		if err != nil {
			return err
		}
		if alsoPath == "" || alsoPath == "/" {
			alsoPath = path
		}
		if o.also = alsoServer + alsoPath; o.also == o.target {
			return errors.New("-also must be a second server")
		}
	}
	if o.countURL == "" {
		return nil
	}
	address, pointer, _ := strings.Cut(o.countURL, "#")
	if strings.HasPrefix(address, "/") {
		address = server + address
	}
	if o.countPointer, err = url.PathUnescape(pointer); err != nil || strings.Contains(address, "{{") {
		return errors.New("-count must be one fixed URL and a pointer, such as /points#/balance")
	}
	server, path, err = o.splitURL(address)
	o.countURL = server + path
	return err
}

// splitURL checks a URL, and splits it after the host. The path is returned as it was written.
func (o *options) splitURL(text string) (server, path string, err error) {
	scheme, rest, _ := strings.Cut(text, "://")
	if strings.ContainsAny(scheme, "/?") || scheme == text {
		scheme, rest = "http", text
	}
	u, err := url.Parse(scheme + "://" + rest)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" || strings.Contains(rest, " ") {
		return "", "", errors.New("a URL must look like http://127.0.0.1:8080/path, with no space, and any user and password in -u")
	}
	if dotSegment.MatchString(u.EscapedPath()) { // curl would resolve it before sending.
		return "", "", errors.New("/../ and /./ are not supported in a URL, so write the path without them")
	}
	if host := u.Hostname(); host != "localhost" && !net.ParseIP(host).IsLoopback() && !o.allowRemote {
		return "", "", fmt.Errorf("%s is not a loopback address, and the requests are real; add -allow-remote if it is yours to test", host)
	}
	end := strings.IndexAny(rest+"/", "/?#")
	return u.Scheme + "://" + rest[:end], rest[end:], nil
}
