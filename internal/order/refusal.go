package order

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/address"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/product"
)

// whyNotInserted returns the first refusal that applies. The account is locked,
// so an order that was in the way is still there to be named.
func whyNotInserted(ctx context.Context, tx pgx.Tx, req Request) error {
	item, err := product.Find(ctx, tx, req.ProductID)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return fmt.Errorf("read the product: %w", err)
	}
	// Only the product can show these two mistakes. They leave the key unused.
	isVoucher := item.VoucherSKU != nil
	if isVoucher && req.Quantity != 1 {
		return problem.Invalid("quantity", "must be 1 for a voucher")
	}
	if !isVoucher && req.AddressID == nil {
		return problem.Invalid("address_id", "is required, unless the product is a voucher")
	}

	if req.CheckoutID != nil {
		paid, err := Find(ctx, tx, req.Member, "checkout:"+*req.CheckoutID)
		if err == nil {
			return conflict(problem.DuplicateOrder, "This checkout was paid by order %s.", paid)
		}
		if !errors.Is(err, errNotFound) {
			return err
		}
	}

	if !item.Active {
		return problem.UnknownProduct.New("No product %s is on sale.", req.ProductID)
	}

	if !isVoucher {
		hasAddress, err := address.Exists(ctx, tx, req.Member, *req.AddressID)
		if err != nil {
			return fmt.Errorf("read the address: %w", err)
		}
		if !hasAddress {
			return problem.UnknownAddress.New("The member has no address %s.", *req.AddressID)
		}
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
func conflict(code problem.Code, detail string, existing Order) error {
	return code.New(detail, existing.ID).
		With("order_id", existing.ID).With("order_status", existing.Status)
}
