package idempotency_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/pointshop/pkg/idempotency"
)

// respondByPath responds to /201 with that status, and /0 with nothing at all.
func respondByPath(w http.ResponseWriter, r *http.Request) {
	if status, _ := strconv.Atoi(r.URL.Path[1:]); status != 0 {
		w.WriteHeader(status)
	}
}

func TestHandlerThatWritesNothingCommitsNothing(t *testing.T) {
	b := newBank(t, 1)
	b.serve(respondByPath)
	assert.Contains(t, b.expect("500 internal_error", "POST /0", "K", "").body, "WriteHeader")
	b.expectNothing()
}

func TestSuccessOutsideTheTransactionIsAStored500(t *testing.T) {
	b := newBank(t, 2)
	b.serveBare(func(w http.ResponseWriter, r *http.Request) {
		b.exec(`INSERT INTO payments DEFAULT VALUES`)
		respondByPath(w, r)
	})
	for i, path := range []string{"/201", "/303", "/0"} {
		body := b.expect("500 outside_transaction", "POST "+path, path, "").body
		for _, word := range []string{`"retryable":false`, "idempotency.Tx", "idempotency.SQLDB"} {
			assert.Contains(t, body, word)
		}
		b.expect("500 outside_transaction replayed", "POST "+path, path, "")
		assert.Equal(t, i+1, b.rows("payments"))
	}
}

func TestNoWritesAndRefusalsNeedNoStatement(t *testing.T) {
	b := newBank(t, 1)
	b.serveBare(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/422" {
			idempotency.NoWrites(r.Context())
		}
		respondByPath(w, r)
	})
	for _, status := range []string{"200", "302", "422"} {
		b.expect(status, "POST /"+status, status, "")
		b.expect(status+" replayed", "POST /"+status, status, "")
	}
	b.expect("200", "GET /200", "", "")
}

func TestRoutersRedirectLeavesTheKeyUnused(t *testing.T) {
	b := newBank(t, 1)
	mux := http.NewServeMux()
	mux.Handle("POST /old", http.RedirectHandler("/pay", http.StatusPermanentRedirect))
	mux.HandleFunc("POST /pay", func(w http.ResponseWriter, r *http.Request) {
		pay(r.Context(), idempotency.Tx(r.Context()))
		http.Redirect(w, r, "/receipt", http.StatusFound)
	})
	b.serveBare(mux.ServeHTTP)
	b.expect("307", "POST //pay", "K", "")
	b.expect("308", "POST /old", "K", "")
	b.expectNothing()
	b.expect("302", "POST /pay", "K", "")
	b.expect("302 replayed", "POST /pay", "K", "")
	assert.Equal(t, 1, b.rows("payments"))
}

func TestLater500WinsOverASuccess(t *testing.T) {
	b := newBank(t, 1)
	b.serve(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/paid")
		fmt.Fprint(w, "paid")
		http.Error(w, "recovered", http.StatusInternalServerError)
	})
	failed := b.expect("500", "POST /pay", "K", "")
	assert.NotContains(t, fmt.Sprint(failed), "paid")
	b.expectNothing()
}

func TestPanicIsA500ThoughItsRecovererWritesNothing(t *testing.T) {
	b := newBank(t, 1)
	b.serve(func(http.ResponseWriter, *http.Request) { panic("a bug") }, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer func() { recover() }()
			next.ServeHTTP(w, r)
		})
	})
	b.expect("500", "POST /pay", "K", "")
	b.expectNothing()
}

func TestLongPauseIsNamed(t *testing.T) {
	b := newBank(t, 1)
	b.configure(idempotency.Config{Timeout: 3 * time.Second})
	b.serve(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(1800 * time.Millisecond)
		if r.URL.Path == "/500" {
			pay(r.Context(), idempotency.Tx(r.Context()))
		}
		respondByPath(w, r)
	})
	for _, path := range []string{"/201", "/500"} {
		assert.Regexp(t, "paused.*outside-calls", b.expect("503 unavailable", "POST "+path, "K", "").body)
	}
	b.expectNothing()
}

func TestCallerThatCannotBeStoredGetsAFinal400(t *testing.T) {
	b := newBank(t, 1)
	var long strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&long, "%x", uint32(i)*2654435761) // so that it does not compress
	}
	for _, caller := range []string{"caf\xe9", "a\x00b", long.String()} {
		b.serve(echo, before(func(_ http.ResponseWriter, r *http.Request) { r.Header.Set("User", caller) }))
		assert.Contains(t, b.expect("400 invalid_request", "POST /pay", "K", "").body, "caller's id")
	}
	b.expectNothing()
}

func TestRequestWithoutAKeyCanBeLetThrough(t *testing.T) {
	b := newBank(t, 1)
	b.configure(idempotency.Config{KeyOptional: true})
	b.serve(respondByPath)
	for _, status := range []string{"201", "201", "422", "400", "500"} {
		b.expect(status, "POST /"+status, "", "", "User", "")
	}
	b.expect("500 internal_error", "POST /0", "", "")
	b.expect("400 idempotency_key_invalid", "POST /201", "null", "")
	assert.Equal(t, 2, b.rows("payments"))
	assert.Zero(t, b.rows("idempotency_keys"))

	b.expect("201", "POST /201", "K", "")
	b.expect("201 replayed", "POST /201", "K", "")

	b.serveBare(respondByPath)
	b.expect("201", "POST /201", "", "")
	b.serve(func(w http.ResponseWriter, r *http.Request) {
		idempotency.Tx(r.Context()).Exec(r.Context(), `SELECT 1 / 0`)
		respondByPath(w, r)
	})
	b.expect("500 internal_error", "POST /201", "", "")
	assert.Equal(t, 3, b.rows("payments"))
}

