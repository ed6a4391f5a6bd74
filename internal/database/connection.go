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
	// A database that is silent for this long counts as down. Otherwise a dead connection
	// would use up the whole deadline of each request that got it.
	connectTimeout = 2 * time.Second
	pingTimeout    = 300 * time.Millisecond // This is short, so one request can test several connections.

	// pgx interrupts a statement by closing its connection. A busy shop cannot open a new
	// connection for each cancelled request, so a running statement gets this long to finish.
	statementGrace = time.Second
)

// boundWaits sets timeouts, so that a frozen database cannot block the pool for long.
func boundWaits(config *pgxpool.Config) {
	conn := config.ConnConfig
	config.PingTimeout = cmp.Or(config.PingTimeout, pingTimeout)
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.BuildContextWatcherHandler = func(c *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.DeadlineContextWatcherHandler{Conn: c.Conn(), DeadlineDelay: statementGrace}
	}

	// When a connection breaks, pgx sends a cancel request on a second socket, and waits for
	// the database to close both. If the database is frozen, the connection keeps its slot in
	// the pool for 15 s. So each new socket has a deadline until it has logged in, and the
	// socket of a broken connection is closed without waiting.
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

// followPrimary keeps the pool on a node that accepts writes. It also makes a commit
// fail if the synchronous standby has not confirmed it.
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

	const readOnly = "25006" // This node is no longer the primary.
	keepsConnection := conn.OnPgError
	conn.OnPgError = func(c *pgconn.PgConn, err *pgconn.PgError) bool {
		return err.Code != readOnly && keepsConnection(c, err)
	}
}
