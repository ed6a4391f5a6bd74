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
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/demo"
	"example.com/pointshop/internal/metrics"
	"example.com/pointshop/internal/voucher"
	"example.com/pointshop/internal/web"
)

// serve runs the shop until ctx ends, and then finishes the requests in flight.
func serve(ctx context.Context) error {
	s, err := readSettings()
	if err != nil {
		return err
	}
	log := newLog(s.logLevel)
	slog.SetDefault(log)
	stdlog.SetOutput(io.Discard)                                        // net/http prints a supplier's stray bytes there, which may hold a code
	if len(bytes.Trim(s.jwtSecret, " \t\r\n\"'")) != len(s.jwtSecret) { // not trimmed, since the issuer may sign with it as it is
		log.Warn("JWT_SECRET starts or ends with a newline, a space or a quote; unless the issuer's does too, every token gets a 401")
	}

	var tracers []pgx.QueryTracer
	if s.demo {
		tracers = append(tracers, demo.Tracer{})
	}
	pool, err := database.Open(ctx, s.databaseURL, tracers...)
	if err != nil {
		return err
	}
	defer pool.Close()

	if err := prepare(ctx, pool, s.migrate); err != nil {
		return err
	}

	keys := newKeys(s, pool)
	meters := metrics.New(pool, keys.Queue)
	verify := auth.JWT(s.jwtSecret)
	if s.demo {
		verify = demo.Tokens(verify)
	}
	var standIn *demo.StandIn
	if s.demo && s.supplier.URL == "" {
		if standIn, err = demo.StartSupplier(ctx, pool); err != nil {
			return err
		}
		defer standIn.Close()
		s.supplier.URL, s.supplier.Token = standIn.URL, standIn.Token
	}

	var vouchers *voucher.Worker
	if s.supplier.URL != "" {
		s.supplier.Log = newLog(max(s.logLevel, slog.LevelWarn)) // below that, River reports every few seconds
		s.supplier.Observe = meters.ObserveSupplier
		if vouchers, err = voucher.NewWorker(ctx, pool, s.supplier); err != nil {
			return err
		}
		defer vouchers.Close()
	}
	router := routes(s, pool, keys, vouchers, verify, web.Log(log), meters.Observe)
	var handler http.Handler = router

	if s.demo {
		shopOn := func(pool *pgxpool.Pool) *chi.Mux { return routes(s, pool, newKeys(s, pool), vouchers, verify) }
		gateway, err := demo.Install(ctx, router, demo.Config{Pool: pool, Verify: verify, Timeout: s.requestTimeout, ShopOn: shopOn, StandIn: standIn})
		if err != nil {
			return err
		}
		defer gateway.Close()
		handler = gateway
	}

	// Bind both ports before serving on either, so that a taken one stops the start.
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

	group, ctx := errgroup.WithContext(ctx)
	if metricsListener != nil {
		log.Info("serving metrics", "url", "http://"+metricsListener.Addr().String()+"/metrics")
		group.Go(func() error { return serveHTTP(ctx, metricsListener, meters.Handler(), s.requestTimeout, log) })
	}
	if vouchers != nil {
		group.Go(func() error { return vouchers.Run(ctx) })
	}
	log.Info("listening", "url", "http://"+listener.Addr().String())
	group.Go(func() error { return serveHTTP(ctx, listener, handler, s.requestTimeout, log) })
	group.Go(func() error {
		keys.Store.Reap(ctx, log)
		log.Info("shutting down")
		return nil
	})
	return group.Wait()
}

func newLog(level slog.Level) *slog.Logger {
	return slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, timeout time.Duration, log *slog.Logger) error {
	// A request may use up its deadline, and then its commit may take as long
	// again. The rest is for a last statement's grace and for rolling back.
	longest := 2*timeout + 4*time.Second

	server := &http.Server{
		Handler:        handler,
		ReadTimeout:    timeout,
		WriteTimeout:   longest,
		IdleTimeout:    2 * time.Minute, // longer than most load balancers', so that they close first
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
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), longest)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		return fmt.Errorf("stopped with requests still in flight: %w", err)
	}
	return nil
}
