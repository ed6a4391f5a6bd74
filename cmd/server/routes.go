package main

import (
	"context"
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop"
	"example.com/pointshop/internal/address"
	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/order"
	"example.com/pointshop/internal/point"
	"example.com/pointshop/internal/product"
	"example.com/pointshop/internal/voucher"
	"example.com/pointshop/internal/web"
)

// routes lists every route of the shop. Each POST takes an idempotency key.
func routes(s settings, pool *pgxpool.Pool, keys web.Keys, vouchers *voucher.Worker, verify auth.Verifier, observers ...func(web.Record)) *chi.Mux {
	var (
		orders    = order.API{Pool: pool, Keys: keys, Vouchers: vouchers}
		points    = point.API{Pool: pool, Keys: keys}
		products  = product.API{Pool: pool, Keys: keys, HasSupplier: vouchers != nil}
		addresses = address.API{Pool: pool}

		router   = web.NewRouter(web.Observe(observers...), web.CORS(s.corsOrigins), web.Deadline(s.requestTimeout))
		member   = router.With(web.Require(verify, auth.Member))
		admin    = router.With(web.Require(verify, auth.Admin))
		signedIn = router.With(web.Require(verify, auth.Member, auth.Admin))
	)
	route := func(who chi.Router, pattern string, handler web.Handler) { who.Handle(pattern, handler) }
	public := func(pattern string, handler web.Public) { router.Handle(pattern, handler) }

	route(member, "POST /v1/orders", orders.Create)
	route(member, "GET /v1/orders", orders.List)
	route(member, "GET /v1/orders/{order}", orders.Get)
	route(member, "POST /v1/orders/{order}/cancel", orders.Cancel)
	route(member, "GET /v1/points", points.Balance)
	route(member, "GET /v1/points/entries", points.Entries)
	route(member, "GET /v1/addresses", addresses.List)
	route(member, "PUT /v1/addresses/{id}", addresses.Put)
	route(member, "DELETE /v1/addresses/{id}", addresses.Delete)

	route(signedIn, "GET /v1/products", products.List)
	route(signedIn, "GET /v1/products/{id}", products.Get)

	route(admin, "PUT /v1/admin/products/{id}", products.Put)
	route(admin, "GET /v1/admin/orders", orders.Queue)
	route(admin, "GET /v1/admin/members/{member}/orders", orders.List)
	route(admin, "GET /v1/admin/members/{member}/orders/{order}", orders.Get)
	route(admin, "POST /v1/admin/members/{member}/orders/{order}/ship", orders.Ship)
	route(admin, "POST /v1/admin/members/{member}/orders/{order}/cancel", orders.Cancel)
	route(admin, "POST /v1/admin/members/{member}/orders/{order}/settle", orders.Settle)
	route(admin, "GET /v1/admin/members/{member}/points", points.Balance)
	route(admin, "GET /v1/admin/members/{member}/points/entries", points.Entries)
	route(admin, "POST /v1/admin/members/{member}/grants", points.Grant)
	route(admin, "POST /v1/admin/members/{member}/grants/{reference}/reverse", points.Reverse)
	route(admin, "GET /v1/admin/members/{member}/keys/{key}", keys.Show)

	public("GET /healthz", alive)
	public("GET /readyz", ready(pool))
	public("GET /openapi.yaml", spec)
	public("GET /problems/{code}", web.ExplainCode)
	return router
}

func alive(context.Context, *web.Input) (web.Response, error) {
	return web.JSON(http.StatusOK, map[string]string{"status": "ok"})
}

func ready(pool *pgxpool.Pool) web.Public {
	return func(ctx context.Context, in *web.Input) (web.Response, error) {
		if err := database.Ready(ctx, pool); err != nil {
			return web.Response{}, err
		}
		return alive(ctx, in)
	}
}

func spec(context.Context, *web.Input) (web.Response, error) {
	return web.Response{Status: http.StatusOK, ContentType: "application/yaml", Body: pointshop.OpenAPI}, nil
}
