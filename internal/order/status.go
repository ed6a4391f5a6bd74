package order

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/ident"
	"example.com/pointshop/internal/point"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/product"
)

// Cancel cancels a placed order, refunds what was paid and puts the stock back.
// name is as for [Find].
func Cancel(ctx context.Context, tx pgx.Tx, member, name string) (Order, error) {
	order, err := move(ctx, tx, member, name, cancelled)
	if err != nil {
		return Order{}, err
	}
	err = database.Run(ctx, tx,
		point.Refund(member, order.ID, order.Total),
		product.Restock(order.ProductID, order.Quantity))
	if err != nil {
		return Order{}, fmt.Errorf("refund the order: %w", err)
	}
	return order, nil
}

// Ship marks a placed order as shipped, after which it cannot be cancelled.
func Ship(ctx context.Context, tx pgx.Tx, member, name string) (Order, error) {
	if !ident.ValidMember(member) {
		return Order{}, errNotFound
	}
	return move(ctx, tx, member, name, shipped)
}

// move takes an order from placed to another status. The WHERE clause is the
// guard: of any number of cancels and ships, one finds the order still placed.
func move(ctx context.Context, tx pgx.Tx, member, name, status string) (Order, error) {
	// Every change to a member's orders starts with this lock, even if no points move.
	if err := database.Run(ctx, tx, point.Lock(member, new(int64))); err != nil {
		return Order{}, fmt.Errorf("lock the account: %w", err)
	}
	order, err := Find(ctx, tx, member, name)
	if err != nil {
		return Order{}, err
	}
	tag, err := tx.Exec(ctx, `UPDATE orders SET status = $3 WHERE member_id = $1 AND id = $2 AND status = 'placed'`,
		member, order.ID, status)
	if err != nil {
		return Order{}, fmt.Errorf("mark the order %s: %w", status, err)
	}
	if tag.RowsAffected() == 0 {
		return Order{}, problem.InvalidOrderState.New("Order %s is already %s.", order.ID, order.Status).
			With("order_status", order.Status)
	}
	order.Status = status
	return order, nil
}
