// Command supplier runs the demo's voucher supplier as a separate process, for the chaos run.
// It fails in one way after another, until it gets SIGUSR1.
package main

import (
	"bytes"
	"context"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/demo/supplier"
	"example.com/pointshop/internal/idempotency"
)

// hang is longer than the shop's SUPPLIER_PATIENCE, so that the shop's void can arrive first.
const hang = 10 * time.Second

func main() {
	ctx := context.Background()
	calm, stop := signal.NotifyContext(ctx, syscall.SIGUSR1)
	defer stop()

	pool, err := database.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	service, err := supplier.Open(ctx, pool, os.Getenv("SUPPLIER_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		for ; calm.Err() == nil; time.Sleep(time.Second) {
			service.SetMishap(supplier.Mishaps[rand.IntN(len(supplier.Mishaps))])
		}
		service.SetMishap(supplier.None)
	}()
	log.Fatal(http.ListenAndServe(":8080", unlucky(careless(service), os.Getenv("FALSE_VOIDS") == "true")))
}

// careless adds two weaknesses of real suppliers. One reference in four has no void. For one
// reference in four, a repeated request is refused. It chooses by other digits of the
// reference than unlucky does.
func careless(service http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reference, isVoid := strings.CutPrefix(r.Header.Get(idempotency.KeyHeader), "void-")
		chosen := func(digit int) bool { return len(reference) > digit && reference[digit] < '4' }
		if isVoid && chosen(1) {
			http.NotFound(w, r)
			return
		}
		answer := httptest.NewRecorder()
		service.ServeHTTP(answer, r)
		if !isVoid && chosen(2) && answer.Header().Get(idempotency.ReplayedHeader) != "" {
			answer.Code, answer.Body = http.StatusUnprocessableEntity, bytes.NewBufferString(`{"reason": "duplicate reference"}`)
		}
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}
}

// unlucky fails every request for the voucher, for one reference in eight. The shop must then
// ask for a void. A reference is random, so its first digit serves as the random choice.
func unlucky(service http.Handler, falseVoids bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch key := r.Header.Get(idempotency.KeyHeader); {
		case strings.HasPrefix(key, "0"): // The request arrives long after the shop has given up.
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			time.Sleep(hang)
			service.ServeHTTP(w, r.WithContext(context.WithoutCancel(r.Context())))

		case strings.HasPrefix(key, "1"): // The request arrives, and then the connection breaks.
			service.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)

		case strings.HasPrefix(key, "void-") && falseVoids:
			_, _ = io.WriteString(w, `{"state": "void"}`)

		default:
			service.ServeHTTP(w, r)
		}
	}
}
