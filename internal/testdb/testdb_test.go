package testdb

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) { Main(m) }

func TestEachTestGetsADatabaseOfItsOwn(t *testing.T) {
	for range 2 {
		conn, err := pgx.Connect(t.Context(), New(t))
		require.NoError(t, err)
		defer conn.Close(t.Context())

		_, err = conn.Exec(t.Context(), `INSERT INTO point_accounts (member_id) VALUES ('demo')`)
		require.NoError(t, err, "the table exists, and does not have the other database's row")
	}
	require.Positive(t, MaxConnections())
}
