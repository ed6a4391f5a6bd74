package supplier

import (
	"net/http"
	"strings"
	"sync"
	"time"

	"example.com/pointshop/internal/demo/proxy"
	"example.com/pointshop/pkg/idempotency"
)

// A Mishap is a way in which the supplier goes wrong.
type Mishap string

// The mishaps. LoseAnswer and Late affect only the first copy of each request.
const (
	None       Mishap = "none"
	LoseAnswer Mishap = "lose_answer" // The request runs, and the caller gets a 502.
	Refuse     Mishap = "refuse"      // New references are refused.
	Down       Mishap = "down"        // Every request gets a 503.
	Late       Mishap = "late"        // The caller gets a 504, and the request runs later.
	Silent     Mishap = "silent"      // The caller gets a 504, and the request never runs. Voids still work.
)

// Mishaps lists them all.
var Mishaps = []Mishap{None, LoseAnswer, Refuse, Down, Late, Silent}

// lateBy is long enough for the shop's next attempt to arrive before the late request.
const lateBy = 3 * time.Second

type mishaps struct {
	mu       sync.Mutex
	current  Mishap
	seenKeys map[string]bool
}

// SetMishap makes the supplier go wrong in this way from now on.
func (m *mishaps) SetMishap(mishap Mishap) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current = mishap
}

// Mishap returns the current mishap.
func (m *mishaps) Mishap() Mishap {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current == "" {
		return None
	}
	return m.current
}

// firstCopy reports whether this is the first recent request with its key.
func (m *mishaps) firstCopy(r *http.Request) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.seenKeys == nil || len(m.seenKeys) > 10_000 {
		m.seenKeys = map[string]bool{}
	}
	key := r.Header.Get(idempotency.KeyHeader)
	first := !m.seenKeys[key]
	m.seenKeys[key] = true
	return first
}

// ServeHTTP plays the network in front of the service.
func (s *Supplier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch mishap := s.Mishap(); {
	case mishap == Down:
		w.WriteHeader(http.StatusServiceUnavailable)
	case mishap == Silent && !strings.HasSuffix(r.URL.Path, "/void"):
		w.WriteHeader(http.StatusGatewayTimeout)
	case mishap == LoseAnswer && s.firstCopy(r):
		proxy.LoseAnswer(s.service, w, r)
	case mishap == Late && s.firstCopy(r):
		delayed, _ := proxy.Detach(w, r) // If the body is incomplete, the service refuses it later.
		time.AfterFunc(lateBy, func() { proxy.Ask(s.service, delayed) })
		w.WriteHeader(http.StatusGatewayTimeout)
	default:
		s.service.ServeHTTP(w, r)
	}
}
