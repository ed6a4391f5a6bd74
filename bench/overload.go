package main

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/order"
	"example.com/pointshop/internal/web"
	"example.com/pointshop/pkg/idempotency"
)

var overloadColumns = []string{"Served / capacity", "Capacity, per second", "Offered", "Served", "p99 of any response, ms", "Peak memory, MiB"}

// overload finds the server's capacity, and then sends factor times as many requests. No
// client resends. The queue fills during the first quarter of the run, so that quarter does
// not count for the rate served.
func overload(factor float64, length time.Duration) scenario {
	return func(ctx context.Context, c *client) ([]float64, error) {
		next, quarter := newOrders(products), length/4
		calm, err := steady(next, quarter)(ctx, c)
		if err != nil {
			return nil, err
		}
		c.times = nil
		during, end := context.WithTimeout(ctx, length)
		defer end()

		var served atomic.Int64
		var load errgroup.Group
		start := time.Now()
		load.Go(func() error {
			return offer(during, factor*calm[0], func(due time.Time) error {
				defer c.noteTime(due)
				response, err := c.attempt(next())
				if response.status == http.StatusCreated && time.Since(start) > quarter && during.Err() == nil {
					served.Add(1)
				}
				return err
			})
		})
		peak, err := c.peakMemory(during)
		if err := errors.Join(err, load.Wait(), ctx.Err()); err != nil {
			return nil, err
		}
		rate := float64(served.Load()) / (3 * quarter).Seconds()
		return []float64{rate / calm[0], calm[0], float64(len(c.times)) / length.Seconds(), rate, p99(c.times), peak}, nil
	}
}

// serveMiddleware plays another service that has adopted the middleware. It has a plain pool,
// an empty Config, and none of the shop's limits. Its handler works for 50 ms, and then places
// an order.
func serveMiddleware(ctx context.Context) error {
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	once := idempotency.NewStore(pool, idempotency.Config{}).Middleware(func(r *http.Request) string { return r.Header.Get("Authorization") })
	router := web.NewRouter(web.Require(auth.JWT([]byte(secret)), auth.Member), once)
	router.Handle("POST /v1/orders", web.Handler(func(ctx context.Context, in *web.Input) (web.Response, error) {
		time.Sleep(50 * time.Millisecond)
		return created(order.Place(ctx, idempotency.Tx(ctx), order.ReadRequest(in)))
	}))
	return http.ListenAndServe(os.Getenv("ADDR"), router)
}
