package idempotency

import (
	"bytes"
	"context"
	"database/sql"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// Tx returns the transaction that holds this request's key. It is nil where
// [Store.Middleware] has not run, as in a GET.
func Tx(ctx context.Context) pgx.Tx {
	if run, ok := ctx.Value(runKey{}).(*handlerRun); ok {
		return run.tx
	}
	return nil
}

// NoWrites says that the handler means to succeed without the transaction. Such a
// success is otherwise taken for a write through another pool, which no key protects.
func NoWrites(ctx context.Context) {
	if run, ok := ctx.Value(runKey{}).(*handlerRun); ok {
		run.tx.guard.locked(func() { run.tx.guard.used = true })
	}
}

type runKey struct{}

// A handlerRun is one request's call of the handler.
type handlerRun struct {
	next    http.Handler
	w       http.ResponseWriter
	r       *http.Request
	keyless bool

	// What the handler is given.
	tx guardedTx
	db func() *sql.DB

	// What it did.
	answer   Response // with a status of 0 if it wrote nothing
	tooLarge bool
	bypassed int  // the status that it wrote to w itself, past the recorder
	used     bool // it ran a statement, or called NoWrites
	unended  bool // it left a transaction of SQLDB open
}

// call runs the handler, and notes what it did.
func (run *handlerRun) call(ctx context.Context, tx guardedTx, body []byte) *handlerRun {
	driver := &sqlDriver{ctx: ctx, tx: tx}
	run.tx, run.db = tx, sync.OnceValue(driver.openDB)

	r := run.r.WithContext(context.WithValue(ctx, runKey{}, run))
	r.Body = io.NopCloser(bytes.NewReader(body))
	// Every resend must be able to read the stored answer, so a compressor
	// further in is told to leave it alone. One further out still works.
	r.Header = r.Header.Clone()
	r.Header.Del("Accept-Encoding")
	// Outer middleware reads the pattern, and net/http removes the form's files.
	defer func() { run.r.Pattern, run.r.MultipartForm = r.Pattern, r.MultipartForm }()

	recorded := newRecorder(run.w.Header())
	run.next.ServeHTTP(recorded, r)

	run.answer, run.tooLarge = recorded.response(), recorded.tooLarge
	run.bypassed, run.unended = writtenStatus(run.w), driver.close()
	tx.guard.locked(func() { run.used = tx.guard.used })
	return run
}

// writtenStatus returns the status that w has been given, if w can tell. gin's can.
func writtenStatus(w http.ResponseWriter) int {
	if w, ok := w.(interface {
		Written() bool
		Status() int
	}); ok && w.Written() {
		return w.Status()
	}
	return 0
}

// cutConnection keeps the client from hearing what waits in net/http's buffer.
func cutConnection(w http.ResponseWriter) {
	if err := http.NewResponseController(w).SetWriteDeadline(time.Unix(1, 0)); err != nil {
		panic(http.ErrAbortHandler)
	}
}
