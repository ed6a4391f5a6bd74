package stacks

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"example.com/pointshop/pkg/idempotency"
)

// Chi is the service in chi with database/sql, which need no adapter. database is
// [idempotency.SQLDB].
func (s Shop) Chi(keys *idempotency.Store, database func(context.Context) *sql.DB) http.Handler {
	router := chi.NewRouter()
	router.Use(middleware.Recoverer, middleware.Timeout(s.Timeout), keys.Middleware(Member))

	router.Post("/orders", func(w http.ResponseWriter, r *http.Request) {
		ctx, member := r.Context(), Member(r)
		db := database(ctx)

		var order Order
		if err := json.NewDecoder(r.Body).Decode(&order); err != nil || order.Points <= 0 {
			http.Error(w, "points must be positive", http.StatusBadRequest)
			return
		}
		err := db.QueryRow(insertOrder, member, order.Points).Scan(&order.ID, &order.CreatedAt)
		if err == nil {
			err = s.FraudCheck(ctx)
		}
		if ctx.Err() != nil {
			return // chi's Timeout middleware then writes the response.
		}
		var result sql.Result
		if err == nil {
			result, err = db.Exec(debit, member, order.Points)
		}
		if err != nil {
			http.Error(w, "cannot place the order", http.StatusInternalServerError)
			return
		}
		if debited, _ := result.RowsAffected(); debited == 0 {
			http.Error(w, "not enough points", http.StatusUnprocessableEntity)
			return
		}

		_ = sqlBonus(db, member) // If the bonus fails, the order is still valid.
		created(w, order)
	})
	return router
}

func sqlBonus(db *sql.DB, member string) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after Commit
	for _, statement := range []string{addBonus, noteBonus} {
		if _, err := tx.Exec(statement, member); err != nil {
			return err
		}
	}
	return tx.Commit()
}

func created(w http.ResponseWriter, order Order) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Location", fmt.Sprint("/orders/", order.ID))
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(order)
}
