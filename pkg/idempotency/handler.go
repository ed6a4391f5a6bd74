package idempotency

import (
	"bytes"
	"context"
	"database/sql"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// Tx returns the transaction that holds this request's key. It is nil where
// [Store.Middleware] has not run, as in a GET.
//
// Use it from one goroutine at a time, and not after the handler has returned. Its Begin
// makes a savepoint. When that savepoint commits, and again when the handler returns, these
// settings are restored: role, search_path, TimeZone, synchronous_commit, statement_timeout
// and lock_timeout. Any other SET LOCAL lasts until the request ends. So do row locks and
// tables that are ON COMMIT DROP, and now() has one value for the whole request.
//
// The middleware cannot see what runs on its Conn or its LargeObjects. It then notices
// neither an error that you ignore, nor a use after the request.
func Tx(ctx context.Context) pgx.Tx {
	if run, ok := fromContext[*handlerRun](ctx, runKey{}); ok {
		return run.tx
	}
	return nil
}

// NoWrites says that the handler means to succeed without using the transaction. Otherwise
// the middleware assumes that such a handler wrote through another pool, without protection.
func NoWrites(ctx context.Context) {
	if run, ok := fromContext[*handlerRun](ctx, runKey{}); ok {
		run.tx.guard.markUsed()
	}
}

type runKey struct{}

// fromContext finds a value of this package. gin's own context looks like the request's
// context, but by default it has none of its values, so that mistake is logged.
func fromContext[T any](ctx context.Context, key any) (value T, ok bool) {
	value, ok = ctx.Value(key).(T)
	if !ok && ctx.Value("_gin-gonic/gin/contextkey") != nil && ctx.Value(http.ServerContextKey) == nil {
		slog.ErrorContext(ctx, "idempotency: the context is not the request's", "error", errGinContext)
	}
	return value, ok
}

// A handlerRun is one request's call of the handler.
type handlerRun struct {
	next    http.Handler
	w       http.ResponseWriter
	r       *http.Request
	keyless bool

	// The handler gets these.
	tx guardedTx
	db func() *sql.DB

	// These say what the handler did.
	response Response // Its status is 0 if the handler wrote nothing.
	tooLarge bool
	bypassed int  // This is the status that it wrote directly to w, past the recorder.
	used     bool // It ran a statement, or called NoWrites.
}

// call runs the handler, and records what it did.
func (run *handlerRun) call(ctx context.Context, tx guardedTx, body []byte) {
	driver := &sqlDriver{ctx: ctx, tx: tx}
	run.tx, run.db = tx, sync.OnceValue(driver.openDB)

	r := run.r.WithContext(context.WithValue(ctx, runKey{}, run))
	r.Body = io.NopCloser(bytes.NewReader(body))
	// Every resend must be able to read the stored response, so a compressor inside the
	// middleware is told not to compress it. A compressor outside still works.
	r.Header = r.Header.Clone()
	r.Header.Del("Accept-Encoding")
	// Outer middleware reads the pattern, and net/http removes the form's temporary files.
	defer func() { run.r.Pattern, run.r.MultipartForm = r.Pattern, r.MultipartForm }()

	recorded := newRecorder(run.w.Header())
	run.next.ServeHTTP(recorded, r)
	driver.close()

	run.response, run.tooLarge, run.bypassed = recorded.result(), recorded.tooLarge, writtenStatus(run.w)
	tx.guard.locked(func() { run.used = tx.guard.used })
}

// escaped reports whether the handler ended the transaction, and may have written after that.
func (run *handlerRun) escaped() (escaped bool) {
	if g := run.tx.guard; g != nil {
		g.locked(func() { escaped = g.escaped })
	}
	return escaped
}

// writtenStatus returns the status that has been written to w, if w can tell. gin's writer can.
func writtenStatus(w http.ResponseWriter) int {
	if w, ok := w.(interface {
		Written() bool
		Status() int
	}); ok && w.Written() {
		return w.Status()
	}
	return 0
}

// closeConnection keeps the client from receiving what is still in net/http's buffer.
func closeConnection(w http.ResponseWriter) {
	if err := http.NewResponseController(w).SetWriteDeadline(time.Unix(1, 0)); err != nil {
		panic(http.ErrAbortHandler)
	}
}
