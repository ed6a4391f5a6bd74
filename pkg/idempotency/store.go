package idempotency

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	core "example.com/pointshop/internal/idempotency"
)

// The defaults of [Config].
const (
	DefaultTTL     = core.DefaultTTL     // 24 hours
	DefaultTimeout = core.DefaultTimeout // 10 seconds
)

// Config holds the settings of a [Store].
type Config struct {
	// TTL is how long a response can be replayed. [Store.Reap] clears it after that, and
	// a resend then gets [ErrKeyExpired].
	TTL time.Duration

	// Timeout is the deadline of a request whose context has none. It also limits reading
	// the body, each statement, and the commit. A handler may pause between two statements
	// for half of it. A request waits for a connection for a quarter of the time it has left.
	Timeout time.Duration

	// Isolation is the transaction's level. If it is empty, the database's default applies.
	// It applies to every statement of the handler, so make one Store for each level that your
	// routes need. At a strict level, the snapshot is taken before the handler runs, so even a
	// LOCK TABLE as its first statement does not show newer rows.
	Isolation pgx.TxIsoLevel

	// KeyOptional is for the time while your clients learn to send keys. A request without
	// a key still gets a transaction from [Store.Middleware]. Nothing is stored for it, so
	// its resend runs again.
	KeyOptional bool

	// Observe is called once for each POST and PATCH that reaches [Store.Middleware].
	Observe func(*http.Request, Outcome)
}

// Store keeps keys in the database that holds the data they protect. It keeps no
// state in memory, so any number of servers can share that database.
type Store struct {
	keys     *core.Store
	config   Config
	warnOnce sync.Once

	largeBodies chan struct{} // This has one slot for each large body that may be fingerprinted at a time.
}

// NewStore returns a Store. The pool must connect to the primary, and not to a replica.
func NewStore(pool *pgxpool.Pool, config Config) *Store {
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	if config.Observe == nil {
		config.Observe = func(*http.Request, Outcome) {}
	}
	keys := core.NewStore(pool, core.Config{TTL: config.TTL, Timeout: config.Timeout, Isolation: config.Isolation, AfterBegin: saveSettings(0)})
	return &Store{keys: keys, config: config, largeBodies: make(chan struct{}, 2)}
}

// Reap clears the bodies and headers of expired responses, until ctx ends. The keys
// stay, so no resend can ever run again. Every server may run it.
func (s *Store) Reap(ctx context.Context, log *slog.Logger) { s.keys.Reap(ctx, log) }

// Stored is a key's response: its Status and Location, and unless it has Expired, its
// Body and ExpiresAt.
type Stored = core.Stored

// Lookup returns a key's stored response, and takes no lock. If it finds nothing, the
// key is unused, or its request is still running.
func (s *Store) Lookup(ctx context.Context, caller, key string) (stored Stored, found bool, err error) {
	return s.keys.Lookup(ctx, caller, key)
}
