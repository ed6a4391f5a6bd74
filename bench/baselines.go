package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/metrics"
	"example.com/pointshop/internal/order"
	"example.com/pointshop/internal/queue"
	"example.com/pointshop/internal/web"
)

// serveBaseline serves POST /v1/orders with the service's middleware, pool and
// order code, so that the handling of the key is all that differs.
func serveBaseline(ctx context.Context) error {
	pool, err := database.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	handler := map[string]http.Handler{
		unprotected: placeUnprotected(pool),
		batched:     placeUnprotected(pool),
		lookUp:      lookUpThenSave(pool),
	}[*baseline]
	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	router := orderRoute(handler, web.Log(log), metrics.New(pool, queue.New(1, 0)).Observe)
	return http.ListenAndServe(os.Getenv("ADDR"), router)
}

func orderRoute(handler http.Handler, observers ...func(web.Record)) http.Handler {
	router := web.NewRouter(web.Observe(observers...), web.Deadline(idempotency.DefaultTimeout))
	router.With(web.Require(auth.JWT([]byte(secret)), auth.Member)).Handle("POST /v1/orders", handler)
	return router
}

func placeUnprotected(pool *pgxpool.Pool) web.Handler {
	return func(ctx context.Context, in *web.Input) (web.Response, error) {
		req := order.ReadRequest(in)
		if err := in.Err(); err != nil {
			return web.Response{}, err
		}
		var placed order.Order
		err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) (err error) {
			placed, err = order.Place(ctx, tx, req)
			return err
		})
		if err != nil {
			return web.Response{}, err
		}
		response, err := web.JSON(http.StatusCreated, placed)
		response.Location = "/v1/orders/" + placed.ID
		return response, err
	}
}

// lookUpThenSave charges twice when copies overlap. It is here only to be timed.
func lookUpThenSave(pool *pgxpool.Pool) http.HandlerFunc {
	place := placeUnprotected(pool)
	return func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get(idempotency.KeyHeader)

		web.Handler(func(ctx context.Context, in *web.Input) (web.Response, error) {
			saved := web.Response{Replayed: true}
			err := pool.QueryRow(ctx, `SELECT status, content_type, location, body FROM idempotency_keys WHERE caller = $1 AND key = $2`,
				in.Caller.String(), key).Scan(&saved.Status, &saved.ContentType, &saved.Location, &saved.Body)
			if !errors.Is(err, pgx.ErrNoRows) {
				return saved, err
			}
			answer, err := place(ctx, in)
			if err != nil {
				return answer, err
			}
			_, err = pool.Exec(ctx, `
				INSERT INTO idempotency_keys (caller, key, fingerprint, state, status, content_type, location, body, expires_at, reap_after)
				VALUES ($1, $2, '', 'completed', $3, $4, $5, $6, now() + '1 day', now() + '1 day')
				ON CONFLICT DO NOTHING`,
				in.Caller.String(), key, answer.Status, answer.ContentType, answer.Location, answer.Body)
			return answer, err
		}).ServeHTTP(w, r)
	}
}
