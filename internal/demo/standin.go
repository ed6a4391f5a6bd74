package demo

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/demo/supplier"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/web"
)

// StandIn is the demo's supplier, listening on a loopback port of its own.
type StandIn struct {
	URL, Token string

	supplier *supplier.Supplier
	server   *http.Server
}

// StartSupplier starts a stand-in that keeps its books in pool's database.
func StartSupplier(ctx context.Context, pool *pgxpool.Pool) (*StandIn, error) {
	token := rand.Text()
	service, err := supplier.Open(ctx, pool, token)
	if err != nil {
		return nil, fmt.Errorf("cannot start the stand-in supplier: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		service.Close()
		return nil, fmt.Errorf("cannot start the stand-in supplier: %w", err)
	}
	server := &http.Server{Handler: service, ReadTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // ends with Close
	return &StandIn{URL: "http://" + listener.Addr().String(), Token: token, supplier: service, server: server}, nil
}

// Close stops the stand-in.
func (s *StandIn) Close() {
	_ = s.server.Close()
	s.supplier.Close()
}

// setMishap serves PUT /demo/supplier. The switch is one for all visitors.
func (s *StandIn) setMishap(_ context.Context, in *web.Input) (web.Response, error) {
	mishap := supplier.Mishap(in.Text("mishap"))
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	if !slices.Contains(supplier.Mishaps, mishap) {
		return web.Response{}, problem.Invalid("mishap", fmt.Sprint("must be one of ", supplier.Mishaps))
	}
	s.supplier.SetMishap(mishap)
	return web.JSON(http.StatusOK, object{"mishap": mishap})
}
