// Command helpdesk opens each ticket once, however often a client resends it.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/pkg/idempotency"
)

func main() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err == nil {
		_, err = pool.Exec(ctx, `CREATE TABLE IF NOT EXISTS tickets (id serial PRIMARY KEY, author text, subject text)`)
	}
	if err != nil {
		log.Fatal(err)
	}
	keys := idempotency.NewStore(pool, idempotency.Config{})
	go keys.Reap(ctx, slog.Default()) // This clears expired responses.

	mux := http.NewServeMux()
	mux.HandleFunc("POST /tickets", openTicket)
	handler := keys.Middleware(user)(mux) // This line protects every POST.

	server := &http.Server{
		Addr:         cmp.Or(os.Getenv("ADDR"), "127.0.0.1:8090"),
		Handler:      handler,
		ReadTimeout:  10 * time.Second,
		WriteTimeout: 30 * time.Second, // The body, the handler and COMMIT may take 10 s each.
		IdleTimeout:  2 * time.Minute,
	}
	log.Fatal(server.ListenAndServe())
}

// user stands in for your authentication. It believes any name.
func user(r *http.Request) string {
	name, _, _ := r.BasicAuth()
	return name
}

// openTicket is an ordinary handler, which writes through the request's transaction.
func openTicket(w http.ResponseWriter, r *http.Request) {
	subject := r.FormValue("subject")
	if subject == "" {
		http.Error(w, "subject is required", http.StatusBadRequest)
		return
	}
	var id int
	err := idempotency.Tx(r.Context()).QueryRow(r.Context(),
		`INSERT INTO tickets (author, subject) VALUES ($1, $2) RETURNING id`, user(r), subject).Scan(&id)
	if err != nil {
		slog.Error("cannot save the ticket", "error", err)
		http.Error(w, "cannot save the ticket", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Location", fmt.Sprint("/tickets/", id))
	w.WriteHeader(http.StatusCreated)
	fmt.Fprintln(w, "opened ticket", id)
}