func TestObserveHearsOfEachPostOnce(t *testing.T) {
	b := newBank(t, 2)
	var mu sync.Mutex
	var heard []idempotency.Outcome
	b.configure(idempotency.Config{Observe: func(_ *http.Request, outcome idempotency.Outcome) {
		mu.Lock()
		defer mu.Unlock()
		heard = append(heard, outcome)
	}})
	b.serveBare(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.RawQuery {
		case "twin":
			b.send("POST /201", r.Header.Get(idempotency.KeyHeader), "")
		case "panic":
			panic(http.ErrAbortHandler)
		case "":
			idempotency.NoWrites(r.Context())
		}
		respondByPath(w, r)
	}, b.keys.Middleware(user))

	for _, step := range []struct{ line, key, want string }{
		{"POST /201", "K1", "[ran]"},
		{"POST /201", "K1", "[replayed]"},
		{"PATCH /201", "K1", "[key_reused]"},
		{"POST /422?twin", "K2", "[in_progress ran]"},
		{"POST /201", "", "[no_key]"},
		{"POST /201", "null", "[rejected]"},
		{"POST /404", "K3", "[rejected]"},
		{"POST /500", "K3", "[failed]"},
		{"POST /201?panic", "K3", "[failed]"},
		{"POST /201?outside", "K3", "[outside_tx]"},
		{"GET /200", "", "[]"},
	} {
		b.send(step.line, step.key, "")
		mu.Lock()
		assert.Equal(t, step.want, fmt.Sprint(heard), step.line)
		heard = nil
		mu.Unlock()
	}
}

func TestSlowOrLargeSuccessOutsideTheTransactionIsNotRepeated(t *testing.T) {
	b := newBank(t, 2)
	b.configure(idempotency.Config{Timeout: time.Second})
	ways := map[string]func(http.ResponseWriter, *http.Request){
		"/idle":  func(http.ResponseWriter, *http.Request) { time.Sleep(700 * time.Millisecond) },
		"/late":  func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"/large": func(w http.ResponseWriter, _ *http.Request) { w.Write(make([]byte, idempotency.MaxBody+1)) },
	}
	b.serveBare(func(w http.ResponseWriter, r *http.Request) {
		b.exec(newPayment)
		ways[r.URL.Path](w, r)
		w.WriteHeader(http.StatusCreated)
	})
	for path := range ways {
		assert.Contains(t, b.expect("500 outside_transaction", "POST "+path, path, "").body, `"retryable":false`)
		b.expect("500 outside_transaction replayed", "POST "+path, path, "")
	}
	assert.Equal(t, len(ways), b.rows("payments"))
}

func TestHandlerThatEndsTheTransactionWithSQLNeverWritesTwice(t *testing.T) {
	b := newBank(t, 1)
	b.serve(func(w http.ResponseWriter, r *http.Request) {
		for statement := range strings.SplitSeq(r.Header.Get("SQL"), " | ") {
			idempotency.Tx(r.Context()).Exec(r.Context(), strings.ReplaceAll(statement, "pay", newPayment))
		}
		w.WriteHeader(http.StatusCreated)
	})
	for script, payments := range map[string]int{
		"ROLLBACK | pay":                             0,
		"COMMIT | pay":                               0,
		"BEGIN | pay | COMMIT":                       0,
		"ROLLBACK AND CHAIN | pay":                   0,
		"ROLLBACK; pay":                              1, // Nothing can stop the second half of one string.
		"ROLLBACK AND CHAIN | pay | COMMIT":          1,
		"ROLLBACK; BEGIN; pay; COMMIT; SELECT 1 / 0": 1,
	} {
		b.exec(`TRUNCATE payments, idempotency_keys`)
		for range 3 {
			got := b.send("POST /pay", "K", "", "SQL", script)
			assert.Regexp(t, "^500", got.summary, script)
			assert.Contains(t, got.body, "COMMIT or ROLLBACK as SQL", script)
		}
		assert.Equal(t, payments, b.rows("payments"), script)
	}
}

func TestWriteAfterAnUnseenRollbackOrBeforeAPanicIsNotRepeated(t *testing.T) {
	b := newBank(t, 1)
	b.serveBare(func(w http.ResponseWriter, r *http.Request) {
		tx := idempotency.Tx(r.Context())
		if r.URL.Path == "/panic" {
			tx.Exec(r.Context(), "ROLLBACK; "+newPayment)
			panic(http.ErrAbortHandler)
		}
		tx.Conn().Exec(r.Context(), "ROLLBACK; "+newPayment)
		respondByPath(w, r)
	})
	for _, path := range []string{"/panic", "/201"} {
		b.send("POST "+path, path, "")
		b.expect("500 outside_transaction replayed", "POST "+path, path, "")
	}
	assert.Equal(t, 2, b.rows("payments"))
}
