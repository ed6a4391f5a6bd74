package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/order"
	"example.com/pointshop/internal/queue"
	"example.com/pointshop/internal/web"
)

// A recording is the statements of one order, taken from the real handler so
// that they cannot drift away from the code. The floor is pgbench playing them,
// a whole order in one flight, with no HTTP and no Go.
type recording struct {
	shop       *shop
	statements []statement
}

type statement struct {
	sql  string
	args []any
}

// The recorded order uses these values, so that they can be told from its constants.
const (
	recordedMember  = 4321
	recordedProduct = 987
	recordedKey     = "recorded-key"
)

func recordOrder(ctx context.Context, s *shop) (*recording, error) {
	r := &recording{shop: s}
	config := s.db.Config()
	config.ConnConfig.Tracer = r
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	defer pool.Close()

	request := httptest.NewRequestWithContext(ctx, http.MethodPost, "/v1/orders", strings.NewReader(orderBody(recordedProduct)))
	request.Header.Set("Authorization", "Bearer "+tokens()[recordedMember])
	request.Header.Set(idempotency.KeyHeader, recordedKey)
	answer := httptest.NewRecorder()
	api := order.API{Pool: pool, Keys: web.Keys{Store: idempotency.NewStore(pool, idempotency.Config{}), Queue: queue.New(16, idempotency.DefaultTimeout)}}
	orderRoute(web.Handler(api.Place)).ServeHTTP(answer, request)

	if answer.Code != http.StatusCreated {
		return nil, fmt.Errorf("recording an order: %s", answer.Body)
	}
	return r, nil
}

// orders returns a run of new orders from that many database connections.
func (r *recording) orders(clients, amongProducts int) runner {
	choose := fmt.Sprintf("\\set member random(1, %d)\n\\set product random(1, %d)\n\\set key random(1, 4611686018427387904)\n", stormMember-1, amongProducts)
	p := r.shop.pgbench(clients, choose, ":key", r.statements)

	return func(ctx context.Context, length time.Duration) (sample, error) {
		before, err := r.shop.countOrders(ctx)
		if err != nil {
			return sample{}, err
		}
		result, err := p.run(ctx, length)
		if err != nil {
			return sample{}, err
		}
		after, err := r.shop.countOrders(ctx)
		if err == nil && after-before < result.count {
			err = fmt.Errorf("pgbench ran %d transactions but made %d orders", result.count, after-before)
		}
		return result, err
	}
}

// replays returns a run of the first statement alone, on the keys of seed.sql.
func (r *recording) replays() runner {
	choose := fmt.Sprintf("\\set key random(1, %d)\n\\set member case when :key %% 10 = 0 then 1 else 1 + :key %% %d end\n", *few, members)
	return r.shop.pgbench(connections, choose, "md5(:key::text)", r.statements[:1]).run
}

var placeholder = regexp.MustCompile(`\$\d+`)

// script returns the statements in pgbench's language, and the flags that define their constants.
func script(key string, statements []statement) (text string, defines []string) {
	var lines []string
	for _, s := range statements {
		lines = append(lines, placeholder.ReplaceAllStringFunc(s.sql, func(name string) string {
			n, _ := strconv.Atoi(name[1:])
			arg := reflect.Indirect(reflect.ValueOf(s.args[n-1]))
			if !arg.IsValid() {
				return "NULL"
			}
			value := fmt.Sprint(arg)
			if bytes, ok := arg.Interface().([]byte); ok {
				value = fmt.Sprintf(`\x%x`, bytes)
			}
			switch {
			case value == strconv.Itoa(recordedMember):
				return ":member"
			case value == fmt.Sprint("member:", recordedMember):
				return "('member:' || :member)"
			case value == strconv.Itoa(recordedProduct):
				return ":product"
			case value == recordedKey:
				return key
			case strings.HasPrefix(value, "ord_"): // a pipeline cannot wait for the insert's result
				return "('ord_' || lpad(currval('order_numbers')::text, 12, '0'))"
			}
			defines = append(defines, fmt.Sprintf("--define=c%d=%s", len(defines), value))
			return fmt.Sprint(":c", len(defines)-1)
		}))
	}
	if len(lines) == 1 {
		return lines[0] + " \\gset\n", defines // which fails unless the statement finds a row
	}
	return "\\startpipeline\n" + strings.Join(lines, ";\n") + ";\n\\endpipeline\n", defines
}

// These make a recording a pgx tracer.

func (r *recording) TraceQueryStart(ctx context.Context, _ *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	r.statements = append(r.statements, statement{query.SQL, query.Args})
	return ctx
}

func (r *recording) TraceBatchStart(ctx context.Context, _ *pgx.Conn, start pgx.TraceBatchStartData) context.Context {
	for _, query := range start.Batch.QueuedQueries {
		r.statements = append(r.statements, statement{query.SQL, query.Arguments})
	}
	return ctx
}

func (*recording) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (*recording) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (*recording) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}
