package main

import (
	"bytes"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const firstServer, secondServer = "127.0.0.1:1", "127.0.0.1:2" // These are only names. No socket is opened.

// flags are a command line. An empty value leaves a flag out.
type flags map[string]string

// everyCheck lets every check run except two_tabs. That check needs a business key, which would
// hide the flaws of the idempotency key.
var everyCheck = flags{
	"--url": firstServer + "/pay", "-H": "Authorization: Bearer ann-token", "-count": "/count#/n", "-rounds": "4",
	"-d": `{"amount": 1}`, "-other-body": `{"amount": 2}`, "-bad-body": `{"amount": 99}`,
	"-other-user": "Authorization: Bearer ben-token", "-also": secondServer, "-restart-cmd": "kill",
	"-break-cmd": "break", "-mend-cmd": "mend",
}

var withCheckouts = flags{
	"-business-key": "true", "-d": `{"amount": 1, "checkout": "{{unique}}"}`, "-other-body": `{"amount": 2, "checkout": "{{unique}}"}`,
}

// An outcome is a report, and all that was printed.
type outcome struct {
	report
	text string
}

func (o outcome) with(verdict string) string {
	var names []string
	for _, check := range o.Checks {
		if check.Verdict == verdict {
			names = append(names, check.Name)
		}
	}
	return strings.Join(names, " ")
}

func (o outcome) detail(name string) string {
	return o.Checks[slices.IndexFunc(o.Checks, func(r result) bool { return r.Name == name })].Detail
}

// dupcheck checks two servers of e with the flags in everyCheck. Each layer replaces some of those flags.
// HTTP runs over pipes, and the clock is synctest's. So waiting takes no time, and a busy machine cannot change a verdict.
func dupcheck(t *testing.T, e *endpoint, layers ...flags) (o outcome) {
	var args []string
	all := flags{}
	for _, layer := range append([]flags{everyCheck}, layers...) {
		for name, value := range layer {
			all[name] = value
		}
	}
	for name, value := range all {
		switch {
		case value == "":
		case len(name) == 2:
			args = append(args, name, value)
		default:
			args = append(args, name+"="+value)
		}
	}
	options, err := parseOptions(args)
	require.NoError(t, err)

	var text bytes.Buffer
	synctest.Test(t, func(*testing.T) {
		e.init()
		n := &network{endpoint: e, servers: map[string]*server{}}
		n.start(firstServer)
		n.start(secondServer)
		c := newChecker(options, &text)
		c.dial, c.shell = n.dial, n.shell
		o.report = c.checkAll()
		time.Sleep(e.startUp + time.Second)
		n.kill(firstServer)
		n.kill(secondServer)
	})
	o.printTable(&text)
	o.printAdvice(&text)
	o.text = text.String()
	t.Log(o.text)
	assert.Len(t, o.Checks, 12)
	assert.False(t, e.broken && all["-mend-cmd"] == "mend", "the target was left broken")
	assert.NotContains(t, o.text, "-token")
	return o
}

func each[T any](t *testing.T, cases map[string]T, test func(t *testing.T, name string, c T)) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name, c)
		})
	}
}

type network struct {
	endpoint *endpoint
	mu       sync.Mutex
	servers  map[string]*server
}

func (n *network) start(address string) {
	s := &server{process: &process{n.endpoint, make(chan struct{})}, conns: make(chan net.Conn)}
	s.http = &http.Server{Handler: s.handler()}
	go s.http.Serve(s)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.servers[address] = s
}

func (n *network) at(address string) *server {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.servers[address]
}

func (n *network) kill(address string) {
	n.at(address).kill()
	n.at(address).http.Close()
}

func (n *network) dial(_, address string) (net.Conn, error) {
	if s := n.at(address); s != nil {
		near, far := net.Pipe()
		select {
		case s.conns <- far:
			return near, nil
		case <-s.killed:
		}
	}
	return nil, errors.New("connection refused")
}

// shell knows the commands break, mend, true, false, kill and wipe. wipe is a kill that also loses the data.
func (n *network) shell(c command) error {
	switch c.text {
	case "break", "mend", "break; false":
		n.endpoint.mu.Lock()
		defer n.endpoint.mu.Unlock()
		n.endpoint.broken = c.text != "mend"
		if c.text == "break; false" {
			return errors.New("exit status 1")
		}
		return nil
	case "true":
		return nil
	case "false":
		return errors.New("exit status 1")
	}
	n.kill(firstServer)
	if c.text == "wipe" {
		n.endpoint.mu.Lock()
		n.endpoint.debits = nil
		n.endpoint.mu.Unlock()
	}
	time.AfterFunc(n.endpoint.startUp+100*time.Millisecond, func() { n.start(firstServer) })
	return nil
}

// A server is a process with its listener.
type server struct {
	*process
	http  *http.Server
	conns chan net.Conn
}

func (s *server) Accept() (net.Conn, error) {
	select {
	case conn := <-s.conns:
		return conn, nil
	case <-s.killed:
		return nil, net.ErrClosed
	}
}

func (s *server) Close() error   { return nil }
func (s *server) Addr() net.Addr { return &net.TCPAddr{} }
