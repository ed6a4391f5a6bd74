// Package demo is everything that exists only with DEMO=true: open tokens, a
// seed, a gateway that goes wrong on request, the page and the comparison. Only
// cmd/server links it, and a real shop can delete it.
package demo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/ident"
	"example.com/pointshop/internal/web"
)

const (
	adminToken        = "demo-admin"
	memberTokenPrefix = "demo-member-"
)

// Config is what the demo needs of the shop.
type Config struct {
	Pool    *pgxpool.Pool // with a [Tracer]
	Verify  auth.Verifier
	Timeout time.Duration // the shop's deadline for a request

	// ShopOn returns the shop's routes on another pool. The comparison holds
	// connections on purpose, and must not take them from real requests.
	ShopOn func(*pgxpool.Pool) *chi.Mux

	StandIn *StandIn // nil if the shop has a supplier of its own
}

// Install seeds the database, adds the demo's routes to router, and returns the
// gateway to serve in front of it.
func Install(ctx context.Context, router *chi.Mux, config Config) (*Gateway, error) {
	if err := seed(ctx, config.Pool); err != nil {
		return nil, fmt.Errorf("cannot seed the demo: %w", err)
	}
	if err := createWeakKeys(ctx, config.Pool); err != nil {
		return nil, fmt.Errorf("cannot create the demo's table: %w", err)
	}
	gateway := newGateway(router, config)
	addDesigns(router, config.Pool, config)
	signedIn := router.With(web.Require(config.Verify, auth.Member, auth.Admin))
	signedIn.Handle("DELETE /demo/keys/{key}", expireKeyHandler(config.Pool))
	signedIn.Handle("GET /demo/traces/{name}", gateway.traces.handler(config.Pool))
	router.Handle("POST /demo/comparison", comparisonHandler(config, compareOrders))
	router.Handle("POST /demo/comparison/vouchers", comparisonHandler(config, compareVouchers))
	router.With(web.Require(config.Verify, auth.Member)).Handle("GET /demo/supplier", config.StandIn.showHandler(config.Pool))
	if config.StandIn != nil {
		router.Handle("PUT /demo/supplier", web.Public(config.StandIn.setMishap))
	}
	if err := errors.Join(addPage(router), addDocs(router)); err != nil {
		return nil, err
	}
	gateway.running.Go(func() { trimWeakKeys(gateway.open, config.Pool) })
	return gateway, nil
}

// Tokens accepts demo-admin and demo-member-<id>, and leaves the rest to next.
func Tokens(next auth.Verifier) auth.Verifier {
	return func(token string) (auth.Caller, error) {
		if token == adminToken {
			return auth.Caller{Role: auth.Admin, ID: "demo"}, nil
		}
		if id, ok := strings.CutPrefix(token, memberTokenPrefix); ok && ident.ValidMember(id) {
			return auth.Caller{Role: auth.Member, ID: id}, nil
		}
		caller, err := next(token)
		if err != nil {
			return caller, fmt.Errorf("%w; the demo's tokens are %s and %s followed by a member id", err, adminToken, memberTokenPrefix)
		}
		return caller, nil
	}
}
