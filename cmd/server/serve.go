package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/metrics"
	"example.com/pointshop/internal/voucher"
	"example.com/pointshop/internal/web"
)

// serve runs the shop until ctx ends, and then finishes the requests that are running.
func serve(ctx context.Context) error {
	s, err := readSettings()
	if err != nil {
		return err
	}
	log := newLog(s.logLevel)
	slog.SetDefault(log)
	// net/http prints a supplier's unexpected bytes to the standard log. They may hold a voucher's code.
	stdlog.SetOutput(io.Discard)

	// The secret is not trimmed, because the token issuer may sign with exactly these bytes.
	if len(bytes.Trim(s.jwtSecret, " \t\r\n\"'")) != len(s.jwtSecret) {
		log.Warn("JWT_SECRET starts or ends with a newline, a space or a quote; if the token issuer's secret does not, every token gets a 401")
	}
	if s.demo {
		return serveDemo(ctx, s, log)
	}

	pool, err := openDatabase(ctx, s)
	if err != nil {
		return err
	}
	defer pool.Close()

	shop, err := newShop(ctx, s, pool, auth.JWT(s.jwtSecret), log)
	if err != nil {
		return err
	}
	defer shop.close()
	return shop.run(ctx, shop.router)
}

// A shop holds the parts of one server. Nothing runs until run is called.
type shop struct {
	settings settings
	log      *slog.Logger
	keys     web.Keys
	meters   *metrics.Metrics
	vouchers *voucher.Worker // This is nil if there is no supplier.
	router   *chi.Mux
}

func newShop(ctx context.Context, s settings, pool *pgxpool.Pool, verify auth.Verifier, log *slog.Logger) (_ *shop, err error) {
	keys := web.NewKeys(pool, s.keyTTL, s.requestTimeout)
	meters := metrics.New(pool, keys.Queue)

	var vouchers *voucher.Worker
	if s.supplier.URL != "" {
		s.supplier.Log = log
		s.supplier.Observe = meters.ObserveSupplier
		if vouchers, err = voucher.NewWorker(ctx, pool, s.supplier); err != nil {
			return nil, err
		}
	}
	router := routes(s, pool, keys, vouchers, verify, web.Log(log), meters.Observe)
	return &shop{settings: s, log: log, keys: keys, meters: meters, vouchers: vouchers, router: router}, nil
}

func (shop *shop) close() {
	if shop.vouchers != nil {
		shop.vouchers.Close()
	}
}

// run serves handler until ctx ends. The handler is the router, or the demo's wrapper around it.
func (shop *shop) run(ctx context.Context, handler http.Handler) (err error) {
	s, log := shop.settings, shop.log

	// Open both ports first. If one is in use, the server stops before it has served anything.
	var metricsListener net.Listener
	if s.metricsAddr != "" {
		if metricsListener, err = net.Listen("tcp", s.metricsAddr); err != nil {
			return fmt.Errorf("cannot listen on METRICS_ADDR: %w", err)
		}
	}
	listener, err := net.Listen("tcp", s.addr)
	if err != nil {
		return fmt.Errorf("cannot listen on ADDR: %w", err)
	}
	if s.demo {
		log.Warn("demo mode lets anyone in, as any member or as the operator; never expose it")
	}

	limits := web.LimitsFor(s.requestTimeout)
	group, ctx := errgroup.WithContext(ctx)
	if metricsListener != nil {
		log.Info("serving metrics", "url", "http://"+metricsListener.Addr().String()+"/metrics")
		group.Go(func() error { return serveHTTP(ctx, metricsListener, shop.meters.Handler(), limits, log) })
	}
	if shop.vouchers != nil {
		group.Go(func() error {
			shop.vouchers.Run(ctx)
			return nil
		})
	}
	log.Info("listening", "url", "http://"+listener.Addr().String())
	group.Go(func() error { return serveHTTP(ctx, listener, handler, limits, log) })
	group.Go(func() error {
		shop.keys.Store.Reap(ctx, log)
		log.Info("shutting down")
		return nil
	})
	return group.Wait()
}

func newLog(level slog.Level) *slog.Logger {
	return slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, limits web.Limits, log *slog.Logger) error {
	server := &http.Server{
		Handler:        handler,
		ReadTimeout:    limits.Request,
		WriteTimeout:   limits.Whole,
		IdleTimeout:    2 * time.Minute, // Most load balancers have a shorter timeout, so they close the connection first.
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.Whole)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		return fmt.Errorf("stopped with requests still in flight: %w", err)
	}
	return nil
}
