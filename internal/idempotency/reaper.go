package idempotency

import (
	"context"
	"log/slog"
	"time"
)

// reapBatch keeps each update down to milliseconds. A resend of one of those keys may
// have to wait for the update.
const reapBatch = 1000

// Reap clears the bodies and headers of expired responses, until ctx ends. They hold
// the personal data, and most of the bytes. The keys stay, so no resend can ever run
// again. Every server may run it.
func (s *Store) Reap(ctx context.Context, log *slog.Logger) {
	ticker := time.NewTicker(min(max(s.config.TTL, 100*time.Millisecond), time.Minute))
	defer ticker.Stop()

	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if err := s.clearExpired(ctx); err != nil && ctx.Err() == nil {
			log.WarnContext(ctx, "could not clear expired responses; will try again", "error", err)
		}
	}
}

// clearExpired repeats while its batches are full, so it keeps up with any rate of requests.
//
// Each batch starts where the last one ended. While a backup or another old snapshot is
// open, the index keeps the entries of cleared rows, and each batch would read them again.
func (s *Store) clearExpired(ctx context.Context) (err error) {
	from := time.Unix(0, 0)
	for cleared := reapBatch; cleared == reapBatch && err == nil; {
		batch, cancel := context.WithTimeout(ctx, s.config.Timeout)
		// SKIP LOCKED lets several servers share the work.
		err = s.pool.QueryRow(batch, `
			WITH expired AS MATERIALIZED (
				SELECT ctid, reap_after FROM idempotency_keys
				WHERE reap_after BETWEEN $1 AND now() AND expires_at <= now()
				ORDER BY reap_after LIMIT $2
				FOR UPDATE SKIP LOCKED
			), cleared AS (
				UPDATE idempotency_keys
				SET body = NULL, header = NULL, content_type = NULL, expires_at = NULL, reap_after = NULL
				WHERE ctid = ANY (ARRAY(SELECT ctid FROM expired))
			)
			SELECT count(*), coalesce(max(reap_after), $1) FROM expired`,
			from, reapBatch).Scan(&cleared, &from)
		cancel()
	}
	return err
}
