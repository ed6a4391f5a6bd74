package order

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/point"
	"example.com/pointshop/internal/product"
)

// Request is what a member asks to buy. The product is either a parcel, which the shop
// ships, or a voucher, whose code comes from an outside supplier.
type Request struct {
	Member            string
	ProductID         string
	Quantity          int64
	AddressID         *string // A voucher needs no address.
	CheckoutID        *string // This names the cart that is being paid. A one-click order has none.
	ExpectedUnitPrice *int64  // This is the price that the member saw, if the client sends it.
}

// Place inserts the order, debits the points and takes the stock. If it returns any
// error, even a refusal, the caller must roll back what it wrote.
func Place(ctx context.Context, tx pgx.Tx, req Request) (Order, error) {
	// 1. Lock the account. Until we commit, nothing else can change this member's points.
	account, err := point.Lock(ctx, tx, req.Member)
	if err != nil {
		return Order{}, err
	}

	// 2. Read the product and the address, and refuse what cannot be sold.
	p, shipTo, err := readProductAndAddress(ctx, tx, req)
	if err != nil {
		return Order{}, err
	}
	if err := check(ctx, tx, req, p, shipTo, account); err != nil {
		return Order{}, err
	}

	// 3. Insert the order. This comes before the debit, so that a duplicate is refused
	// as a duplicate, and not because the first order has spent the points.
	order, err := insert(ctx, tx, req, p, shipTo)
	if err != nil {
		return Order{}, err
	}

	// 4. Debit the points.
	if err := account.Debit(ctx, order.ID, order.Total); err != nil {
		return Order{}, err
	}

	// 5. Take the stock. This comes last, because it locks the product's row, and every
	// other buyer of the product then waits until we commit.
	if err := product.Take(ctx, tx, p, req.Quantity); err != nil {
		return Order{}, err
	}
	return order, nil
}

// insert writes the order. The idempotency key has already stopped retries. Here is the
// second defence: two unique indexes stop a duplicate that has a new key.
//
//	one_order_per_checkout  (member_id, checkout_id)
//	one_order_per_member    (member_id, product_id), among uncancelled orders of a once-per-member product
//
// ON CONFLICT DO NOTHING turns a violation of either index into "no row". An error
// would abort the transaction, and we could not look up the earlier order.
func insert(ctx context.Context, tx pgx.Tx, req Request, p product.Product, shipTo string) (Order, error) {
	status := placed
	var reference *string
	if p.VoucherSKU != nil {
		// A voucher stays pending until a worker has got its code. The supplier knows it by
		// a random reference, because order ids can repeat after a restore from a backup.
		status = pending
		reference = new(uuid.NewString())
		shipTo = "null" // This is JSON's null, because a voucher is not shipped.
	}

	order, err := scan(tx.QueryRow(ctx, `/* insert the order */
		INSERT INTO orders (member_id, checkout_id, product_id, product_name, unit_price, quantity,
		                    once_per_member, ship_to, status, voucher_reference, supplier_tries)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 0)
		ON CONFLICT DO NOTHING
		RETURNING `+columns,
		req.Member, req.CheckoutID, p.ID, p.Name, p.Price, req.Quantity,
		p.OncePerMember, shipTo, status, reference))

	if errors.Is(err, pgx.ErrNoRows) {
		// An earlier order is in the way. cmp.Or returns the first error that is not nil.
		return Order{}, cmp.Or(alreadyPaid(ctx, tx, req), alreadyOwned(ctx, tx, req, p), errUnknownConflict)
	}
	if err != nil {
		return Order{}, fmt.Errorf("insert the order: %w", err)
	}
	return order, nil
}

var errUnknownConflict = errors.New("the order violates a unique index for which refusal.go has no refusal")

// readProductAndAddress reads both in one round trip, and takes no lock. A missing
// product has an empty ID. shipTo is the address as JSON, or empty if there is none.
func readProductAndAddress(ctx context.Context, tx pgx.Tx, req Request) (p product.Product, shipTo string, err error) {
	err = tx.QueryRow(ctx, `/* read the product and the address */
		SELECT id, name, price, supply - sold, once_per_member, active, voucher_sku,
		       coalesce((SELECT label::text FROM addresses WHERE member_id = $2 AND id = $3), '')
		FROM products WHERE id = $1`,
		req.ProductID, req.Member, req.AddressID,
	).Scan(&p.ID, &p.Name, &p.Price, &p.Stock, &p.OncePerMember, &p.Active, &p.VoucherSKU, &shipTo)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return p, "", fmt.Errorf("read the product and the address: %w", err)
	}
	return p, shipTo, nil
}
