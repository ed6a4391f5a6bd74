package demo

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/demo/supplier"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/web"
)

const maxCalls = 2000

// StandIn is the demo's supplier, listening on a loopback port of its own.
type StandIn struct {
	URL, Token string

	supplier *supplier.Supplier
	server   *http.Server

	mu    sync.Mutex
	calls []call // the latest, oldest first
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
	s := &StandIn{URL: "http://" + listener.Addr().String(), Token: token, supplier: service}
	s.server = &http.Server{Handler: http.HandlerFunc(s.serve), ReadTimeout: 10 * time.Second}
	go func() { _ = s.server.Serve(listener) }() // ends with Close
	return s, nil
}

// serve notes each call before it is answered, so a settled order has all of its calls.
func (s *StandIn) serve(w http.ResponseWriter, r *http.Request) {
	answer, c := serveCall(s.supplier, r)
	s.mu.Lock()
	s.calls = append(s.calls[max(0, len(s.calls)+1-maxCalls):], c)
	s.mu.Unlock()
	pass(w, answer)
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

// showHandler serves the mishap, and the supplier's side of the caller's latest
// voucher orders. With no stand-in it has neither to show.
func (s *StandIn) showHandler(pool *pgxpool.Pool) web.Handler {
	return func(ctx context.Context, in *web.Input) (web.Response, error) {
		orders := object{}
		if s == nil {
			return web.JSON(http.StatusOK, object{"orders": orders})
		}
		var id, reference string
		var vouchers int
		rows, _ := pool.Query(ctx, `
			SELECT id, voucher_reference, (SELECT count(code) FROM demo_supplier.vouchers WHERE reference = voucher_reference)
			FROM orders WHERE member_id = $1 AND voucher_reference IS NOT NULL ORDER BY id DESC LIMIT 30`, in.Caller.ID)
		_, err := pgx.ForEachRow(rows, []any{&id, &reference, &vouchers}, func() error {
			orders[id] = object{"calls": s.callsAbout(reference), "vouchers": vouchers}
			return nil
		})
		if err != nil {
			return web.Response{}, err
		}
		return web.JSON(http.StatusOK, object{"mishap": s.supplier.Mishap(), "orders": orders})
	}
}

func (s *StandIn) callsAbout(reference string) []call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c call) bool { return c.reference != reference })
}
