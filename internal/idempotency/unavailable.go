package idempotency

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Unavailable reports whether err is a transient error: the database was down, busy or
// too slow. A resend may then succeed. Any other error points to a bug.
func Unavailable(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		for _, prefix := range transientStates {
			if strings.HasPrefix(pgErr.Code, prefix) {
				return true
			}
		}
		return false
	}
	_, isNetwork := errors.AsType[net.Error](err) // includes a context's deadline
	return isNetwork || errors.Is(err, context.Canceled) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// transientStates are the SQLSTATE codes and classes of transient errors.
var transientStates = []string{
	"08",    // connection lost
	"25006", // read-only: a failover is under way
	"25P03", // idle in a transaction for too long
	"25P04", // transaction timeout
	"40",    // serialization failure or deadlock
	"53",    // out of connections, memory or disk
	"55P03", // lock timeout
	"57",    // statement cancelled, or shutting down
}
