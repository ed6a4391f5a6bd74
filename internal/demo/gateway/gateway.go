// Package gateway stands in front of the shop, and fails when a request asks it to.
package gateway

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/demo/proxy"
	"example.com/pointshop/internal/demo/trace"
	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/ident"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/web"
)

const (
	mishapHeader = "Demo-Mishap"

	// holdFor is long enough for a person to click the next request.
	holdFor = 5 * time.Second
)

// Gateway acts like a proxy in front of the shop. If a POST has a Demo-Mishap header, the
// gateway fails in the way that the header names. The shop does not know about the failure.
// If a POST has a Demo-Trace header, the gateway records the request's SQL statements.
type Gateway struct {
	shop    http.Handler
	pool    *pgxpool.Pool
	verify  auth.Verifier
	timeout time.Duration
	traces  traces

	mu      sync.Mutex
	held    map[string]bool // These members' accounts are held.
	open    context.Context // Close cancels this context.
	close   context.CancelFunc
	running sync.WaitGroup
}

// New returns a gateway to the shop. timeout is the time that the shop allows for one request.
func New(shop http.Handler, pool *pgxpool.Pool, verify auth.Verifier, timeout time.Duration) *Gateway {
	g := &Gateway{shop: shop, pool: pool, verify: verify, timeout: timeout, held: map[string]bool{}}
	g.open, g.close = context.WithCancel(context.Background())
	return g
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost || !strings.HasPrefix(r.URL.Path, "/v1/") {
		g.shop.ServeHTTP(w, r)
		return
	}
	r, err := g.traces.follow(r, g.verify)

	switch mishap := strings.ToLower(r.Header.Get(mishapHeader)); {
	case err != nil:
		web.WriteError(w, r, err)
	case mishap == "":
		g.shop.ServeHTTP(w, r)
	case mishap == "lose-response":
		proxy.LoseAnswer(g.shop, w, r)
	case mishap == "timeout":
		if err := g.timeOut(w, r); err != nil {
			web.WriteError(w, r, err)
		}
	default:
		web.WriteError(w, r, problem.Invalid(mishapHeader, "must be lose-response or timeout"))
	}
}

// Close releases the held requests, and waits until they have finished.
func (g *Gateway) Close() {
	g.close()
	g.running.Wait()
}

// timeOut pauses the request inside its transaction, by locking the member's account. It then
// responds with 504, and lets the request finish later. A request that never locks the
// account, such as a replay, gets its usual response.
func (g *Gateway) timeOut(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(trace.Off(r.Context()), g.timeout)
	defer cancel()

	member := g.accountOf(r)
	reserved, err := g.reserve(member)
	if err != nil {
		return err
	}
	if !reserved {
		g.shop.ServeHTTP(w, r)
		return nil
	}
	detached, err := proxy.Detach(w, r)
	var account hold
	if err == nil {
		account, err = holdAccount(ctx, g.pool, member)
	}
	if err != nil {
		g.free(member)
		return err
	}

	response, done := httptest.NewRecorder(), make(chan struct{})
	go func() {
		defer close(done)
		g.shop.ServeHTTP(response, detached)
	}()
	finish := func() {
		account.release()
		<-done
		g.free(member)
	}

	if inside, _ := account.await(ctx, done); !inside { // If await fails, the client also gets the shop's own response.
		finish()
		proxy.Pass(w, response)
		return nil
	}
	if l := trace.LaneOf(r.Context()); l != nil {
		l.Add("the gateway responds with 504", "", "")
		caller, _ := g.verify.Caller(r.Header) // A request gets a lane only if its caller and its key are valid.
		key, _ := idempotency.ParseKey(r.Header)
		account.look(l.Beside().In(ctx), caller, key)
	}
	g.running.Go(func() {
		select {
		case <-time.After(min(holdFor, g.timeout*3/4)):
		case <-g.open.Done():
		}
		finish()
	})
	w.WriteHeader(http.StatusGatewayTimeout)
	return nil
}

// accountOf returns the member whose account the request will lock, or "".
func (g *Gateway) accountOf(r *http.Request) string {
	caller, _ := g.verify.Caller(r.Header)
	if caller.Role == auth.Member {
		return caller.ID
	}
	rest, ok := strings.CutPrefix(r.URL.EscapedPath(), "/v1/admin/members/")
	escaped, _, _ := strings.Cut(rest, "/")
	if member, _ := url.PathUnescape(escaped); ok && caller.Role == auth.Admin && ident.ValidMember(member) {
		return member
	}
	return ""
}

// reserve reports whether the member's account may be held now. It returns false if the
// account is already held. Each held request uses a connection of the pool, so held
// requests may use at most a quarter of the pool.
func (g *Gateway) reserve(member string) (bool, error) {
	g.mu.Lock()
	defer g.mu.Unlock()

	if member == "" || g.held[member] {
		return false, nil
	}
	if len(g.held) >= max(1, int(g.pool.Stat().MaxConns())/4) {
		return false, problem.Unavailable.New("The demo is holding as many requests as it may, so this one was not run.")
	}
	g.held[member] = true
	return true, nil
}

func (g *Gateway) free(member string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.held, member)
}
