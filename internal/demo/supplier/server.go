package supplier

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/demo/proxy"
)

const maxCalls = 2000

// Server is a supplier that listens on a loopback port of its own.
type Server struct {
	*Supplier
	URL, Token string

	server *http.Server

	mu    sync.Mutex
	calls []Call // These are the latest calls, oldest first.
}

// Start starts a server that keeps its tables in pool's database.
func Start(ctx context.Context, pool *pgxpool.Pool) (*Server, error) {
	token := rand.Text()
	service, err := Open(ctx, pool, token)
	if err != nil {
		return nil, fmt.Errorf("cannot start the demo's supplier: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		service.Close()
		return nil, fmt.Errorf("cannot start the demo's supplier: %w", err)
	}
	s := &Server{URL: "http://" + listener.Addr().String(), Token: token, Supplier: service}
	s.server = &http.Server{Handler: http.HandlerFunc(s.serve), ReadTimeout: 10 * time.Second}
	go func() { _ = s.server.Serve(listener) }() // Close ends this.
	return s, nil
}

// serve records each call before it sends the response. So when an order is settled,
// the page can already show all of its calls.
func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	response := proxy.Ask(s.Supplier, r)
	s.mu.Lock()
	s.calls = append(s.calls[max(0, len(s.calls)+1-maxCalls):], Describe(r, response))
	s.mu.Unlock()
	proxy.Pass(w, response)
}

// Close stops the server.
func (s *Server) Close() {
	_ = s.server.Close()
	s.Supplier.Close()
}

// CallsAbout returns the latest calls about one reference, oldest first.
func (s *Server) CallsAbout(reference string) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c Call) bool { return c.Reference != reference })
}
