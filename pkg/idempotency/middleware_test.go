package idempotency_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/pkg/idempotency"
)

func echo(w http.ResponseWriter, r *http.Request) {
	w.WriteHeader(http.StatusOK)
	io.Copy(w, r.Body)
}

// before makes outer middleware of a function.
func before(f http.HandlerFunc) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			f(w, r)
			next.ServeHTTP(w, r)
		})
	}
}

func TestFiftyCopiesThroughTheMiddlewareMakeOnePayment(t *testing.T) {
	b := newBank(t, 4)
	b.serve(echo)
	got, gate := make([]string, 50), make(chan struct{})
	var copies sync.WaitGroup
	for i := range got {
		copies.Go(func() {
			<-gate
			got[i] = b.send("POST /pay", "K", "amount=1").summary
		})
	}
	close(gate)
	copies.Wait()

	assert.Subset(t, []string{"200", "200 replayed", "409 request_in_progress"}, got)
	assert.Equal(t, "amount=1", b.expect("200 replayed", "POST /pay", "K", "amount=1").body)
	assert.Equal(t, 1, b.rows("payments"))
}

func TestStatusSaysWhatCommitsAndWhatIsStored(t *testing.T) {
	b := newBank(t, 1)
	b.serve(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(status)
	})
	successes, refusals := []int{200, 201, 204, 303}, []int{402, 409, 410, 412, 422}

	for _, status := range slices.Concat(successes, refusals, []int{400, 401, 403, 404, 405, 408, 413, 415, 423, 425, 429, 500, 503}) {
		text, payments := strconv.Itoa(status), b.rows("payments")
		again := text
		if slices.Contains(successes, status) {
			payments++
		}
		if slices.Contains(slices.Concat(successes, refusals), status) {
			again += " replayed"
		}
		for _, want := range []string{text, again} {
			assert.Equal(t, "7", b.expect(want, "POST /"+text, text, "").header.Get("Retry-After"))
		}
		assert.Equal(t, payments, b.rows("payments"), status)
	}
}

func TestAfterAFailedStatementOnlyARefusalIsStored(t *testing.T) {
	b := newBank(t, 1)
	b.serve(func(w http.ResponseWriter, r *http.Request) {
		_, err := idempotency.Tx(r.Context()).Exec(r.Context(), `INSERT INTO payments SELECT * FROM payments`)
		assert.ErrorContains(t, err, "23505")
		if r.URL.Path == "/refuse" {
			w.WriteHeader(http.StatusConflict)
		}
		fmt.Fprint(w, "done")
	})
	b.expect("409", "POST /refuse", "K1", "")
	b.expect("409 replayed", "POST /refuse", "K1", "")
	b.expect("500 internal_error", "POST /ignore", "K2", "")
	assert.Zero(t, b.rows("payments"))
}

func TestReplayHasTheHandlersHeadersAndNoOthers(t *testing.T) {
	b := newBank(t, 1)
	own := http.Header{
		"Content-Type": {"text/csv"}, "Location": {"/payments/1"}, "Link": {"</a>; rel=x", "</b?c=d&e=%20+>"},
		"Content-Disposition": {"attachment; filename=caf\xe9"}, "X-Empty": {""},
	}
	b.serve(func(w http.ResponseWriter, _ *http.Request) {
		for name, values := range own {
			w.Header()[name] = values
		}
		w.Header().Add("Vary", "Accept")
		w.Header().Add("Set-Cookie", "session=secret")
		w.Header().Add("Server-Timing", "handler")
		w.Header().Set("Date", "yesterday")
		w.Header().Set("Connection", "X-Hop")
		w.Header().Set("X-Hop", "1")
		fmt.Fprint(w, w.Header().Get("X-Request-Id"))
		w.Header().Set("X-Too-Late", "1")
	}, before(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Request-Id", rand.Text())
		w.Header().Set("Vary", "Origin")
		w.Header().Set("Set-Cookie", "outer=1")
		w.Header().Set("Server-Timing", w.Header().Get("X-Request-Id"))
	}))

	first, replay := b.expect("200", "POST /pay", "K", ""), b.expect("200 replayed", "POST /pay", "K", "")
	for _, r := range []reply{first, replay} {
		assert.Subset(t, r.header, own)
		assert.Equal(t, []string{"Origin", "Accept"}, r.header["Vary"])
		assert.Equal(t, first.header.Get("X-Request-Id"), r.body)
		assert.Equal(t, []string{r.header.Get("X-Request-Id"), "handler"}, r.header["Server-Timing"])
		assert.NotContains(t, r.header, "X-Too-Late")
	}
	for _, name := range []string{"X-Request-Id", "Set-Cookie", "Date", "X-Hop"} {
		assert.NotEqual(t, first.header[name], replay.header[name], name)
	}
	assert.Zero(t, b.rows("idempotency_keys WHERE header LIKE '%secret%'"))
}

