package order

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/address"
	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/point"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/product"
)

// Request is what a member asks to buy.
type Request struct {
	Member            string
	ProductID         string
	Quantity          int64
	AddressID         string
	CheckoutID        *string // the cart being paid; nil for a one-click order
	ExpectedUnitPrice *int64  // the price that the member saw, if the client says
}

// Place writes the order, debits the points and takes the stock. On any error,
// a refusal included, the caller must roll back what it wrote.
func Place(ctx context.Context, tx pgx.Tx, req Request) (Order, error) {
	// With the account locked, nothing else changes this member's points or orders.
	// The order is written before the balance is checked, so that a duplicate is
	// told that it is one, and not that the points which the original used are missing.
	var balance int64
	var order Order
	err := database.Run(ctx, tx, point.Lock(req.Member, &balance), insert(req, &order))
	if errors.Is(err, pgx.ErrNoRows) {
		return Order{}, whyNotInserted(ctx, tx, req)
	}
	if err != nil {
		return Order{}, fmt.Errorf("write the order: %w", err)
	}

	if req.ExpectedUnitPrice != nil && *req.ExpectedUnitPrice != order.UnitPrice {
		return Order{}, problem.PriceChanged.New("The price is now %d points.", order.UnitPrice).
			With("unit_price", order.UnitPrice)
	}
	if balance < order.Total {
		return Order{}, problem.InsufficientPoints.New("The order costs %d points and the balance is %d.", order.Total, balance).
			With("balance", balance).With("required", order.Total)
	}

	// Stock comes last: every buyer of the product waits for its row until we commit.
	sale := product.Sale{ProductID: order.ProductID, Quantity: order.Quantity, Price: order.UnitPrice, OncePerMember: order.oncePerMember}
	err = database.Run(ctx, tx, point.Debit(req.Member, order.ID, order.Total), product.Take(sale))
	if errors.Is(err, product.ErrNotTaken) {
		err = product.TakeOrRefuse(ctx, tx, sale)
	}
	if err != nil {
		return Order{}, fmt.Errorf("pay for the order: %w", err)
	}
	return order, nil
}

// insert writes the order with copies of its product and address. It finds no
// row if the order may not exist.
//
// ON CONFLICT names no index because there are two, one_order_per_checkout and
// one_order_per_member, and a duplicate can trip either or both. So any new
// unique index on orders needs its own case in whyNotInserted.
func insert(req Request, order *Order) database.Statement {
	return database.Statement{
		SQL: `
			INSERT INTO orders (member_id, checkout_id, quantity, product_id, product_name, unit_price, once_per_member, ship_to)
			SELECT a.member_id, $4, $5::integer, p.id, p.name, p.price, p.once_per_member, a.label
			FROM products p, addresses a
			WHERE a.member_id = $1 AND a.id = $2
			  AND p.id = $3 AND p.active AND ($5 = 1 OR NOT p.once_per_member)
			ON CONFLICT DO NOTHING
			RETURNING ` + columns,
		Args: []any{req.Member, req.AddressID, req.ProductID, req.CheckoutID, req.Quantity},
		Scan: func(row pgx.Row) (err error) {
			*order, err = scan(row)
			return err
		},
	}
}

// whyNotInserted returns the first refusal that applies. The account is locked,
// so an order that was in the way is still there to be named.
func whyNotInserted(ctx context.Context, tx pgx.Tx, req Request) error {
	if req.CheckoutID != nil {
		paid, err := Find(ctx, tx, req.Member, "checkout:"+*req.CheckoutID)
		if err == nil {
			return conflict(problem.DuplicateOrder, "This checkout was paid by order %s.", paid)
		}
		if !errors.Is(err, errNotFound) {
			return err
		}
	}

	item, err := product.Find(ctx, tx, req.ProductID)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return fmt.Errorf("read the product: %w", err)
	}
	if !item.Active {
		return problem.UnknownProduct.New("No product %s is on sale.", req.ProductID)
	}

	hasAddress, err := address.Exists(ctx, tx, req.Member, req.AddressID)
	if err != nil {
		return fmt.Errorf("read the address: %w", err)
	}
	if !hasAddress {
		return problem.UnknownAddress.New("The member has no address %s.", req.AddressID)
	}

	if item.OncePerMember {
		held, err := scan(tx.QueryRow(ctx, `
			SELECT `+columns+` FROM orders
			WHERE member_id = $1 AND product_id = $2 AND once_per_member AND status <> 'cancelled'`,
			req.Member, req.ProductID))
		switch {
		case err == nil:
			return conflict(problem.PurchaseLimitReached, "The member already has this product, in order %s.", held)
		case !errors.Is(err, pgx.ErrNoRows):
			return fmt.Errorf("find the member's first order: %w", err)
		case req.Quantity > 1:
			return problem.PurchaseLimitReached.New("This product is sold once per member.")
		}
	}

	// The product or the address was saved between the insert and these reads.
	return problem.Unavailable.New("The product or address changed while the order was being placed, so nothing was ordered.")
}

// conflict is a refusal that names the order which is in the way.
func conflict(code problem.Code, format string, existing Order) error {
	return code.New(format, existing.ID).
		With("order_id", existing.ID).With("order_status", existing.Status)
}
