package order

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/point"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/product"
)

// Request is what a member asks to buy.
type Request struct {
	Member            string
	ProductID         string
	Quantity          int64
	AddressID         *string // a voucher needs none
	CheckoutID        *string // the cart being paid; nil for a one-click order
	ExpectedUnitPrice *int64  // the price that the member saw, if the client says
}

// Place writes the order, debits the points and takes the stock. On any error,
// a refusal included, the caller must roll back what it wrote.
func Place(ctx context.Context, tx pgx.Tx, req Request) (Order, error) {
	// From here on, nothing else changes this member's points or orders.
	account, err := point.Lock(ctx, tx, req.Member)
	if err != nil {
		return Order{}, err
	}

	// The order comes before the debit, so that a duplicate is told that it is
	// one, and not that the points which the first order used are missing.
	order, err := insert(ctx, tx, req)
	if err != nil {
		return Order{}, err
	}
	if req.ExpectedUnitPrice != nil && *req.ExpectedUnitPrice != order.UnitPrice {
		return Order{}, problem.PriceChanged.New("The price is now %d points.", order.UnitPrice).With("unit_price", order.UnitPrice)
	}

	if err := account.Debit(ctx, order.ID, order.Total); err != nil {
		return Order{}, err
	}

	// Stock comes last: every buyer of the product waits for its row until we commit.
	sale := product.Sale{ProductID: order.ProductID, Quantity: order.Quantity, Price: order.UnitPrice, OncePerMember: order.oncePerMember}
	if err := product.Take(ctx, tx, sale); err != nil {
		return Order{}, err
	}
	return order, nil
}

// insert writes the order with copies of its product and address, or refuses if
// the order may not exist.
//
// ON CONFLICT is where the business keys act. It names no index because there
// are two, one_order_per_checkout and one_order_per_member, and a duplicate can
// trip either. A new unique index on orders needs its own case in whyNotInserted.
func insert(ctx context.Context, tx pgx.Tx, req Request) (Order, error) {
	order, err := scan(tx.QueryRow(ctx, `
		INSERT INTO orders (member_id, checkout_id, quantity, product_id, product_name, unit_price, once_per_member, ship_to)
		SELECT a.member_id, $4, $5::integer, p.id, p.name, p.price, p.once_per_member, a.label
		FROM products p, addresses a
		WHERE a.member_id = $1 AND a.id = $2
		  AND p.id = $3 AND p.active AND p.voucher_sku IS NULL AND ($5 = 1 OR NOT p.once_per_member)
		ON CONFLICT DO NOTHING
		RETURNING `+columns,
		req.Member, req.AddressID, req.ProductID, req.CheckoutID, req.Quantity))
	if errors.Is(err, pgx.ErrNoRows) {
		order, err = insertVoucher(ctx, tx, req)
	}
	if errors.Is(err, pgx.ErrNoRows) {
		return Order{}, whyNotInserted(ctx, tx, req)
	}
	if err != nil {
		return Order{}, fmt.Errorf("insert the order: %w", err)
	}
	return order, nil
}
