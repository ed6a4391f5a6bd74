package test

import (
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-chi/chi/v5/middleware"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/pkg/idempotency"
)

const layerTimeout = 250 * time.Millisecond

type layer struct {
	name string
	wrap func(http.Handler) http.Handler
}

var commonLayers = []layer{
	{"chi timeout", middleware.Timeout(layerTimeout)},
	{"TimeoutHandler", func(next http.Handler) http.Handler { return http.TimeoutHandler(next, layerTimeout, "") }},
	{"recoverer", func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			middleware.Recoverer(next).ServeHTTP(w, middleware.WithLogEntry(r, silentLog{}))
		})
	}},
	{"compressor", middleware.Compress(1)},
	{"request id", middleware.RequestID},
	{"form parser", func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.ParseForm()
			next.ServeHTTP(w, r)
		})
	}},
}

type silentLog struct{ middleware.LogEntry }

func (silentLog) Panic(any, []byte) {}

// A transfer is a handler that has written its first leg, the debit.
type transfer struct {
	w      http.ResponseWriter
	ctx    context.Context
	credit func(context.Context) error
}

func (x transfer) answer(status int) {
	x.w.Header().Set("Content-Type", "text/plain")
	x.w.WriteHeader(status)
	fmt.Fprint(x.w, "done")
}

var transferEndings = []struct {
	name     string
	succeeds bool // otherwise nothing may commit
	end      func(transfer)
}{
	{"succeeds", true, func(x transfer) {
		if x.credit(x.ctx) == nil {
			x.answer(201)
		}
	}},
	{"refuses", false, func(x transfer) { x.answer(422) }},
	{"rejects", false, func(x transfer) { x.answer(400) }},
	{"fails", false, func(x transfer) { x.answer(500) }},
	{"says nothing", false, func(transfer) {}},
	{"panics", false, func(transfer) { panic("a bug") }},
	{"answers, then panics", false, func(x transfer) { x.answer(200); panic("a bug") }},
	{"gives up at the deadline", false, func(x transfer) { <-x.ctx.Done() }},
	{"goes on after the deadline", false, func(x transfer) { <-x.ctx.Done(); x.credit(x.ctx); x.answer(201) }},
	{"ignores its own ended context", false, func(x transfer) {
		ended, cancel := context.WithCancel(x.ctx)
		cancel()
		x.credit(ended)
		x.answer(201)
	}},
	{"is in a statement at the deadline", false, func(x transfer) {
		idempotency.Tx(x.ctx).Exec(context.Background(), `SELECT pg_sleep(0.7)`)
		x.answer(201)
	}},
	{"leaves a goroutine writing", false, func(x transfer) {
		go func() {
			for range 10_000 {
				if x.credit(context.Background()) != nil {
					return
				}
			}
		}()
		x.answer(500)
	}},
}

func TestEveryWiringCommitsAllOrNothing(t *testing.T) {
	s := newDatabase(t, emptyDatabase)
	s.unaudited = true
	s.exec(idempotency.Schema + `CREATE TABLE legs (key text)`)
	const size, rounds = 6, 15
	pool, err := pgxpool.New(t.Context(), withParams(s.databaseURL, "pool_max_conns", fmt.Sprint(size)))
	require.NoError(t, err)
	keys := idempotency.NewStore(pool, idempotency.Config{Timeout: 600 * time.Millisecond})

	var successes atomic.Int64
	var cases sync.WaitGroup
	slots := make(chan struct{}, size)
	for seed := range rounds * len(transferEndings) {
		slots <- struct{}{}
		cases.Go(func() {
			defer func() { <-slots }()
			if s.runWiring(keys, seed) {
				successes.Add(1)
			}
		})
	}
	cases.Wait()
	assert.Positive(t, successes.Load(), "no wiring let a sound handler succeed")

	await(t, "the pool to be whole", func() bool { return pool.Stat().AcquiredConns() == 0 })
	var held []*pgxpool.Conn
	for range size {
		conn, err := pool.Acquire(t.Context())
		require.NoError(t, err)
		assert.NoError(t, conn.Ping(t.Context()))
		assert.EqualValues(t, 'I', conn.Conn().PgConn().TxStatus())
		held = append(held, conn)
	}
	for _, conn := range held {
		conn.Release()
	}
	pool.Close()
}

// runWiring sends one request through the layers that seed chooses, and reports whether it succeeded.
func (s *shop) runWiring(keys *idempotency.Store, seed int) bool {
	key, ending := fmt.Sprint("seed-", seed), transferEndings[seed%len(transferEndings)]
	var running sync.WaitGroup
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tx := idempotency.Tx(r.Context())
		leg := func(ctx context.Context) error {
			_, err := tx.Exec(ctx, `INSERT INTO legs VALUES ($1)`, key)
			return err
		}
		leg(r.Context())
		ending.end(transfer{w: w, ctx: r.Context(), credit: leg})
	})
	names := []string{ending.name}
	for _, l := range randomLayers(seed, func(next http.Handler) http.Handler {
		protected := keys.Middleware(func(*http.Request) string { return "demo" })(next)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer running.Done()
			protected.ServeHTTP(w, r)
		})
	}) {
		handler, names = l.wrap(handler), append(names, l.name)
	}
	wiring := fmt.Sprint(key, ": ", strings.Join(names, " < "))

	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Start()
	defer server.Close()
	r, _ := http.NewRequest(http.MethodPost, server.URL, strings.NewReader("amount=1"))
	r.Header = http.Header{"Idempotency-Key": {key}, "Content-Type": {"application/x-www-form-urlencoded"}}
	books := func() (legs, stored int) {
		assert.NoError(s.t, s.db.QueryRow(context.Background(), `
			SELECT (SELECT count(*) FROM legs WHERE key = $1), (SELECT count(*) FROM idempotency_keys WHERE key = $1 AND status < 400)`,
			key).Scan(&legs, &stored))
		return legs, stored
	}

	running.Add(1)
	response, err := server.Client().Do(r)
	heardSuccess := err == nil && response.StatusCode < 400
	if legs, _ := books(); heardSuccess {
		assert.Equal(s.t, 2, legs, "a success was heard before COMMIT; %s", wiring)
	}
	if err == nil {
		response.Body.Close()
	} else {
		assert.ErrorIs(s.t, err, io.EOF, wiring)
	}

	running.Wait() // an outer timeout answers while the middleware is still at work
	legs, stored := books()
	assert.Equal(s.t, 2*stored, legs, wiring)
	assert.True(s.t, ending.succeeds || legs == 0, wiring)
	return heardSuccess
}

// randomLayers returns some of the common layers and ours, innermost first.
func randomLayers(seed int, ours func(http.Handler) http.Handler) []layer {
	random := rand.New(rand.NewPCG(1, uint64(seed)))
	for {
		layers := slices.DeleteFunc(slices.Clone(commonLayers), func(layer) bool { return random.IntN(3) == 0 })
		layers = append(layers, layer{"OURS", ours})
		random.Shuffle(len(layers), func(i, j int) { layers[i], layers[j] = layers[j], layers[i] })

		// The one order that adopt.md rules out: TimeoutHandler drops a second status,
		// so behind it a recoverer's 500 never reaches the middleware.
		at := func(name string) int { return slices.IndexFunc(layers, func(l layer) bool { return l.name == name }) }
		if hidden := 0 <= at("recoverer") && at("recoverer") < at("TimeoutHandler") && at("TimeoutHandler") < at("OURS"); !hidden {
			return layers
		}
	}
}
