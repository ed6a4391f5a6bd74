package idempotency_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/pkg/idempotency"
)

func TestOnlyTheResponseExpires(t *testing.T) {
	b := newBank(t, 2)
	handler := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/payments/1")
		w.Header().Set("X-Private", "1")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, "private")
	}
	b.serve(handler)
	b.expect("201", "POST /pay", "live", "")

	var outcome idempotency.Outcome
	b.configure(idempotency.Config{TTL: 86400, Observe: func(_ *http.Request, o idempotency.Outcome) { outcome = o }}) // meant as seconds
	b.serve(handler)
	b.expect("201", "POST /pay", "K", "")
	b.expect("201 replayed", "POST /pay", "K", "")
	go b.keys.Reap(t.Context(), slog.Default())
	require.Eventually(t, func() bool { return b.rows("idempotency_keys WHERE expires_at IS NULL") == 1 }, time.Minute, 20*time.Millisecond)

	assert.Contains(t, b.expect("422 idempotency_key_expired", "POST /pay", "K", "").body,
		`"retryable":false,"first_status":201,"first_location":"/payments/1"`)
	assert.Equal(t, idempotency.KeyExpired, outcome)
	b.expect("422 idempotency_key_reused", "POST /pay", "K", "another")
	b.expect("201 replayed", "POST /pay", "live", "")
	assert.Equal(t, 2, b.rows("payments"))
	assert.Equal(t, 1, b.rows("idempotency_keys WHERE body IS NOT NULL OR header IS NOT NULL"))
}
