package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An endpoint takes payments. It is correct unless it is given a flaw, and its
// other fields change only its style.
type endpoint struct {
	flaw string

	work       time.Duration
	lag        time.Duration // from a payment until the count shows it
	twinStatus int           // with none, a twin waits
	reply      func(w http.ResponseWriter, id int, replay bool)
	mismatch   func(w http.ResponseWriter)
	admit      func(w http.ResponseWriter, body string, paid int) bool // decides on a request with a new key
	show       func(paid int) string                                   // the answer to GET /count
	wrap       func(next http.Handler) http.Handler

	mu      sync.Mutex
	keys    map[string]record
	running map[string]bool
	paid    map[string][]time.Time
	journal io.Writer
}

// A record is one commit: it is written whole or not at all.
type record struct {
	Key, Body, Payer string
	ID               int // 0 while the key is processing
}

// The flaws.
const (
	noKey            = "no key"
	lookUpThenSave   = "look up, then save"
	hiddenRace       = "look up, then save, and answer with the stored id"
	processingFirst  = "processing is saved first"
	keysInMemory     = "keys are kept in memory"
	sharedKeys       = "keys are shared between users"
	noFingerprint    = "no fingerprint"
	bodyInKey        = "the body is part of the key"
	bodyIsKey        = "the body is the key"
	forgetsOnHangUp  = "the key is not saved for a client that has left"
	doublesOnlyTenth = "one burst doubles, the tenth payment"
)

func (e *endpoint) handler() http.Handler {
	e.keys, e.running, e.paid = map[string]record{}, map[string]bool{}, map[string][]time.Time{}
	e.work = cmp.Or(e.work, 10*time.Millisecond)
	if e.reply == nil {
		e.reply = func(w http.ResponseWriter, id int, _ bool) { say(w, 201, `{"id": %d}`, id) }
	}
	if e.mismatch == nil {
		e.mismatch = func(w http.ResponseWriter) { w.WriteHeader(422) }
	}
	if e.show == nil {
		e.show = func(paid int) string { return fmt.Sprintf(`{"n": %d}`, paid) }
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /pay", e.pay)
	mux.HandleFunc("GET /count", func(w http.ResponseWriter, r *http.Request) {
		e.mu.Lock()
		defer e.mu.Unlock()
		shown := 0
		for _, at := range e.paid[r.Header.Get("Authorization")] {
			if time.Since(at) >= e.lag {
				shown++
			}
		}
		io.WriteString(w, e.show(shown))
	})
	if e.wrap != nil {
		return e.wrap(mux)
	}
	return mux
}

func (e *endpoint) pay(w http.ResponseWriter, r *http.Request) {
	data, _ := io.ReadAll(r.Body)
	user, body := r.Header.Get("Authorization"), string(data)
	key := user + r.Header.Get("Idempotency-Key")
	key = cmp.Or(map[string]string{
		noKey: newUUID(), sharedKeys: r.Header.Get("Idempotency-Key"), bodyInKey: key + body, bodyIsKey: user + body,
	}[e.flaw], key)

	e.mu.Lock()
	defer e.mu.Unlock()
	pause := func(d time.Duration) { e.mu.Unlock(); time.Sleep(d); e.mu.Lock() }
	races := e.flaw == lookUpThenSave || e.flaw == hiddenRace
	for e.running[key] && !races {
		if e.twinStatus != 0 {
			w.WriteHeader(e.twinStatus)
			return
		}
		pause(time.Millisecond)
	}
	if stored, used := e.keys[key]; used {
		switch {
		case stored.ID == 0:
			w.WriteHeader(409)
		case stored.Body != body && e.flaw != noFingerprint:
			e.mismatch(w)
		default:
			e.reply(w, stored.ID, true)
		}
		return
	}
	if e.admit != nil && !e.admit(w, body, len(e.paid[user])) {
		return
	}

	e.running[key] = true
	defer delete(e.running, key)
	if e.flaw == processingFirst {
		e.commit(record{Key: key})
	}
	pause(e.work)
	done := record{Key: key, Body: body, Payer: user, ID: len(e.paid[user]) + 1}
	switch {
	case races:
		e.commit(record{Payer: user})
		pause(e.work)
		done.Payer = ""
		if stored, used := e.keys[key]; used && e.flaw == hiddenRace {
			done = stored
		}
	case e.flaw == forgetsOnHangUp && r.Context().Err() != nil:
		done.Key = ""
	case e.flaw == doublesOnlyTenth && done.ID == 10:
		e.commit(record{Payer: user})
	}
	e.commit(done)
	e.reply(w, done.ID, false)
}

func (e *endpoint) commit(r record) {
	if e.journal != nil {
		line, _ := json.Marshal(r)
		e.journal.Write(append(line, '\n'))
	}
	e.keys[r.Key] = r
	if r.Payer != "" {
		e.paid[r.Payer] = append(e.paid[r.Payer], time.Now())
	}
}

func say(w http.ResponseWriter, status int, format string, args ...any) {
	w.WriteHeader(status)
	fmt.Fprintf(w, format, args...)
}

func (e *endpoint) serve(t *testing.T) (url string) {
	server := httptest.NewServer(e.handler())
	t.Cleanup(server.Close)
	return server.URL
}

// TestMain lets the test binary be an endpoint in a process that can be killed.
func TestMain(m *testing.M) {
	path := os.Getenv("ENDPOINT_JOURNAL")
	if path == "" {
		flag.Set("test.parallel", "100") // the tests mostly wait, so the number of cores is too low a limit
		os.Exit(m.Run())
	}
	e := &endpoint{flaw: os.Getenv("ENDPOINT_FLAW"), work: 100 * time.Millisecond}
	handler := e.handler()
	past, _ := os.ReadFile(path)
	for line := range strings.Lines(string(past)) {
		var r record
		json.Unmarshal([]byte(line), &r)
		e.commit(r)
	}
	if e.flaw == keysInMemory {
		clear(e.keys)
	}
	e.journal, _ = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	listener, _ := net.FileListener(os.NewFile(3, "listener"))
	http.Serve(listener, handler)
}

// spawn serves an endpoint from a process that is started again whenever it
// dies. The test holds the port, so that nothing else can take it in between.
func spawn(t *testing.T, flaw string) (url, killCmd, journal string) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	port, err := listener.File()
	require.NoError(t, err)
	dir := t.TempDir()
	pidFile, journal := filepath.Join(dir, "pid"), filepath.Join(dir, "journal")

	var supervisor sync.WaitGroup
	supervisor.Go(func() {
		for lives := 0; lives < 20 && t.Context().Err() == nil; lives++ {
			cmd := exec.CommandContext(t.Context(), os.Args[0])
			cmd.Env, cmd.ExtraFiles = []string{"ENDPOINT_JOURNAL=" + journal, "ENDPOINT_FLAW=" + flaw}, []*os.File{port}
			if cmd.Start() == nil {
				assert.NoError(t, os.WriteFile(pidFile, []byte(strconv.Itoa(cmd.Process.Pid)), 0o600))
				cmd.Wait()
			}
		}
	})
	t.Cleanup(func() { supervisor.Wait(); port.Close(); listener.Close() })
	return "http://" + listener.Addr().String(), fmt.Sprintf(`kill -9 "$(cat '%s')"`, pidFile), journal
}
