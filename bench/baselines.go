package main

import (
	"bytes"
	"context"
	"errors"
	"io"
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
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/queue"
	"example.com/pointshop/internal/web"
)

// DO NOT COPY THIS FILE. Its designs charge twice, or leave keys stuck. They exist only to be
// measured.

// serveBaseline serves POST /v1/orders with the service's middleware, queue, pool and order
// code. Only the handling of the key differs.
func serveBaseline(ctx context.Context) error {
	design := map[string]func(attempt, context.Context) (web.Response, error){
		unprotected: attempt.place, lookUp: attempt.lookUpThenSave, processingFirst: attempt.processingFirst,
	}[*baseline]
	if design == nil {
		return errors.New("there is no such baseline")
	}
	pool, err := database.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	const timeout = idempotency.DefaultTimeout
	keys, keyed := web.NewKeys(pool, 0, timeout), *baseline != unprotected
	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	router := web.NewRouter(web.Observe(web.Log(log), metrics.New(pool, keys.Queue).Observe), web.Deadline(timeout))

	router.With(web.Require(auth.JWT([]byte(secret)), auth.Member)).Post("/v1/orders", func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		r.Body = io.NopCloser(io.TeeReader(r.Body, &body))
		web.Handler(func(ctx context.Context, in *web.Input) (response web.Response, err error) {
			a := attempt{order: order.ReadRequest(in), caller: in.Caller.String(), key: r.Header.Get(idempotency.KeyHeader)}
			if keyed {
				a.fingerprint, err = idempotency.Fingerprint(r.Method, r.URL.Path, body.Bytes())
			}
			if err := errors.Join(in.Err(), err); err != nil {
				return response, err
			}
			leave, err := keys.WaitWithoutKey(ctx, queue.Rows{Member: a.order.Member, Product: a.order.ProductID})
			if err != nil {
				return response, err
			}
			defer leave()
			// Like the service, each design waits for the pool only once.
			if a.conn, err = pool.Acquire(ctx); err != nil {
				return response, err
			}
			defer a.conn.Release()
			return design(a, context.WithoutCancel(ctx))
		}).ServeHTTP(w, r)
	})
	server := &http.Server{Addr: os.Getenv("ADDR"), Handler: router, ReadTimeout: timeout, WriteTimeout: 2 * timeout, IdleTimeout: 12 * timeout}
	return server.ListenAndServe()
}

type attempt struct {
	conn        *pgxpool.Conn
	order       order.Request
	caller, key string
	fingerprint []byte
}

func (a attempt) place(ctx context.Context) (web.Response, error) {
	var placed order.Order
	err := pgx.BeginFunc(ctx, a.conn, func(tx pgx.Tx) (err error) {
		placed, err = order.Place(ctx, tx, a.order)
		return err
	})
	if p, ok := errors.AsType[*problem.Problem](err); ok && p.Code.Refusal {
		return web.JSON(p.Code.Status, p)
	}
	return created(placed, err)
}

func created(placed order.Order, err error) (web.Response, error) {
	if err != nil {
		return web.Response{}, err
	}
	response, err := web.JSON(http.StatusCreated, placed)
	response.Location = "/v1/orders/" + placed.ID
	return response, err
}

func (a attempt) lookUpThenSave(ctx context.Context) (web.Response, error) {
	if saved, err := a.lookUp(ctx); !errors.Is(err, pgx.ErrNoRows) {
		return saved, err
	}
	response, err := a.place(ctx)
	if err == nil {
		_, err = a.conn.Exec(ctx, `
			INSERT INTO idempotency_keys (caller, key, fingerprint, state, status, content_type, location, body, expires_at, reap_after)
			VALUES ($1, $2, $3, 'completed', $4, $5, $6, $7, now() + '1 day', now() + '1 day') ON CONFLICT DO NOTHING`,
			a.caller, a.key, a.fingerprint, response.Status, response.ContentType, response.Location, response.Body)
	}
	return response, err
}

func (a attempt) processingFirst(ctx context.Context) (web.Response, error) {
	tag, err := a.conn.Exec(ctx, `
		INSERT INTO idempotency_keys (caller, key, fingerprint, state, expires_at, reap_after)
		VALUES ($1, $2, $3, 'processing', now() + '1 day', now() + '1 day') ON CONFLICT DO NOTHING`, a.caller, a.key, a.fingerprint)
	if err != nil {
		return web.Response{}, err
	} else if tag.RowsAffected() == 0 {
		return a.lookUp(ctx)
	}
	response, err := a.place(ctx)
	if err == nil {
		_, err = a.conn.Exec(ctx, `
			UPDATE idempotency_keys SET state = 'completed', status = $3, content_type = $4, location = $5, body = $6
			WHERE caller = $1 AND key = $2`, a.caller, a.key, response.Status, response.ContentType, response.Location, response.Body)
	}
	return response, err
}

func (a attempt) lookUp(ctx context.Context) (saved web.Response, err error) {
	var fingerprint []byte
	err = a.conn.QueryRow(ctx, `
		SELECT fingerprint, coalesce(status, 0), coalesce(content_type, ''), coalesce(location, ''), body
		FROM idempotency_keys WHERE caller = $1 AND key = $2 AND expires_at > now()`, a.caller, a.key,
	).Scan(&fingerprint, &saved.Status, &saved.ContentType, &saved.Location, &saved.Body)
	switch saved.Replayed = err == nil; {
	case err == nil && saved.Status == 0:
		err = problem.RequestInProgress.New("A request with this key is in progress.")
	case err == nil && !bytes.Equal(fingerprint, a.fingerprint):
		err = problem.KeyReused.New("This key was used for a different request.")
	}
	return saved, err
}
