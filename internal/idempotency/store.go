package idempotency

import (
	"cmp"
	_ "embed"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Schema is the text of schema.sql.
//
//go:embed schema.sql
var Schema string

// The defaults of [Config].
const (
	DefaultTTL     = 24 * time.Hour // A phone that was off for the night still gets its replay.
	DefaultTimeout = 10 * time.Second
)

// Config holds the settings of a [Store].
type Config struct {
	// TTL is how long a response can be replayed. [Store.Reap] clears it after that.
	TTL time.Duration

	// Timeout limits each statement and the commit. [Work] may pause between two
	// statements for half of it. It is also the deadline of a request that has none.
	Timeout time.Duration

	// Isolation is the transaction's level. If it is empty, the database's default applies.
	Isolation pgx.TxIsoLevel

	// AfterBegin is an optional statement that is sent in the same round trip as BEGIN.
	AfterBegin string
}

// Store keeps keys in the database that holds the data they protect. It keeps no
// state in memory, so any number of servers can share that database.
type Store struct {
	pool   *pgxpool.Pool
	config Config
}

// NewStore returns a Store. The pool must connect to the primary, and not to a replica.
func NewStore(pool *pgxpool.Pool, config Config) *Store {
	config.TTL = cmp.Or(config.TTL, DefaultTTL)
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	return &Store{pool: pool, config: config}
}
