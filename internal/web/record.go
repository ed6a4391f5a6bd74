package web

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"example.com/pointshop/internal/auth"
)

// RequestIDHeader carries the id under which a request is logged.
const RequestIDHeader = "X-Request-Id"

// statusClientLeft is logged, and never sent. Without it, a client that hangs up would
// be logged as a 503, which looks like a database that is down.
const statusClientLeft = 499

// Outcome is what an idempotency key did to a request.
type Outcome string

// The outcomes, as they appear in logs and metrics.
const (
	Ran        Outcome = "ran"
	Replayed   Outcome = "replayed"
	InProgress Outcome = "in_progress"
	Reused     Outcome = "reused"
	Expired    Outcome = "expired"
	TurnedAway Outcome = "turned_away" // The queue had no slot, so the key was not claimed.
)

// Record is what the log and the metrics learn about a request. It has no place
// for a token or a body, so neither can leak.
type Record struct {
	ID       string
	Method   string
	Route    string // This is the pattern, and not the path. It is empty if no route matched.
	Caller   auth.Caller
	Key      string
	Outcome  Outcome
	OrderID  string
	Status   int
	Code     string // This is the code of the problem. It is empty for a replay.
	Err      error  // This is the cause of a 5xx.
	Duration time.Duration
}

type recordKey struct{}

// recordOf returns the request's record, or an unused one if [Observe] has not run.
func recordOf(ctx context.Context) *Record {
	if record, ok := ctx.Value(recordKey{}).(*Record); ok {
		return record
	}
	return &Record{}
}

// NoteOrder puts an order's id on the request's line in the log.
func NoteOrder(ctx context.Context, id string) { recordOf(ctx).OrderID = id }

// Observe keeps a record of each request, and hands it to the observers when
// the response has been sent.
func Observe(observers ...func(Record)) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			start := time.Now()
			record := &Record{ID: rand.Text(), Method: r.Method} // The caller cannot choose the id.
			w.Header().Set(RequestIDHeader, record.ID)

			watched := middleware.NewWrapResponseWriter(w, r.ProtoMajor)
			next.ServeHTTP(watched, r.WithContext(context.WithValue(r.Context(), recordKey{}, record)))

			record.Route = chi.RouteContext(r.Context()).RoutePattern()
			record.Status = watched.Status()
			if record.Status == http.StatusServiceUnavailable && r.Context().Err() != nil {
				record.Status, record.Code, record.Err = statusClientLeft, "", nil
			}
			record.Duration = time.Since(start)
			for _, observe := range observers {
				observe(*record)
			}
		})
	}
}

// Log returns an observer that writes one line for each request.
func Log(log *slog.Logger) func(Record) {
	return func(r Record) {
		level := slog.LevelInfo
		switch {
		case r.Status == http.StatusInternalServerError:
			level = slog.LevelError
		case r.Status == http.StatusServiceUnavailable:
			level = slog.LevelWarn
		case r.Route == "/healthz" || r.Route == "/readyz":
			level = slog.LevelDebug // Health checks would fill the log.
		}

		attrs := []slog.Attr{
			slog.String("request_id", r.ID),
			slog.String("method", printable(r.Method)),
			slog.String("route", r.Route),
			slog.Int("status", r.Status),
			slog.Float64("ms", float64(r.Duration.Microseconds())/1000),
		}
		if r.Caller.ID != "" {
			attrs = append(attrs, slog.String("caller", r.Caller.String()))
		}
		for _, attr := range []slog.Attr{
			slog.String("key", r.Key), slog.String("key_outcome", string(r.Outcome)),
			slog.String("order_id", r.OrderID), slog.String("code", r.Code),
		} {
			if attr.Value.String() != "" {
				attrs = append(attrs, attr)
			}
		}
		if r.Err != nil {
			attrs = append(attrs, slog.String("error", r.Err.Error()))
		}
		log.LogAttrs(context.Background(), level, "request", attrs...)
	}
}
