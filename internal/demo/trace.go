package demo

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// maxSteps is room for some twenty copies of an order. Later steps are not kept.
const maxSteps = 250

// A trace is the statements that the copies of one request sent, in time order.
type trace struct {
	mu    sync.Mutex
	steps []*step
}

// A step is one statement, or an event such as a crash. It never holds the
// statement's arguments, which may be an address or a voucher's code.
type step struct {
	Copy   int    `json:"copy"` // from 1; 0 is another connection
	Label  string `json:"label"`
	SQL    string `json:"sql"`
	Result string `json:"result,omitzero"`
}

func (t *trace) read() []step {
	t.mu.Lock()
	defer t.mu.Unlock()
	steps := make([]step, len(t.steps))
	for i, s := range t.steps {
		steps[i] = *s
		steps[i].SQL = dedent(s.SQL)
	}
	return steps
}

func (t *trace) endsWithCall() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.steps) > 0 && strings.HasPrefix(t.steps[len(t.steps)-1].Label, askSupplier)
}

// A lane is one copy's part of a trace. It travels in the request's context,
// where the tracer finds it. The comparison also uses it to stop a copy at an exact
// statement, so that every design meets the same mishap and has no code for it.
type lane struct {
	trace *trace
	copy  int

	pause   func() // called before the copy locks the account
	crash   crash
	crashed bool
}

// A crash is the moment at which a copy stops for good.
type crash int

const (
	beforeCommit crash = iota + 1
	afterCommit
	afterCall // to the supplier
)

type (
	laneKey    struct{}
	runningKey struct{}
)

func (l *lane) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, laneKey{}, l)
}

func untraced(ctx context.Context) context.Context {
	return context.WithValue(ctx, laneKey{}, nil)
}

// add appends a step, and returns a function that sets its result.
func (l *lane) add(label, sql, result string) (finish func(result string)) {
	s := &step{Copy: l.copy, Label: label, SQL: sql, Result: result}
	l.trace.mu.Lock()
	defer l.trace.mu.Unlock()
	if len(l.trace.steps) < maxSteps {
		l.trace.steps = append(l.trace.steps, s)
	}
	return func(result string) {
		l.trace.mu.Lock()
		defer l.trace.mu.Unlock()
		s.Result = result
	}
}

// admit runs before statements are sent. For a copy that has crashed it returns a
// cancelled context, on which pgx sends nothing.
func (l *lane) admit(ctx context.Context, conn *pgx.Conn, labels ...string) context.Context {
	if l.pause != nil && slices.Contains(labels, lockAccount) {
		l.pause()
	}
	due := l.crash == beforeCommit && slices.Contains(labels, commit) || l.crash == afterCall && l.trace.endsWithCall()
	switch {
	case !due || l.crashed:
	case conn.PgConn().TxStatus() == 'I': // not in a transaction
		l.die("nothing more is sent")
	default:
		// PostgreSQL does this by itself when a connection ends. Asking for it makes
		// sure that it is done before the resend arrives.
		_ = conn.PgConn().Exec(ctx, "ROLLBACK").Close() // on failure the connection ends
		l.die("the transaction is rolled back")
	}
	if l.crashed {
		dead, cancel := context.WithCancel(ctx)
		cancel()
		return dead
	}
	return ctx
}

// record adds a statement, and returns a function to call when it has ended.
func (l *lane) record(sql string, args []any) func(pgconn.CommandTag, error) {
	kind := kindOf(sql, args)
	finish := l.add(kind.label, sql, "waiting")
	return func(tag pgconn.CommandTag, err error) {
		finish(kind.result(tag, err))
		if l.crash == afterCommit && kind.label == commit {
			l.die("nothing more is sent")
		}
	}
}

func (l *lane) die(result string) {
	l.crashed = true
	l.add("crash", "", result)
}

// Tracer records the statements of requests that have a lane, and ignores all others.
type Tracer struct{}

// laneOf returns nil for a context that has ended, since pgx sends nothing on it.
func laneOf(ctx context.Context) *lane {
	if l, ok := ctx.Value(laneKey{}).(*lane); ok && ctx.Err() == nil {
		return l
	}
	return nil
}

// TraceQueryStart records a statement as it is sent, so that one that waits can be seen.
func (Tracer) TraceQueryStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	l := laneOf(ctx)
	if l == nil {
		return ctx
	}
	if ctx = l.admit(ctx, conn, kindOf(data.SQL, data.Args).label); l.crashed {
		return ctx
	}
	return context.WithValue(ctx, runningKey{}, l.record(data.SQL, data.Args))
}

// TraceQueryEnd records the statement's result.
func (Tracer) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryEndData) {
	if end, ok := ctx.Value(runningKey{}).(func(pgconn.CommandTag, error)); ok {
		end(data.CommandTag, data.Err)
	}
}

// TraceBatchStart records nothing, since PostgreSQL skips what follows a failed statement.
func (Tracer) TraceBatchStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceBatchStartData) context.Context {
	l := laneOf(ctx)
	if l == nil {
		return ctx
	}
	var labels []string
	for _, query := range data.Batch.QueuedQueries {
		labels = append(labels, kindOf(query.SQL, query.Arguments).label)
	}
	return l.admit(ctx, conn, labels...)
}

// TraceBatchQuery records a statement of a batch when its result arrives.
func (Tracer) TraceBatchQuery(ctx context.Context, _ *pgx.Conn, data pgx.TraceBatchQueryData) {
	if l := laneOf(ctx); l != nil {
		l.record(data.SQL, data.Args)(data.CommandTag, data.Err)
	}
}

// TraceBatchEnd completes [pgx.BatchTracer].
func (Tracer) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData) {}
