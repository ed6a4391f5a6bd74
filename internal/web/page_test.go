package web

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/ident"
)

func FuzzCursor(f *testing.F) {
	cursor := encodeCursor("orders", "ord_000000000042")
	for _, seed := range []string{"", "mug", cursor, cursor + "=", cursor + "\n", cursor[:len(cursor)-2], encodeCursor("orders", "a\x00"), "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if id, ok := decodeCursor("orders", text); ok {
			require.Regexp(t, `^[!-~]{1,64}$`, id, "only a plain id may reach the database")
		}
		if !ident.Valid(text) {
			return
		}
		cursor := encodeCursor("orders", text)
		id, ok := decodeCursor("orders", cursor)
		require.True(t, ok)
		require.Equal(t, text, id)

		_, ok = decodeCursor("entries", cursor)
		require.False(t, ok, "another list's cursor")
		for n := range len(cursor) {
			_, ok = decodeCursor("orders", cursor[:n])
			require.False(t, ok, "a cursor cut short")
		}
	})
}
