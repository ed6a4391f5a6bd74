package idempotency_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/testdb"
)

// openTicket is a help desk's handler, on plain net/http. It shows all that
// another service has to write to use this package.
func openTicket(keys *idempotency.Store) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		key, keyErr := idempotency.ParseKey(r.Header)
		body, bodyErr := io.ReadAll(http.MaxBytesReader(w, r.Body, 64<<10))
		fingerprint, jsonErr := idempotency.Fingerprint(r.Method, r.URL.Path, body)
		if err := errors.Join(keyErr, bodyErr, jsonErr); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		user, _, _ := r.BasicAuth() // stands in for your authentication
		request := idempotency.Request{Caller: user, Key: key, Fingerprint: fingerprint}

		answer, err := keys.Do(r.Context(), request, func(ctx context.Context, tx pgx.Tx) (idempotency.Response, error) {
			var id int
			err := tx.QueryRow(ctx, `INSERT INTO tickets (report) VALUES ($1) RETURNING id`, body).Scan(&id)
			return idempotency.Response{Status: http.StatusCreated, Location: fmt.Sprint("/tickets/", id)}, err
		})

		switch {
		case errors.Is(err, idempotency.ErrInProgress):
			w.Header().Set("Retry-After", "1")
			http.Error(w, err.Error(), http.StatusConflict)
		case errors.Is(err, idempotency.ErrKeyReused):
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		case err != nil:
			http.Error(w, "the outcome is unknown; resend with the same key", http.StatusServiceUnavailable)
		default:
			answer.Write(w)
		}
	}
}

func TestExampleProtectsAHandlerThatIsNotTheShops(t *testing.T) {
	pool, err := pgxpool.New(t.Context(), testdb.New(t))
	require.NoError(t, err)
	defer pool.Close()
	_, err = pool.Exec(t.Context(), `CREATE TABLE tickets (id serial PRIMARY KEY, report bytea)`)
	require.NoError(t, err)

	helpDesk := httptest.NewServer(openTicket(idempotency.NewStore(pool, idempotency.Config{})))
	defer helpDesk.Close()
	send := func(key, body string) string {
		request, _ := http.NewRequest(http.MethodPost, helpDesk.URL+"/tickets", strings.NewReader(body))
		request.SetBasicAuth("test-user", "")
		request.Header.Set(idempotency.KeyHeader, key)
		response, err := helpDesk.Client().Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		return strings.TrimSpace(fmt.Sprintln(response.StatusCode, response.Header.Get("Location"), response.Header.Get(idempotency.ReplayedHeader)))
	}

	require.Equal(t, "201 /tickets/1", send("K1", `{"subject": "No paper"}`))
	require.Equal(t, "201 /tickets/1 true", send("K1", `{"subject": "No paper"}`))
	require.Equal(t, "422", send("K1", `{"subject": "No ink"}`))
	require.Equal(t, "201 /tickets/2", send("K2", `{"subject": "No paper"}`))
}

func TestMain(m *testing.M) {
	testdb.Main(m)
}
