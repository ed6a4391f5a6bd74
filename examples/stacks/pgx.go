package stacks

import (
	"encoding/json"
	"net/http"

	"github.com/go-chi/chi/v5/middleware"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/pointshop/pkg/idempotency"
)

// PGX is the service in net/http with pgx, wired as examples/helpdesk is.
func (s Shop) PGX(keys *idempotency.Store) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders", func(w http.ResponseWriter, r *http.Request) {
		ctx, member := r.Context(), Member(r)
		db := idempotency.Tx(ctx)

		var order Order
		if err := json.NewDecoder(r.Body).Decode(&order); err != nil || order.Points <= 0 {
			http.Error(w, "points must be positive", http.StatusBadRequest)
			return
		}
		err := db.QueryRow(ctx, insertOrder, member, order.Points).Scan(&order.ID, &order.CreatedAt)
		if err == nil {
			err = s.FraudCheck(ctx)
		}
		var result pgconn.CommandTag
		if err == nil {
			result, err = db.Exec(ctx, debit, member, order.Points)
		}
		if err != nil {
			http.Error(w, "cannot place the order", http.StatusInternalServerError)
			return
		}
		if result.RowsAffected() == 0 {
			http.Error(w, "not enough points", http.StatusUnprocessableEntity)
			return
		}

		_ = pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error { // the order stands without its bonus
			if _, err := tx.Exec(ctx, addBonus, member); err != nil {
				return err
			}
			_, err := tx.Exec(ctx, noteBonus, member)
			return err
		})
		created(w, order)
	})
	return middleware.Recoverer(http.TimeoutHandler(keys.Middleware(Member)(mux), s.Timeout, ""))
}