func TestFingerprintCoversMethodPathQueryAndBody(t *testing.T) {
	b := newBank(t, 1)
	b.serve(echo)
	b.expect("200", "POST /pay?to=a", "json", `{"x": 1, "y": 2}`)
	b.expect("200 replayed", "POST /pay?to=a", "json", `{"y":2,"x":1}`)
	for _, line := range []string{"PATCH /pay?to=a", "POST /repay?to=a", "POST /pay?to=b", "POST /pay", "POST /pay%3Fto=a"} {
		b.expect("422 idempotency_key_reused", line, "json", `{"x": 1, "y": 2}`)
	}
	b.expect("200", "PATCH /pay", "bytes", "a\x00\xff")
	b.expect("200 replayed", "PATCH /pay", "bytes", "a\x00\xff")
	b.expect("422 idempotency_key_reused", "PATCH /pay", "bytes", "a\x00\xff ")
	b.expect("200", "PATCH /pay", "bytes", "a\x00\xff", "User", "another-user")
	assert.Equal(t, 3, b.rows("payments"))
}

// If this fails, keys that the middleware has stored no longer replay.
func TestMiddlewaresFingerprintIsPinned(t *testing.T) {
	b := newBank(t, 1)
	b.serve(echo)
	b.expect("200", "POST /pay?to=a", "form", "n=1")
	b.expect("200", "POST /pay", "json", `{"n": 1}`)
	assert.Equal(t, 2, b.rows(`idempotency_keys WHERE fingerprint IN (sha256('9:POST?to=a4:/payn=1'), sha256('4:POST4:/pay{"n":1}'))`))
}

func TestOuterMiddlewareCannotHideADifference(t *testing.T) {
	b := newBank(t, 1)
	b.serve(echo, b.keys.Middleware(user), before(func(_ http.ResponseWriter, r *http.Request) {
		r.FormValue("csrf")
		r.URL.Path = r.URL.Path[len("/v1"):]
	}))
	form := []string{"Content-Type", "application/x-www-form-urlencoded"}
	b.expect("200", "POST /v1/pay", "K", "amount=1", form...)
	b.expect("200 replayed", "POST /v1/pay", "K", "amount=1", form...)
	b.expect("422 idempotency_key_reused", "POST /v1/pay", "K", "amount=2", form...)
	b.expect("422 idempotency_key_reused", "POST /v2/pay", "K", "amount=1", form...)

	upload := "--b\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\ntext\r\n--b--\r\n"
	b.expect("500 internal_error", "POST /v1/pay", "K2", upload, "Content-Type", "multipart/form-data; boundary=b")
}

func TestMiddlewareRefusesWhatItCannotProtect(t *testing.T) {
	b := newBank(t, 1)
	b.serve(func(w http.ResponseWriter, r *http.Request) {
		switch echo(w, r); r.URL.Path {
		case "/more":
			fmt.Fprint(w, "!")
		case "/panic":
			panic(http.ErrAbortHandler)
		}
	})
	full := strings.Repeat("x", idempotency.MaxBody)

	b.expect("401 unauthenticated", "POST /pay", "K", "", "User", "")
	b.expect("400 idempotency_key_missing", "POST /pay", "", "")
	assert.Equal(t, "application/problem+json", b.expect("400 idempotency_key_invalid", "POST /pay", "{{key}}", "").header.Get("Content-Type"))
	b.expect("413 body_too_large", "POST /pay", "K", full+"!")
	assert.Contains(t, b.expect("500 internal_error", "POST /more", "K", full).body, "1 MiB")
	b.expect("no response", "POST /panic", "K", "")
	for _, method := range []string{"GET", "PUT", "DELETE"} {
		b.expect("200", method+" /pay", "", "", "User", "")
	}
	require.Zero(t, b.rows("payments")+b.rows("idempotency_keys"))

	b.expect("200", "POST /pay", "K", full)
	assert.Len(t, b.expect("200 replayed", "POST /pay", "K", full).body, len(full))
}

func TestNothingIsSentIfTheCommitFails(t *testing.T) {
	b := newBank(t, 1)
	b.exec(`
		CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'disk full' USING ERRCODE = '53100'; END $$;
		CREATE CONSTRAINT TRIGGER fail AFTER INSERT ON payments INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION fail()`)
	b.serve(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "paid=yes")
		fmt.Fprint(w, "paid")
		w.(http.Flusher).Flush()
	})
	failed := b.expect("503 unavailable", "POST /pay", "K", "")
	assert.NotContains(t, fmt.Sprint(failed), "paid")
	assert.Equal(t, "1", failed.header.Get("Retry-After"))
}
