package idempotency_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/testdb"
)

func TestSchemaFileMakesWhatTheMigrationsMake(t *testing.T) {
	describe := func(pool *pgxpool.Pool) (lines []string) {
		require.NoError(t, pool.QueryRow(t.Context(), `
			SELECT ARRAY(
				SELECT concat_ws(' ', column_name, data_type, collation_name, is_nullable, column_default)
				FROM information_schema.columns WHERE table_name = 'idempotency_keys'
				UNION SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'idempotency_keys'::regclass
				UNION SELECT pg_get_indexdef(indexrelid, 0, true) FROM pg_index WHERE indrelid = 'idempotency_keys'::regclass
				UNION SELECT reloptions::text FROM pg_class WHERE oid = 'idempotency_keys'::regclass
			)`).Scan(&lines))
		return lines
	}
	migrated, err := pgxpool.New(t.Context(), testdb.New(t))
	require.NoError(t, err)
	defer migrated.Close()

	want := describe(migrated)
	require.Greater(t, len(want), 10)
	require.ElementsMatch(t, want, describe(newBank(t, 1).pool))
}
