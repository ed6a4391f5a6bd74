// Package idempotency is for other Go services to import: it is middleware that lets
// a client resend a POST without it taking effect twice. To learn how that works, read
// internal/idempotency, on which this package is built.
//
// The key, the handler's writes and its response commit in one PostgreSQL transaction.
// After any crash, either all three exist or none does.
//
// Create the table in [Schema], make a [Store], and wrap your handler in
// [Store.Middleware]. The handler then writes through [Tx] or [SQLDB]. Code that is not
// an HTTP handler calls [Store.Do]. docs/adopt.md has the steps, and a full example.
package idempotency

import (
	"context"
	"net/http"

	"github.com/jackc/pgx/v5/pgconn"

	core "example.com/pointshop/internal/idempotency"
)

// Schema is the SQL that creates this package's one table, if it does not exist.
var Schema = core.Schema

// The headers that this package reads and writes.
const (
	KeyHeader      = core.KeyHeader      // Idempotency-Key
	ReplayedHeader = core.ReplayedHeader // Idempotent-Replayed
)

// The errors of [ParseKey] and [Store.Do].
var (
	ErrKeyMissing = core.ErrKeyMissing
	ErrKeyInvalid = core.ErrKeyInvalid // It is wrapped with its cause, which the client may see.
	ErrInProgress = core.ErrInProgress // Another request with this key is still running.
	ErrKeyReused  = core.ErrKeyReused  // The key was used for a different request.

	// ErrKeyExpired means that this request has run, and its response has been cleared.
	// The [Response] that comes with it has only the first Status and Location. The error
	// also matches ErrKeyReused.
	ErrKeyExpired = core.ErrKeyExpired
)

// ParseKey returns the request's key. It refuses values that a client sends by accident,
// such as "undefined".
func ParseKey(header http.Header) (string, error) { return core.ParseKey(header) }

// Unavailable reports whether err is a transient error: the database was down, busy or
// too slow. A resend may then succeed.
func Unavailable(err error) bool { return core.Unavailable(err) }

// FailUnconfirmedCommit protects your transactions that have no key, if you set it as a
// pool's ConnConfig.OnNotice. When the wait for a synchronous standby is cancelled,
// PostgreSQL reports a successful COMMIT with only a warning. This closes the connection,
// so that COMMIT returns an error. A [Store] does not need it.
func FailUnconfirmedCommit(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == core.StandbyWaitRoutine {
		_ = conn.Close(context.Background())
	}
}
