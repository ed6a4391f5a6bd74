package main

import (
	"context"
	"log/slog"

	"github.com/go-chi/chi/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/demo"
	"example.com/pointshop/internal/demo/supplier"
	"example.com/pointshop/internal/demo/tokens"
	"example.com/pointshop/internal/demo/trace"
	"example.com/pointshop/internal/web"
)

// serveDemo serves the shop with the demo around it. Nothing else in the server
// knows of internal/demo.
func serveDemo(ctx context.Context, s settings, log *slog.Logger) error {
	pool, err := openDatabase(ctx, s, trace.Tracer{})
	if err != nil {
		return err
	}
	defer pool.Close()

	var fakeSupplier *supplier.Server
	if s.supplier.URL == "" {
		if fakeSupplier, err = supplier.Start(ctx, pool); err != nil {
			return err
		}
		defer fakeSupplier.Close()
		s.supplier.URL, s.supplier.Token = fakeSupplier.URL, fakeSupplier.Token
	}

	verify := tokens.Accept(auth.JWT(s.jwtSecret))
	shop, err := newShop(ctx, s, pool, verify, log)
	if err != nil {
		return err
	}
	defer shop.close()

	shopOn := func(pool *pgxpool.Pool) *chi.Mux {
		return routes(s, pool, web.NewKeys(pool, s.keyTTL, s.requestTimeout), shop.vouchers, verify)
	}
	gateway, err := demo.Install(ctx, shop.router, demo.Config{Pool: pool, Verify: verify, Timeout: s.requestTimeout, ShopOn: shopOn, Supplier: fakeSupplier})
	if err != nil {
		return err
	}
	defer gateway.Close()
	return shop.run(ctx, gateway)
}
