package idempotency_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/idempotency"
)

// reapUntil runs the reaper until this many answers are left.
func (b *bank) reapUntil(left int) {
	ctx, stop := context.WithCancel(b.t.Context())
	var reaper sync.WaitGroup
	defer reaper.Wait()
	defer stop()
	reaper.Go(func() {
		idempotency.NewStore(b.pool, idempotency.Config{TTL: time.Millisecond}).Reap(ctx, slog.Default())
	})
	require.Eventually(b.t, func() bool { return b.rows("idempotency_keys WHERE expires_at IS NOT NULL") == left }, time.Minute, 20*time.Millisecond)
}

func TestCallerThatKnowsOnlyReusedKeysDoesNotResendAnExpiredOne(t *testing.T) {
	b := newBank(t, 2)
	b.configure(idempotency.Config{TTL: 1})
	_, err := b.do("K", pay)
	require.NoError(t, err)
	b.reapUntil(0)

	first, err := b.do("K", pay)
	assert.ErrorIs(t, err, idempotency.ErrKeyExpired)
	assert.ErrorIs(t, err, idempotency.ErrKeyReused)
	assert.Equal(t, idempotency.Response{Status: 201}, first)
}

func TestReaperBehindAnOpenSnapshotReadsEachKeyAboutOnce(t *testing.T) {
	const keys = 20_000
	b := newBank(t, 1) // one connection, so that its counts can be flushed
	b.exec(fmt.Sprintf(`
		INSERT INTO idempotency_keys (caller, key, fingerprint, state, status, expires_at, reap_after)
		SELECT 'old', i, '', 'completed', 201, at, at FROM generate_series(1, %d) AS i, LATERAL (SELECT now() - i * interval '1s') AS t (at);
		ANALYZE idempotency_keys`, keys))
	backup, err := pgx.ConnectConfig(t.Context(), b.pool.Config().ConnConfig)
	require.NoError(t, err)
	defer backup.Close(context.Background())
	_, err = backup.Exec(t.Context(), `BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1`)
	require.NoError(t, err)

	b.reapUntil(0)
	b.exec(`SELECT pg_stat_force_next_flush()`)
	read := b.rows(`generate_series(1, pg_stat_get_tuples_returned('idempotency_keys_to_reap'::regclass))`)
	assert.GreaterOrEqual(t, read, keys)
	assert.Less(t, read, 5*keys, "from the start each time, it would be over ten times")
}
