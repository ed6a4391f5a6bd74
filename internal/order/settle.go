package order

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/voucher"
)

// Settle ends a pending order with the decision that an operator got from the supplier.
// It returns the order as operators see it. For the meaning of name, see [Find].
func Settle(ctx context.Context, tx pgx.Tx, member, name string, decision voucher.Decision) (Order, error) {
	order, err := Find(ctx, tx, member, name)
	if err != nil {
		return Order{}, err
	}
	err = voucher.Settle(ctx, tx, voucher.Job{Member: member, OrderID: order.ID}, decision)
	refused := errors.Is(err, voucher.ErrNotSettled)
	if err != nil && !refused {
		return Order{}, err
	}

	order, err = operatorView.find(ctx, tx, member, order.ID)
	if err == nil && refused {
		return Order{}, whyNotSettled(order)
	}
	return order, err
}

func whyNotSettled(order Order) error {
	if order.Status != pending {
		return problem.InvalidOrderState.New("Order %s is %s, and only a pending order can be settled.", order.ID, order.Status).
			With("order_status", order.Status)
	}
	until := order.Supplier.lastRequestEnds.UTC().Add(time.Second) // The format drops the fraction of a second.
	return problem.StillAsking.New("A request for this voucher may be on its way to the supplier until %s.", until.Format(time.RFC3339))
}
