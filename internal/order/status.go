package order

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/point"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/product"
)

// Cancel cancels a placed order, refunds what was paid and puts the stock back.
// [Find] explains name. operator is the id of the operator who cancels, or "" if the member does.
func Cancel(ctx context.Context, tx pgx.Tx, member, name, operator string) (Order, error) {
	account, err := point.Lock(ctx, tx, member)
	if err != nil {
		return Order{}, err
	}
	reason := "member"
	if operator != "" {
		reason, account.Actor = "operator", operator
	}
	order, err := move(ctx, tx, member, name, cancelled, &reason)
	if err != nil {
		return Order{}, err
	}
	if err := account.Refund(ctx, order.ID, order.Total); err != nil {
		return Order{}, err
	}
	return order, product.Restock(ctx, tx, order.ProductID, order.Quantity)
}

// Ship marks a placed order as shipped, after which it cannot be cancelled.
func Ship(ctx context.Context, tx pgx.Tx, member, name string) (Order, error) {
	// Every change to a member's orders starts with this lock, even if no points move.
	if _, err := point.Lock(ctx, tx, member); err != nil {
		return Order{}, err
	}
	return move(ctx, tx, member, name, shipped, nil)
}

// move takes an order from placed to another status. If several requests cancel or ship
// the same order, only the first one matches the WHERE clause.
func move(ctx context.Context, tx pgx.Tx, member, name, status string, reason *string) (Order, error) {
	order, err := Find(ctx, tx, member, name)
	if err != nil {
		return Order{}, err
	}
	tag, err := tx.Exec(ctx, `/* update the order */
		UPDATE orders SET status = $3, cancel_reason = $4 WHERE member_id = $1 AND id = $2 AND status = 'placed'`,
		member, order.ID, status, reason)
	if err != nil {
		return Order{}, fmt.Errorf("mark the order %s: %w", status, err)
	}
	if tag.RowsAffected() == 0 {
		return Order{}, problem.InvalidOrderState.New("Order %s is %s, and only a placed order can be shipped or cancelled.", order.ID, order.Status).
			With("order_status", order.Status)
	}
	order.Status, order.CancelReason = status, reason
	return order, nil
}
