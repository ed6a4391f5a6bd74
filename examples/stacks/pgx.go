package stacks

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/go-chi/chi/v5/middleware"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/pkg/idempotency"
)

// PGX is the service in net/http with pgx, in the shape that many services have. Its
// repositories are made once, at start-up, and it has a transaction helper of its own.
//
// Three places know about idempotency keys: the route below, [orderHandler.ServeHTTP] for
// the notification, and [database.handle] in pgx_store.go.
func (s Shop) PGX(keys *idempotency.Store, pool *pgxpool.Pool, notify func(Order)) http.Handler {
	db := database{pool}
	accounts := accountRepository{db}
	service := orderService{db: db, orders: orderRepository{db}, accounts: accounts, fraudCheck: s.FraudCheck}

	mux := http.NewServeMux()
	mux.Handle("POST /orders", keys.Middleware(Member)(orderHandler{service: service, notify: notify}))
	mux.HandleFunc("GET /balance", func(w http.ResponseWriter, r *http.Request) {
		balance, err := accounts.balance(r.Context(), Member(r))
		if err != nil {
			http.Error(w, "cannot read the balance", http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(balance)
	})
	return middleware.Recoverer(http.TimeoutHandler(mux, s.Timeout, ""))
}

// An orderHandler serves POST /orders. pgx_test.go tests it with a mock and no database.
type orderHandler struct {
	service interface {
		place(ctx context.Context, member string, points int64) (Order, error)
	}
	notify func(Order)
}

func (h orderHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var input Order
	if err := json.NewDecoder(r.Body).Decode(&input); err != nil || input.Points <= 0 {
		http.Error(w, "points must be positive", http.StatusBadRequest)
		return
	}
	order, err := h.service.place(r.Context(), Member(r), input.Points)
	switch {
	case errors.Is(err, errTooFewPoints):
		http.Error(w, "not enough points", http.StatusUnprocessableEntity)
	case err != nil:
		http.Error(w, "cannot place the order", http.StatusInternalServerError)
	default:
		// The order commits only after this handler has returned, so the notification must wait.
		idempotency.AfterCommit(r.Context(), func() { h.notify(order) })
		created(w, order)
	}
}

// An orderService has the business rules. It knows nothing of idempotency keys.
type orderService struct {
	db         database
	orders     orderRepository
	accounts   accountRepository
	fraudCheck func(context.Context) error
}

func (s orderService) place(ctx context.Context, member string, points int64) (order Order, err error) {
	err = s.db.inTransaction(ctx, func(ctx context.Context) error {
		if order, err = s.orders.insert(ctx, member, points); err != nil {
			return err
		}
		if err := s.fraudCheck(ctx); err != nil {
			return err
		}
		return s.accounts.debit(ctx, member, points)
	})
	if err != nil {
		return Order{}, err
	}

	// Only a member's first order earns the bonus. If this fails, the order is still valid.
	_ = s.db.inTransaction(ctx, func(ctx context.Context) error { return s.accounts.addFirstBonus(ctx, member) })
	return order, nil
}
