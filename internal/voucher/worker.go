package voucher

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/problem"
)

// maxCalls is how many calls one server has open at once.
const maxCalls = 50

// Config says how to reach the supplier.
type Config struct {
	URL, Token string
	Timeout    time.Duration // of one call
	Patience   time.Duration // from the order to the first void

	Log     *slog.Logger
	Observe func(Outcome) // is told of each call
}

// Job names a pending order. It is stored as JSON in River's table.
type Job struct {
	Member  string `json:"member_id"`
	OrderID string `json:"order_id"`
}

// Kind is the job's stored name.
func (Job) Kind() string { return "voucher" }

// Worker runs the jobs, on River. A shop with no supplier has a nil Worker.
type Worker struct {
	river.WorkerDefaults[Job]

	config   Config
	supplier *Supplier
	pool     *pgxpool.Pool
	jobs     *river.Client[pgx.Tx]
}

// NewWorker returns a worker that has not started. It has a small pool of its own
// beside the shop's, so that a backlog takes no connection from a request.
func NewWorker(ctx context.Context, shop *pgxpool.Pool, config Config) (*Worker, error) {
	pool, err := database.Sibling(ctx, shop, 4)
	if err != nil {
		return nil, err
	}
	w := &Worker{config: config, supplier: NewSupplier(config.URL, config.Token, config.Timeout), pool: pool}
	workers := river.NewWorkers()
	river.AddWorker(workers, w)

	w.jobs, err = river.NewClient(riverpgxv5.New(pool), &river.Config{
		Workers: workers,
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: maxCalls}},
		Logger:  config.Log,

		PollOnly:          true, // LISTEN does not survive PgBouncer
		FetchPollInterval: 250 * time.Millisecond,

		// River looks for the jobs of a dead server every 30 s. Only such a rescue
		// uses up an attempt, since Work snoozes where it could fail.
		JobTimeout:           config.Timeout + 10*time.Second,
		RescueStuckJobsAfter: config.Timeout + 14*time.Second,
		MaxAttempts:          math.MaxInt16,
	})
	return w, err
}

// Enqueue writes the job for a pending order. tx is the order's own transaction,
// so there is never an order without its job, nor a job without its order.
func (w *Worker) Enqueue(ctx context.Context, tx pgx.Tx, member, orderID string) error {
	if w == nil {
		return problem.NoSupplier.New("This shop has no supplier to issue the voucher, so nothing was ordered.")
	}
	if _, err := w.jobs.InsertTx(ctx, tx, Job{Member: member, OrderID: orderID}, nil); err != nil {
		return fmt.Errorf("write the voucher's job: %w", err)
	}
	return nil
}

// Run works until ctx ends. Calls that are open then are dropped, and made again later.
func (w *Worker) Run(ctx context.Context) error {
	if err := w.jobs.Start(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("cannot start the voucher worker: %w", err)
	}
	<-w.jobs.Stopped()
	return nil
}

// Close closes the worker's pool.
func (w *Worker) Close() { w.pool.Close() }

// Work is what River calls. It never gives up on a job.
func (w *Worker) Work(ctx context.Context, job *river.Job[Job]) error {
	err := w.Fulfil(ctx, job.Args)
	if err == nil {
		return nil
	}
	var earlier struct {
		Tries int `json:"snoozes"`
	}
	_ = json.Unmarshal(job.Metadata, &earlier) // River's own count; without it the wait stays at a second

	wait := backoff(earlier.Tries)
	if untilVoid := time.Until(job.CreatedAt.Add(w.config.Patience)); untilVoid > 0 {
		wait = min(wait, untilVoid)
	}
	if answer, ok := errors.AsType[undecided](err); ok {
		wait = max(wait, min(answer.retryAfter, 24*time.Hour)) // longer is a mistake, such as a timestamp
	}
	w.config.Log.WarnContext(ctx, "voucher still pending", "order_id", job.Args.OrderID, "error", err.Error(), "next_try_in", wait.String())
	return river.JobSnooze(wait)
}

// NextRetry is when a rescued job runs again. River's own wait grows to days.
func (*Worker) NextRetry(*river.Job[Job]) time.Time { return time.Now().Add(time.Second) }

// backoff doubles from a second to a minute. The random part keeps the orders of
// one outage from all coming back together.
func backoff(earlierTries int) time.Duration {
	wait := min(time.Second<<min(earlierTries, 6), 48*time.Second)
	return wait + rand.N(wait/4)
}
