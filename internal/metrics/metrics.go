// Package metrics reports on requests, vouchers and the pool, for Prometheus. No label
// holds text that a client chose, so a client cannot create new time series.
package metrics

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/pointshop/internal/queue"
	"example.com/pointshop/internal/voucher"
	"example.com/pointshop/internal/web"
)

// Metrics holds one server's metrics.
type Metrics struct {
	registry  *prometheus.Registry
	requests  *prometheus.CounterVec
	durations *prometheus.HistogramVec
	outcomes  *prometheus.CounterVec
	refusals  *prometheus.CounterVec
	supplier  *prometheus.CounterVec
}

// New registers the metrics.
func New(pool *pgxpool.Pool, requests *queue.Queue) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(prometheus.WrapRegistererWithPrefix("pointshop_", registry))

	m := &Metrics{
		registry: registry,
		requests: add.NewCounterVec(prometheus.CounterOpts{
			Name: "http_requests_total", Help: "Requests that got a response.",
		}, []string{"method", "route", "status"}),
		durations: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "http_request_duration_seconds", Help: "Time from a request to its response.",
			Buckets: prometheus.ExponentialBuckets(0.001, 2, 15),
		}, []string{"method", "route"}),
		outcomes: add.NewCounterVec(prometheus.CounterOpts{
			Name: "key_outcomes_total", Help: "Requests with an idempotency key, by what happened to them.",
		}, []string{"outcome"}),
		refusals: add.NewCounterVec(prometheus.CounterOpts{
			Name: "refusals_total", Help: "Responses with a 4xx problem, not counting replays.",
		}, []string{"code"}),
		supplier: add.NewCounterVec(prometheus.CounterOpts{
			Name: "supplier_calls_total", Help: "Calls to the supplier, by outcome.",
		}, []string{"outcome"}),
	}
	for _, outcome := range []web.Outcome{web.Ran, web.Replayed, web.InProgress, web.Reused, web.Expired, web.TurnedAway} {
		m.outcomes.WithLabelValues(string(outcome)) // A counter must start at 0, or Prometheus misses its first increase.
	}
	for _, outcome := range []voucher.Outcome{voucher.Issued, voucher.Refused, voucher.Voided, voucher.Unknown} {
		m.supplier.WithLabelValues(string(outcome))
	}
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "oldest_pending_order_age_seconds", Help: "Age of the oldest pending voucher order."},
		fromDatabase(func(ctx context.Context) (float64, error) {
			age, err := voucher.OldestPending(ctx, pool)
			return age.Seconds(), err
		}))
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "orders_awaiting_operator", Help: "Pending orders that only a void or an operator can end."},
		fromDatabase(func(ctx context.Context) (float64, error) {
			n, err := voucher.AwaitingOperator(ctx, pool)
			return float64(n), err
		}))

	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "pool_max_connections", Help: "Size of the connection pool."},
		func() float64 { return float64(pool.Stat().MaxConns()) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "pool_acquired_connections", Help: "Connections in use."},
		func() float64 { return float64(pool.Stat().AcquiredConns()) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "pool_idle_connections", Help: "Connections open and free."},
		func() float64 { return float64(pool.Stat().IdleConns()) })
	add.NewCounterFunc(prometheus.CounterOpts{Name: "pool_wait_seconds_total", Help: "Time spent waiting for a free connection."},
		func() float64 { return pool.Stat().EmptyAcquireWaitTime().Seconds() })
	add.NewCounterFunc(prometheus.CounterOpts{Name: "pool_timeouts_total", Help: "Waits that ended without a connection."},
		func() float64 { return float64(pool.Stat().CanceledAcquireCount()) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "queue_waiting_requests", Help: "Requests waiting for a slot at an account or a product."},
		func() float64 { return float64(requests.Waiting()) })
	return m
}

// Observe counts one request.
func (m *Metrics) Observe(r web.Record) {
	if r.Route == "" {
		r.Method, r.Route = "other", "unmatched"
	}
	m.requests.WithLabelValues(r.Method, r.Route, strconv.Itoa(r.Status)).Inc()
	m.durations.WithLabelValues(r.Method, r.Route).Observe(r.Duration.Seconds())
	if r.Outcome != "" {
		m.outcomes.WithLabelValues(string(r.Outcome)).Inc()
	}
	if r.Code != "" && r.Status < http.StatusInternalServerError {
		m.refusals.WithLabelValues(r.Code).Inc()
	}
}

// ObserveSupplier counts one call to the supplier.
func (m *Metrics) ObserveSupplier(outcome voucher.Outcome) {
	m.supplier.WithLabelValues(string(outcome)).Inc()
}

// fromDatabase makes a gauge from a query. A slow database must not block a scrape, so
// the gauge is NaN if the query fails or takes more than a second.
func fromDatabase(read func(context.Context) (float64, error)) func() float64 {
	return func() float64 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		value, err := read(ctx)
		if err != nil {
			return math.NaN()
		}
		return value
	}
}

// Handler serves /metrics.
func (m *Metrics) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	return mux
}
