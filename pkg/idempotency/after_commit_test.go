package idempotency_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/pointshop/pkg/idempotency"
)

func TestAfterCommitRunsOnceAndOnlyForASuccess(t *testing.T) {
	b := newBank(t, 1) // The function can use the pool only if the request's connection is free.
	b.configure(idempotency.Config{KeyOptional: true})
	b.exec(`CREATE TABLE notices (payments int)`)
	b.serve(func(w http.ResponseWriter, r *http.Request) {
		idempotency.AfterCommit(r.Context(), func() {
			_, err := b.pool.Exec(r.Context(), `INSERT INTO notices SELECT count(*) FROM payments`)
			assert.NoError(t, err)
		})
		respondByPath(w, r)
	})
	for _, step := range []struct {
		want, line, key string
		notices         int
	}{
		{"422", "POST /422", "refused", 0},
		{"500", "POST /500", "K", 0},
		{"500 internal_error", "POST /0", "K", 0},
		{"201", "POST /201", "K", 1},
		{"201 replayed", "POST /201", "K", 1},
		{"422", "POST /422", "", 1},
		{"201", "POST /201", "", 2},
		{"200", "GET /200", "", 3},
	} {
		b.expect(step.want, step.line, step.key, "")
		assert.Equal(t, step.notices, b.rows("notices"), step)
	}
	assert.Zero(t, b.rows("notices WHERE payments = 0"), "the function ran before the commit")

	b.exec(`ALTER TABLE idempotency_keys ADD CONSTRAINT drill CHECK (status IS NULL) NOT VALID`)
	assert.NotContains(t, b.expect("500 internal_error", "POST /201", "unsaved", "").body, "deferred", "the handler is not to blame")
	assert.Equal(t, 3, b.rows("notices"))
}

func TestPanicAfterCommitLosesNeitherTheResponseNorTheNextFunction(t *testing.T) {
	b, log := newBank(t, 1), captureLog(t)
	var ran atomic.Bool
	b.serve(func(w http.ResponseWriter, r *http.Request) {
		idempotency.AfterCommit(r.Context(), func() { panic("the mailer has a bug") })
		idempotency.AfterCommit(r.Context(), func() { ran.Store(true) })
		respondByPath(w, r)
	})
	b.expect("201", "POST /201", "K", "")
	assert.True(t, ran.Load())
	assert.Contains(t, log.String(), "the mailer has a bug")
}

func TestLateAfterCommitRunsOnlyIfTheRequestCommitted(t *testing.T) {
	b := newBank(t, 1)
	kept := make(chan context.Context, 1)
	b.serve(func(w http.ResponseWriter, r *http.Request) {
		kept <- r.Context()
		respondByPath(w, r)
	})
	for status, want := range map[string]bool{"201": true, "422": false, "500": false} {
		b.expect(status, "POST /"+status, status, "")
		ran := false
		idempotency.AfterCommit(<-kept, func() { ran = true })
		assert.Equal(t, want, ran, status)
	}
}
