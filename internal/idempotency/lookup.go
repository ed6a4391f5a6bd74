package idempotency

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// Stored is what a key has answered, for a person who asks what became of it.
type Stored struct {
	Status    int
	Body      []byte
	ExpiresAt time.Time
}

// Lookup returns a key's answer, and changes nothing. A key that is not found is
// unused, expired or still in flight.
func (s *Store) Lookup(ctx context.Context, caller, key string) (stored Stored, found bool, err error) {
	if !printable(key) {
		return Stored{}, false, nil
	}
	err = s.pool.QueryRow(ctx, `
		SELECT status, body, expires_at FROM idempotency_keys
		WHERE caller = $1 AND key = $2 AND state = 'completed' AND expires_at > clock_timestamp()`,
		caller, key).Scan(&stored.Status, &stored.Body, &stored.ExpiresAt)
	if errors.Is(err, pgx.ErrNoRows) {
		return Stored{}, false, nil
	}
	return stored, err == nil, err
}
