package idempotency

import (
	"context"
	"log/slog"
	"time"
)

// reapBatch keeps each delete to milliseconds, which is as long as a request
// that wants one of those keys can be made to wait.
const reapBatch = 1000

// Reap deletes expired keys until ctx ends. It only saves space, because
// [Store.Do] checks expiry itself. Every server may run it.
func (s *Store) Reap(ctx context.Context, log *slog.Logger) {
	ticker := time.NewTicker(min(time.Minute, s.ttl))
	defer ticker.Stop()

	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// Go on while batches come back full, to keep up with any rate of requests.
		for full := true; full; {
			deleted, err := s.deleteExpired(ctx)
			if err != nil && ctx.Err() == nil {
				log.WarnContext(ctx, "could not delete expired keys; will try again", "error", err)
			}
			full = deleted == reapBatch
		}
	}
}

func (s *Store) deleteExpired(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()

	// A request that is taking over an expired key has locked its row. Without
	// FOR UPDATE we would choose that row, wait, and then delete the new answer.
	// SKIP LOCKED also lets several servers share the work.
	tag, err := s.pool.Exec(ctx, `
		WITH expired AS MATERIALIZED (
			SELECT caller, key FROM idempotency_keys
			WHERE reap_after <= now() AND expires_at <= now()
			ORDER BY reap_after LIMIT $1
			FOR UPDATE SKIP LOCKED
		)
		DELETE FROM idempotency_keys WHERE (caller, key) IN (SELECT caller, key FROM expired)`,
		reapBatch)
	return tag.RowsAffected(), err
}
