package database

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// A database that is silent for this long is treated as away, so that a
	// dead connection does not use up the deadline of request after request.
	connectTimeout = 2 * time.Second
	pingTimeout    = 300 * time.Millisecond // so that one wait for the pool can try several

	// pgx interrupts a statement by closing its connection. A busy shop cannot
	// afford a new one for each request that gives up, so a statement that has
	// been sent gets this long to finish.
	statementGrace = time.Second
)

// boundWaits keeps a database that has stopped answering from holding the pool.
func boundWaits(config *pgxpool.Config) {
	conn := config.ConnConfig
	config.PingTimeout = cmp.Or(config.PingTimeout, pingTimeout)
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.BuildContextWatcherHandler = func(c *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.DeadlineContextWatcherHandler{Conn: c.Conn(), DeadlineDelay: statementGrace}
	}

	// A broken connection keeps its place in the pool while pgx asks, on a second
	// socket, to cancel its statement, and then waits for a goodbye: 15 s, if the
	// database is frozen. So a socket has a deadline until it becomes a session,
	// and a broken session is closed without the goodbye.
	dial := conn.DialFunc
	conn.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		deadline := time.Now().Add(conn.ConnectTimeout)
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		socket, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return socket, socket.SetDeadline(deadline)
	}
	conn.AfterConnect = func(_ context.Context, c *pgconn.PgConn) error { return c.Conn().SetDeadline(time.Time{}) }
	config.BeforeClose = func(c *pgx.Conn) {
		if c.IsClosed() {
			_ = c.PgConn().Conn().Close()
		}
	}
}

// followPrimary keeps the pool on a node that takes writes, and treats a commit
// that its standby has not confirmed as unknown.
func followPrimary(config *pgxpool.Config) {
	conn := config.ConnConfig
	conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite

	// If the wait for a synchronous standby is cancelled, PostgreSQL reports a successful
	// COMMIT with only a warning. Closing the connection turns that into an error.
	conn.OnNotice = func(c *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Routine == "SyncRepWaitForLSN" {
			_ = c.Close(context.Background())
		}
	}

	const readOnly = "25006" // this node has stopped being the primary
	survives := conn.OnPgError
	conn.OnPgError = func(c *pgconn.PgConn, err *pgconn.PgError) bool { return err.Code != readOnly && survives(c, err) }
}
