package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
)

// These are the flaws that an endpoint can have in its work. A flaw in its responses is given as a function.
const (
	noKey             = "no key"
	lookUpThenSave    = "look up, then save"
	lookUpThenLock    = "look up, then lock, and do not look again"
	processingFirst   = "processing is saved first"
	keysInMemory      = "keys are kept in memory"
	keyLockInMemory   = "the key's lock is in memory"
	sharedKeys        = "keys are shared between users"
	noFingerprint     = "no fingerprint"
	bodyInKey         = "the body is part of the key"
	bodyIsKey         = "the body is the key"
	forgetsOnHangUp   = "the key is not saved for a client that has left"
	sticksOnHangUp    = "the key is not released for a client that has left"
	unlocksOnHangUp   = "the lock ends with the connection, and the work goes on"
	unlockedBalance   = "the balance is not locked"
	balanceInMemory   = "the balance's lock is in memory"
	noBusinessKey     = "no business key"
	checkoutRace      = "the checkout is looked up before the lock"
	checkoutsInMemory = "paid checkouts are kept in memory"
	duplicateDebits   = "a duplicate checkout is refused, and keeps its debit"
	soldOutDebits     = "sold out keeps its debit"
	keySavedApart     = "the key is locked, but saved just after the work has committed"
	ignoresFailedSave = "the error from saving the key is ignored"
	hidesFailedCommit = "a failed commit gets a success"
	respondsEarly     = "the response goes out before the commit is on disk"
)

const stock = 50 // An order for more than this is refused.

// An endpoint takes payments, on any number of processes. It is correct unless it
// is given a flaw. Its other fields choose between behaviours that are all correct.
type endpoint struct {
	flaw   string
	rarely func() bool // This decides whether a flaw appears for one hang-up.

	work       time.Duration
	lag        time.Duration // The count shows a payment after this time.
	lease      time.Duration // After this time, a key that is processing may run again.
	startUp    time.Duration
	twinStatus int // If this is 0, a twin waits.
	reply      func(w http.ResponseWriter, r record, replay bool)
	mismatch   func(w http.ResponseWriter)
	admit      func(w http.ResponseWriter, o order, paid int) bool // This may refuse a request that has a new key.
	show       func(spent int) string                              // This makes the response to GET /count.
	wrap       func(next http.Handler) http.Handler

	mu        sync.Mutex
	released  *sync.Cond
	locks     map[string]bool
	keys      map[string]record
	checkouts map[string]bool
	debits    []debit
	broken    bool // This is true between -break-cmd and -mend-cmd.
}

type order struct {
	Amount   int    `json:"amount"`
	Checkout string `json:"checkout"`
	Key      string `json:"key"`
}

// A record is what is stored under a key.
type record struct {
	order
	status, id int // The status is 0 while the key is processing.
	at         time.Time
}

type debit struct {
	user, key string
	spent     int // This is the user's total after this debit.
	at        time.Time
}

func (e *endpoint) init() {
	e.released, e.locks, e.keys, e.checkouts = sync.NewCond(&e.mu), map[string]bool{}, map[string]record{}, map[string]bool{}
	e.work = cmp.Or(e.work, 10*time.Millisecond)
	if e.rarely == nil {
		e.rarely = func() bool { return true }
	}
	if e.reply == nil {
		e.reply = func(w http.ResponseWriter, r record, _ bool) { say(w, r.status, `{"id": %d}`, r.id) }
	}
	if e.mismatch == nil {
		e.mismatch = func(w http.ResponseWriter) { w.WriteHeader(422) }
	}
	if e.show == nil {
		e.show = func(spent int) string { return fmt.Sprintf(`{"n": %d}`, spent) }
	}
}

func (e *endpoint) spent(user string, lag time.Duration) int {
	for _, d := range slices.Backward(e.debits) {
		if d.user == user && time.Since(d.at) >= lag {
			return d.spent
		}
	}
	return 0
}

// A process is one server, from its start until it is killed.
type process struct {
	*endpoint
	killed chan struct{}
}

