// Package demo is everything that exists only with DEMO=true. Only cmd/server
// links it, and a real shop can delete it. This package joins the parts:
//
//   - page is the page, with client.js, and the docs as pages.
//   - gateway stands in front of the shop, and goes wrong on request.
//   - trace records the statements that a request sends.
//   - design has the weaker ways to guard an order.
//   - comparison plays failures against those, and against ways to call a supplier.
//   - supplier plays the company that issues vouchers.
//   - tokens lets anyone in, and proxy loses or delays a request.
package demo

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/demo/comparison"
	"example.com/pointshop/internal/demo/design"
	"example.com/pointshop/internal/demo/gateway"
	"example.com/pointshop/internal/demo/page"
	"example.com/pointshop/internal/demo/supplier"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/web"
)

// Config is what the demo needs of the shop.
type Config struct {
	Pool    *pgxpool.Pool // with a [trace.Tracer]
	Verify  auth.Verifier
	Timeout time.Duration // the shop's deadline for a request

	// ShopOn returns the shop's routes on another pool, for the comparisons.
	ShopOn func(*pgxpool.Pool) *chi.Mux

	Supplier *supplier.Server // nil if the shop has a supplier of its own
}

// Install seeds the database, adds the demo's routes to router, and returns the
// gateway to serve in front of it.
func Install(ctx context.Context, router *chi.Mux, config Config) (*gateway.Gateway, error) {
	if err := design.CreateKeys(ctx, config.Pool); err != nil {
		return nil, fmt.Errorf("cannot create the demo's table: %w", err)
	}
	if err := seed(ctx, config.Pool); err != nil {
		return nil, fmt.Errorf("cannot seed the demo: %w", err)
	}
	var (
		front   = gateway.New(router, config.Pool, config.Verify, config.Timeout)
		designs = design.API{Shop: router, Pool: config.Pool, Timeout: config.Timeout}
		compare = comparison.Config{Pool: config.Pool, ShopOn: func(pool *pgxpool.Pool) http.Handler {
			shop := config.ShopOn(pool)
			shop.With(web.Require(config.Verify, auth.Member)).Handle(designsRoute, design.API{Shop: shop, Pool: pool, Timeout: config.Timeout})
			return shop
		}}
		vendor = supplierAPI{pool: config.Pool, server: config.Supplier}

		anyone   = router.With(refuseOtherSites)
		member   = anyone.With(web.Require(config.Verify, auth.Member))
		signedIn = anyone.With(web.Require(config.Verify, auth.Member, auth.Admin))
	)
	member.Handle(designsRoute, designs)
	member.Handle("GET /demo/supplier", web.Handler(vendor.show))
	signedIn.Handle("DELETE /demo/keys/{key}", web.Handler(designs.Expire))
	signedIn.Handle("GET /demo/traces/{name}", web.Handler(front.ShowTrace))
	anyone.Handle("POST /demo/comparison", comparison.Orders(compare))
	anyone.Handle("POST /demo/comparison/vouchers", comparison.Vouchers(compare))
	if config.Supplier != nil {
		anyone.Handle("PUT /demo/supplier", web.Public(vendor.setMishap))
		go every(ctx, time.Second/2, vendor.shortenRetryPeriods)
	}
	if err := page.Add(router); err != nil {
		return nil, err
	}
	go every(ctx, time.Minute, designs.ForgetKeys)
	return front, nil
}

const designsRoute = "POST /demo/designs/{design}/orders"

// every runs a chore until ctx ends. After a failure, the next round does the work.
func every(ctx context.Context, interval time.Duration, chore func(context.Context)) {
	for {
		select {
		case <-time.After(interval):
			chore(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// refuseOtherSites keeps a page on another site from writing through a visitor's
// browser. Some of the demo's routes need no token, so a plain form would do.
func refuseOtherSites(next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	forbidden := problem.Forbidden
	forbidden.Advice = "To let that site in, add it to CORS_ORIGINS."

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The router has matched CORS_ORIGINS by now, with its wildcards.
		allowed := w.Header().Get("Access-Control-Allow-Origin") != ""
		if !allowed && protection.Check(r) != nil {
			web.WriteError(w, r, forbidden.New("The request came from a page on another site."))
			return
		}
		next.ServeHTTP(w, r)
	})
}
