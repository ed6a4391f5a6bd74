package idempotency

import (
	"cmp"
	_ "embed"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Schema is schema.sql, for a service that makes its tables from Go.
//
//go:embed schema.sql
var Schema string

// The values of a [Config] field that is left zero.
const (
	DefaultTTL     = 24 * time.Hour // outlasts any reasonable retry, even by a phone that was off for the night
	DefaultTimeout = 10 * time.Second
)

// Config tunes a [Store].
type Config struct {
	// TTL is how long an answer is replayed, counted from the first time it is given.
	TTL time.Duration

	// Timeout is the deadline for a request whose context has none. A statement
	// or a commit may take this long, and [Work] may pause between statements for
	// half of it.
	Timeout time.Duration
}

// Store keeps keys in the database that holds the data they protect. It has no
// state of its own, so any number of servers can share that database.
type Store struct {
	pool    *pgxpool.Pool
	ttl     time.Duration
	timeout time.Duration
}

// NewStore returns a Store on pool, which must reach the primary: a replica may
// not have the latest answer yet.
func NewStore(pool *pgxpool.Pool, config Config) *Store {
	return &Store{
		pool:    pool,
		ttl:     cmp.Or(config.TTL, DefaultTTL),
		timeout: cmp.Or(config.Timeout, DefaultTimeout),
	}
}
