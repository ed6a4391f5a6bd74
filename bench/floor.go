package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/order"
	"example.com/pointshop/internal/web"
)

// pgbench runs the service's own statements with no HTTP and no Go, a whole
// order in one flight. The statements are recorded from the real handler, so the
// floor cannot drift away from the code.
type pgbench struct {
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

func newFloor(ctx context.Context, s *shop) (*pgbench, error) {
	p := &pgbench{shop: s}
	config := s.db.Config()
	config.ConnConfig.Tracer = p
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	defer pool.Close()

	request := httptest.NewRequestWithContext(ctx, http.MethodPost, "/v1/orders", strings.NewReader(orderBody(recordedProduct)))
	request.Header.Set("Authorization", "Bearer "+tokens()[recordedMember])
	request.Header.Set(idempotency.KeyHeader, recordedKey)
	answer := httptest.NewRecorder()
	api := order.API{Pool: pool, Keys: idempotency.NewStore(pool, idempotency.Config{})}
	orderRoute(web.Handler(api.Place)).ServeHTTP(answer, request)

	if answer.Code != http.StatusCreated {
		return nil, fmt.Errorf("recording an order: %s", answer.Body)
	}
	return p, nil
}

func (p *pgbench) orders(amongProducts int) func(context.Context) (sample, error) {
	choose := fmt.Sprintf("\\set member random(1, %d)\n\\set product random(1, %d)\n\\set key random(1, 4611686018427387904)\n", stormMember-1, amongProducts)
	return func(ctx context.Context) (sample, error) {
		before, err := p.shop.countOrders(ctx)
		if err != nil {
			return sample{}, err
		}
		result, transactions, err := p.run(ctx, choose, ":key", p.statements)
		if err != nil {
			return sample{}, err
		}
		// pgbench does not log a transaction that ends as its time runs out.
		after, err := p.shop.countOrders(ctx)
		if made := after - before; err == nil && (made < transactions || made > transactions+connections) {
			err = fmt.Errorf("pgbench ran %d transactions but made %d orders", transactions, made)
		}
		return result, err
	}
}

// replays runs the first statement alone, on the keys of seed.sql. With \gset,
// pgbench fails unless it finds the row.
func (p *pgbench) replays() func(context.Context) (sample, error) {
	choose := fmt.Sprintf("\\set key random(1, %d)\n\\set member case when :key %% 10 = 0 then 1 else 1 + :key %% %d end\n", *few, members)
	return func(ctx context.Context) (sample, error) {
		result, _, err := p.run(ctx, choose, "md5(:key::text)", p.statements[:1])
		return result, err
	}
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
		return lines[0] + " \\gset\n", defines
	}
	return "\\startpipeline\n" + strings.Join(lines, ";\n") + ";\n\\endpipeline\n", defines
}

var rate = regexp.MustCompile(`tps = ([\d.]+)`)

func (p *pgbench) run(ctx context.Context, choose, key string, statements []statement) (_ sample, transactions int, err error) {
	dir, err := os.MkdirTemp("", "pointshop-bench-")
	if err != nil {
		return sample{}, 0, err
	}
	defer os.RemoveAll(dir)

	text, defines := script(key, statements)
	cmd := exec.CommandContext(ctx, "pgbench", append(defines, "--no-vacuum", "--protocol=prepared", "--file=-", "--log",
		fmt.Sprint("--client=", connections), fmt.Sprint("--time=", duration.Seconds()), p.shop.url)...)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(choose+text)
	out, err := cmd.CombinedOutput()
	match := rate.FindSubmatch(out)
	if err != nil || match == nil {
		return sample{}, 0, fmt.Errorf("pgbench, which comes with PostgreSQL and must be on the PATH: %w\n%s", err, out)
	}
	perSecond, _ := strconv.ParseFloat(string(match[1]), 64)

	log, err := os.ReadFile(filepath.Join(dir, fmt.Sprint("pgbench_log.", cmd.Process.Pid)))
	if err != nil {
		return sample{}, 0, err
	}
	var latencies []time.Duration
	for line := range strings.Lines(string(log)) {
		microseconds, _ := strconv.Atoi(strings.Fields(line)[2])
		latencies = append(latencies, time.Duration(microseconds)*time.Microsecond)
	}
	return newSample(latencies, perSecond), len(latencies), nil
}

// These make pgbench a pgx tracer, which is how it records.

func (p *pgbench) TraceQueryStart(ctx context.Context, _ *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	p.statements = append(p.statements, statement{query.SQL, query.Args})
	return ctx
}

func (p *pgbench) TraceBatchStart(ctx context.Context, _ *pgx.Conn, start pgx.TraceBatchStartData) context.Context {
	for _, query := range start.Batch.QueuedQueries {
		p.statements = append(p.statements, statement{query.SQL, query.Arguments})
	}
	return ctx
}

func (*pgbench) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (*pgbench) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (*pgbench) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}
