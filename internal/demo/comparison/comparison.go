// Package comparison runs the same failures against several designs, on the real
// database, and judges what each design did. A failure is called a mishap here.
package comparison

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/web"
)

const (
	timeout    = 30 * time.Second
	streamType = "application/x-ndjson"
)

// stopped is the shop's 503 with different advice, because a comparison has no key to resend.
var stopped = func(code problem.Code) problem.Code {
	code.Advice = "Run it again."
	return code
}(problem.Unavailable)

// Config is what a comparison needs of the shop.
type Config struct {
	Pool *pgxpool.Pool // It must have a [trace.Tracer].

	// ShopOn returns the routes of the shop and of the designs, on another pool. A comparison
	// holds connections on purpose, and must not take them from real requests.
	ShopOn func(*pgxpool.Pool) http.Handler
}

// Orders compares the ways to guard an order.
func Orders(config Config) http.Handler { return handler(config, compareOrders) }

// Vouchers compares the ways to call a supplier.
func Vouchers(config Config) http.Handler { return handler(config, compareVouchers) }

// A comparison plays its mishaps in a lab, and reports each row when it is done.
type comparison func(l *lab, streaming bool, report func(row any) error) error

// handler responds with the whole table, which is the same in every run. If the
// client accepts application/x-ndjson, it gets each row as soon as that row is done.
func handler(config Config, compare comparison) http.HandlerFunc {
	slot := make(chan struct{}, 1) // Each run opens connections, so only one may run at a time.

	return func(w http.ResponseWriter, r *http.Request) {
		// A run makes hundreds of requests, so it needs a longer deadline than one request has.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), timeout)
		defer cancel()
		control := http.NewResponseController(w)
		_ = control.SetWriteDeadline(time.Now().Add(timeout))

		select {
		case slot <- struct{}{}:
			defer func() { <-slot }()
		case <-r.Context().Done():
			web.WriteError(w, r, stopped.New("Another comparison is running."))
			return
		}

		l, err := openLab(ctx, config)
		if err != nil {
			web.WriteError(w, r, err)
			return
		}
		defer l.pool.Close()

		stream := strings.Contains(r.Header.Get("Accept"), streamType)
		var rows []any
		err = compare(l, stream, func(row any) error {
			if err := l.failure(); err != nil {
				return err
			}
			rows = append(rows, row)
			if stream {
				w.Header().Set("Content-Type", streamType)
				_ = json.MarshalWrite(w, row) // This fails only if the client has left.
				fmt.Fprintln(w)
				_ = control.Flush()
			}
			return nil
		})
		if stream && err == nil {
			return
		}
		var response web.Response
		if err == nil {
			response, err = web.JSON(http.StatusOK, object{"rows": rows})
		}
		if err != nil {
			web.WriteError(w, r, err) // In a stream, the error becomes the last line.
			return
		}
		response.Write(w)
	}
}
