package gateway

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/demo/design"
	"example.com/pointshop/internal/demo/trace"
	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/web"
)

// traceHeader asks the gateway to record a request's statements. Its value is the trace's name, a
// dot, and the copy's number. The client chooses the name, because a name in a response could be lost.
const traceHeader = "Demo-Trace"

var traceValue = regexp.MustCompile(`^([\w-]{1,64})\.([1-9]\d{0,3})$`)

// A trace also has a limit on its steps. Together, the limits keep all traces under about 20 MB.
const (
	maxTraces = 500
	maxKeys   = 20 // This limit is for each trace.
)

// traces are the latest traces that callers asked this server to keep.
type traces struct {
	mu   sync.Mutex
	kept []*keptTrace // The oldest trace is first.
}

type keptTrace struct {
	trace.Trace
	owner auth.Caller // Only this caller may read the trace or add to it.
	name  string
	keys  []string
}

// follow returns the request with a lane in its context, if its header asks for one.
func (ts *traces) follow(r *http.Request, verify auth.Verifier) (*http.Request, error) {
	value := r.Header.Get(traceHeader)
	if value == "" {
		return r, nil
	}
	parts := traceValue.FindStringSubmatch(value)
	if parts == nil {
		return r, problem.Invalid(traceHeader, "must be a name of up to 64 ASCII letters, digits, - or _, then a dot and the copy's number, such as order-1.2")
	}
	caller, signInErr := verify.Caller(r.Header)
	key, keyErr := idempotency.ParseKey(r.Header)
	if signInErr == nil && keyErr == nil { // Otherwise, the shop rejects the request before it runs any statement.
		number, _ := strconv.Atoi(parts[2])
		r = r.WithContext(ts.open(caller, parts[1], key).Lane(number).In(r.Context()))
	}
	return r, nil
}

func (ts *traces) open(owner auth.Caller, name, key string) *trace.Trace {
	ts.mu.Lock()
	defer ts.mu.Unlock()

	t := ts.find(owner, name)
	if t == nil {
		t = &keptTrace{owner: owner, name: name}
		if ts.kept = append(ts.kept, t); len(ts.kept) > maxTraces {
			ts.kept = slices.Delete(ts.kept, 0, 1)
		}
	}
	if len(t.keys) < maxKeys && !slices.Contains(t.keys, key) {
		t.keys = append(t.keys, key)
	}
	return &t.Trace
}

func (ts *traces) find(owner auth.Caller, name string) *keptTrace {
	for _, t := range ts.kept {
		if t.owner == owner && t.name == name {
			return t
		}
	}
	return nil
}

// ShowTrace shows one of the caller's traces, and the rows of its keys as they are now.
func (g *Gateway) ShowTrace(ctx context.Context, in *web.Input) (web.Response, error) {
	var keys []string
	g.traces.mu.Lock()
	t := g.traces.find(in.Caller, in.Path("name"))
	if t != nil {
		keys = slices.Clone(t.keys)
	}
	g.traces.mu.Unlock()
	if t == nil {
		return web.Response{}, problem.NotFound.New("This server has no such trace of yours. It keeps only the latest %d, in memory.", maxTraces)
	}

	steps := t.Read()
	rows, err := design.ReadKeyRows(ctx, g.pool, []string{in.Caller.String()}, keys)
	if err != nil {
		return web.Response{}, err
	}
	return web.JSON(http.StatusOK, map[string]any{"steps": steps, "keys": rows})
}
