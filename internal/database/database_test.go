package database

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMisspelledURLIsRefusedWithoutItsPassword(t *testing.T) {
	const rest = "shop:hunter2@127.0.0.1:1/shop?sslmode=disable"
	for _, url := range []string{
		`"postgres://` + rest + `"`, `'postgres://` + rest + `'`, "jdbc:postgresql://" + rest, "postgresql+psycopg://" + rest,
		"Postgres://" + rest, rest, "DATABASE_URL=postgres://" + rest, "psql 'postgres://" + rest + "'",
		"jdbc:postgresql://127.0.0.1:1/shop?user=shop&password=hunter2",
		"Host=127.0.0.1;Password=hunter2", "host=127.0.0.1;password=hunter2", `"host=127.0.0.1 password=hunter2"`,
		"postgres://shop:a@hunter2@127.0.0.1/shop", "postgres://shop:12/hunter2@127.0.0.1/shop", "postgres://shop:a@b?hunter2@127.0.0.1/shop",
		"postgres://shop:%hunter2@127.0.0.1/shop",
	} {
		_, err := parse(url)
		if assert.ErrorContains(t, err, "percent-encode", url) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestEveryFormOfLibpqIsAccepted(t *testing.T) {
	for url, password := range map[string]string{
		"postgres://shop:a%40b%2F@127.0.0.1:1/shop":                      "a@b/",
		"postgresql://shop:a#b?c@127.0.0.1:1,[::1]:2/shop?":              "a#b?c",
		"postgres:///shop?host=/run/postgresql&user=a@b&password=secret": "secret",
		"host=127.0.0.1 password='a b;c' TimeZone=UTC":                   "a b;c",
		"password=a;b host=127.0.0.1":                                    "a;b",
	} {
		config, err := parse(url)
		if assert.NoError(t, err, url) {
			assert.Equal(t, password, config.ConnConfig.Password)
		}
	}
}