func (p *process) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	user := r.Header.Get("Authorization")
	if r.URL.Path == "/count" {
		io.WriteString(w, p.show(p.spent(user, p.lag)))
		return
	}
	var o order
	json.UnmarshalRead(r.Body, &o)
	o.Checkout = cmp.Or(r.URL.Query().Get("checkout"), o.Checkout)
	given := cmp.Or(o.Key, r.URL.Query().Get("key"), r.Header.Get("Idempotency-Key"), newUUID())
	key := cmp.Or(map[string]string{
		noKey: newUUID(), sharedKeys: given, bodyInKey: fmt.Sprint(user, given, o), bodyIsKey: fmt.Sprint(user, o),
	}[p.flaw], p.private(keysInMemory, user+given))

	if p.flaw == lookUpThenLock {
		if p.replayed(w, key, o) {
			return
		}
		p.pause(p.work / 2)
	}
	unlock, lock := func() {}, p.private(keyLockInMemory, user+given)
	if p.locks[lock] && p.twinStatus != 0 {
		w.WriteHeader(p.twinStatus)
		return
	}
	if p.flaw != lookUpThenSave {
		unlock = p.lock(lock)
		defer unlock()
	}
	if p.flaw != lookUpThenLock && p.replayed(w, key, o) || p.admit != nil && !p.admit(w, o, len(p.debits)) {
		return
	}
	if p.flaw == processingFirst {
		p.keys[key] = record{at: time.Now()}
	}
	if p.flaw == unlocksOnHangUp {
		if p.pause(p.work); r.Context().Err() != nil {
			unlock()
		}
	}

	if p.broken {
		p.failToSave(w, user, key, o)
		return
	}
	done := p.pay(user, key, o)
	if p.flaw == lookUpThenSave {
		p.pause(p.work)
		done = cmp.Or(p.keys[key], done) // All copies get the same response, so only the count shows the flaw.
	}
	switch left := r.Context().Err() != nil && p.rarely(); {
	case left && p.flaw == forgetsOnHangUp:
	case left && p.flaw == sticksOnHangUp:
		p.keys[key] = record{at: time.Now()}
	default:
		p.keys[key] = done
	}
	p.reply(w, done, false)
}

// failToSave handles a new request whose key cannot be saved. A sound endpoint rolls the payment back.
func (p *process) failToSave(w http.ResponseWriter, user, key string, o order) {
	switch p.flaw {
	case noKey, ignoresFailedSave:
		p.reply(w, p.pay(user, key, o), false)
	case hidesFailedCommit:
		p.reply(w, record{status: 201, id: len(p.debits) + 1}, false)
	case keySavedApart, lookUpThenSave:
		p.pay(user, key, o)
		fallthrough
	default:
		w.WriteHeader(503)
	}
}

func (p *process) replayed(w http.ResponseWriter, key string, o order) bool {
	stored, used := p.keys[key]
	switch {
	case !used, stored.status == 0 && p.lease > 0 && time.Since(stored.at) > p.lease:
		return false
	case stored.status == 0:
		w.WriteHeader(409)
	case stored.order != o && p.flaw != noFingerprint:
		p.mismatch(w)
	default:
		p.reply(w, stored, true)
	}
	return true
}

func (p *process) pay(user, key string, o order) record {
	checkout := p.private(checkoutsInMemory, user+o.Checkout)
	paidAtFirst := p.checkouts[checkout]
	if p.flaw != unlockedBalance {
		defer p.lock(p.private(balanceInMemory, "account of "+user))()
	}
	spent := p.spent(user, 0)
	p.pause(p.work)

	paid := map[bool]bool{true: paidAtFirst, false: p.checkouts[checkout]}[p.flaw == checkoutRace]
	done := record{order: o, status: 201, id: len(p.debits) + 1}
	switch {
	case paid && o.Checkout != "" && p.flaw != noBusinessKey:
		done.status, done.id = 409, 0
	case o.Amount > stock:
		done.status, done.id = 422, 0
	default:
		p.checkouts[checkout] = true
	}
	if done.status == 201 || done.status == 409 && p.flaw == duplicateDebits || done.status == 422 && p.flaw == soldOutDebits {
		p.debits = append(p.debits, debit{user, key, spent + o.Amount, time.Now()})
	}
	return done
}

// private makes a name that other processes do not share, if the endpoint has that flaw.
func (p *process) private(flaw, name string) string {
	if p.flaw == flaw {
		return fmt.Sprintf("%p %s", p, name)
	}
	return name
}

func (p *process) lock(name string) (unlock func()) {
	for p.locks[name] {
		p.released.Wait()
	}
	p.dieIfKilled()
	p.locks[name] = true
	return sync.OnceFunc(func() { delete(p.locks, name); p.released.Broadcast() })
}

// pause lets other requests run.
func (p *process) pause(d time.Duration) {
	p.mu.Unlock()
	select {
	case <-time.After(d):
	case <-p.killed:
	}
	p.mu.Lock()
	p.dieIfKilled()
}

func (p *process) dieIfKilled() {
	select {
	case <-p.killed:
		panic(http.ErrAbortHandler)
	default:
	}
}

func (p *process) kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.killed)
	if last := len(p.debits) - 1; p.flaw == respondsEarly && last >= 0 {
		delete(p.keys, p.debits[last].key)
		p.debits = p.debits[:last]
	}
}

// handler reads the whole request first, as a network's buffers would.
func (p *process) handler() http.Handler {
	var next http.Handler = p
	if p.wrap != nil {
		next = p.wrap(p)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		next.ServeHTTP(w, r)
	})
}

func say(w http.ResponseWriter, status int, format string, args ...any) {
	w.WriteHeader(status)
	fmt.Fprintf(w, format, args...)
}
