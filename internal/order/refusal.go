package order

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/point"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/product"
)

// check returns the reason why the product cannot be sold as requested, or nil.
//
// The unique indexes stop duplicates. check looks for a duplicate only when it is about to
// refuse, so that it gives the most useful reason. A member who has bought the last unit in
// another tab should be told "already paid", and not "out of stock".
func check(ctx context.Context, tx pgx.Tx, req Request, p product.Product, shipTo string, account *point.Account) error {
	if err := checkFields(req, p); err != nil {
		return err
	}
	if refusal := checkExistence(req, p, shipTo); refusal != nil {
		return cmp.Or(alreadyPaid(ctx, tx, req), refusal)
	}
	if refusal := checkTerms(req, p, account); refusal != nil {
		return cmp.Or(alreadyPaid(ctx, tx, req), alreadyOwned(ctx, tx, req, p), refusal)
	}
	return nil
}

// alreadyPaid returns a refusal that names the order which paid the checkout, or nil
// if there is no such order. We hold the account's lock, so any earlier order has already
// committed. The refusal is a 409 with the code duplicate_order, and Once stores it. It is
// final, unlike the 409 that tells a twin to resend.
func alreadyPaid(ctx context.Context, tx pgx.Tx, req Request) error {
	if req.CheckoutID == nil {
		return nil
	}
	row := tx.QueryRow(ctx, `/* look for the checkout's order */
		SELECT id, status FROM orders WHERE member_id = $1 AND checkout_id = $2`,
		req.Member, req.CheckoutID)
	return refuseIfFound(row, problem.DuplicateOrder, "This checkout was paid by order %s.")
}

// alreadyOwned is like alreadyPaid, for a product that each member may have only once.
func alreadyOwned(ctx context.Context, tx pgx.Tx, req Request, p product.Product) error {
	if !p.OncePerMember {
		return nil
	}
	row := tx.QueryRow(ctx, `/* look for an order of this product */
		SELECT id, status FROM orders WHERE member_id = $1 AND product_id = $2 AND once_per_member AND status <> 'cancelled'`,
		req.Member, p.ID)
	return refuseIfFound(row, problem.PurchaseLimitReached, "The member already has this product, in order %s.")
}

func refuseIfFound(row pgx.Row, code problem.Code, detail string) error {
	var id, status string
	err := row.Scan(&id, &status)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("look for the earlier order: %w", err)
	}
	return code.New(detail, id).With("order_id", id).With("order_status", status)
}

// checkFields finds bad input that can be seen only after the product is read. Bad input is a
// 400 and not a refusal, so the client can correct it and keep its key.
func checkFields(req Request, p product.Product) error {
	if p.VoucherSKU != nil && req.Quantity != 1 {
		return problem.Invalid("quantity", "must be 1 for a voucher")
	}
	if p.ID == "" && req.AddressID == nil {
		return problem.Invalid("address_id",
			"is required, or else `product_id` is wrong: only a voucher needs no address, and there is no product "+req.ProductID)
	}
	if p.VoucherSKU == nil && req.AddressID == nil {
		return problem.Invalid("address_id", "is required, unless the product is a voucher")
	}
	return nil
}

func checkExistence(req Request, p product.Product, shipTo string) error {
	if !p.Active {
		return problem.UnknownProduct.New("No product %s is on sale.", req.ProductID)
	}
	if p.VoucherSKU == nil && shipTo == "" {
		return problem.UnknownAddress.New("The member has no address %s.", *req.AddressID)
	}
	return nil
}

func checkTerms(req Request, p product.Product, account *point.Account) error {
	if p.OncePerMember && req.Quantity > 1 {
		return problem.PurchaseLimitReached.New("This product is sold once per member.")
	}
	if req.ExpectedUnitPrice != nil && *req.ExpectedUnitPrice != p.Price {
		return problem.PriceChanged.New("The price is now %d points.", p.Price).With("unit_price", p.Price)
	}
	// product.Take has the real check of the stock. This one lets the late buyers in a sale
	// stop without waiting for the product's lock. Too few points is reported first.
	if p.Stock < req.Quantity {
		return cmp.Or(account.CheckBalance(p.Price*req.Quantity), product.OutOfStock(req.Quantity, p.Stock))
	}
	return nil
}
