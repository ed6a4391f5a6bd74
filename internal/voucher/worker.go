package voucher

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/database"
)

const (
	pollInterval    = 250 * time.Millisecond
	databaseTimeout = 10 * time.Second

	// A server promises to shut down within a time limit, which can be as short as 4 s. The
	// worker needs at most 3.5 s. It gives its attempts 2 s to finish. It then cancels them, and
	// waits up to 1 s more for them to stop. Last, it waits up to 0.5 s for its pool to close.
	cancelAttemptsAfter = 2 * time.Second
	stopLimit           = 3 * time.Second
	closeLimit          = 500 * time.Millisecond
)

// Config holds the worker's settings.
type Config struct {
	URL, Token string
	Timeout    time.Duration // The timeout of one call.
	Patience   time.Duration // The length of the retry period, which attempt.go explains.
	Rate       float64       // The most calls per second, or 0 for no limit.

	Log     *slog.Logger
	Observe func(Outcome) // The worker calls this after each call to the supplier.
}

// Worker finds the pending orders that are due, and runs [Worker.Fulfil] for each one.
// Any number of servers can run a worker on the same database.
type Worker struct {
	config   Config
	supplier *Supplier
	pool     *pgxpool.Pool
	slots    slots
	wake     chan struct{}
	running  sync.WaitGroup
}

// NewWorker returns a worker that has not started. The worker opens a small pool of
// its own, so that a backlog of vouchers takes no connections away from requests.
func NewWorker(ctx context.Context, shop *pgxpool.Pool, config Config) (*Worker, error) {
	pool, err := database.Sibling(ctx, shop, 4)
	if err != nil {
		return nil, err
	}
	return &Worker{
		config: config, supplier: NewSupplier(config.URL, config.Token, config.Timeout), pool: pool,
		slots: slots{bySKU: map[string]int{}}, wake: make(chan struct{}, 1),
	}, nil
}

// Wake makes the worker look for due orders now. This only saves time: without it, the
// next poll would find them.
func (w *Worker) Wake() {
	select {
	case w.wake <- struct{}{}:
	default: // A wake-up is already waiting.
	}
}

// Run works until ctx ends. After that, the attempts that have already started get a short
// time to finish. If an attempt is cancelled, its order becomes due again later.
func (w *Worker) Run(ctx context.Context) {
	workCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	w.running.Go(func() {
		for ctx.Err() == nil {
			if w.startDueOrders(workCtx) > 0 {
				continue // More orders may be due.
			}
			select {
			case <-w.wake:
			case <-time.After(pollInterval):
			case <-ctx.Done():
			}
		}
	})
	if w.config.Rate > 0 {
		w.running.Go(func() { w.extendRetryPeriods(ctx) })
	}

	<-ctx.Done()
	time.AfterFunc(cancelAttemptsAfter, cancel)
	if !returnsWithin(stopLimit, w.running.Wait) {
		w.config.Log.Warn("the voucher worker is still waiting for the database; its orders will become due again")
	}
}

// startDueOrders starts an attempt for as many due orders as the free slots and the
// rate allow. It returns how many it started.
func (w *Worker) startDueOrders(ctx context.Context) int {
	limit, skip := w.slots.available()
	var gap time.Duration // The time between two calls.
	if w.config.Rate > 0 {
		gap = time.Duration(float64(time.Second) / w.config.Rate)
		limit = min(limit, 1+int(pollInterval/gap)) // Reserve only orders that can start soon.
	}
	due, err := w.takeDue(ctx, limit, skip)
	if err != nil {
		w.config.Log.WarnContext(ctx, "cannot look for pending vouchers", "error", err.Error())
		return 0
	}
	for _, order := range due {
		w.slots.add(order.SKU, 1)
		w.running.Go(func() {
			w.runAttempt(ctx, order)
			w.slots.add(order.SKU, -1)
			w.Wake() // Another order may be waiting for this slot.
		})
		sleep(ctx, gap)
	}
	return len(due)
}

// attemptLimit is the longest time for one attempt: the call, and the transactions around it.
func (w *Worker) attemptLimit() time.Duration { return w.config.Timeout + databaseTimeout }

// runAttempt makes one attempt. If that fails, it schedules the next one.
func (w *Worker) runAttempt(ctx context.Context, order dueOrder) {
	ctx, cancel := context.WithTimeout(ctx, w.attemptLimit())
	defer cancel()
	start := time.Now()
	err := w.Fulfil(ctx, order.Job)
	if err == nil {
		return
	}
	// If reschedule fails too, the order becomes due at the time that takeDue has set.
	wait := backoff(err, order.EarlierAttempts, order.RetryPeriodLeft-time.Since(start))
	err = errors.Join(err, w.reschedule(context.WithoutCancel(ctx), order.Job, wait))
	w.config.Log.WarnContext(ctx, "voucher still pending", "order_id", order.OrderID, "error", err.Error(), "next_try_in", wait.String())
}

// Close closes the worker's pool. It does not wait long for a database that is frozen.
func (w *Worker) Close() { returnsWithin(closeLimit, w.pool.Close) }

// returnsWithin calls f, and waits for it no longer than limit.
func returnsWithin(limit time.Duration, f func()) bool {
	ctx, returned := context.WithCancel(context.Background())
	go func() {
		defer returned()
		f()
	}()
	return !sleep(ctx, limit)
}

// sleep waits for d. It returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
