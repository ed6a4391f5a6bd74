package product

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/problem"
)

// create adds the product, and reports false if its id is taken.
func create(ctx context.Context, tx pgx.Tx, p Product) (Product, bool, error) {
	created, err := scan(tx.QueryRow(ctx, `
		INSERT INTO products (id, name, price, supply, once_per_member, active, voucher_sku) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT DO NOTHING
		RETURNING `+columns,
		p.ID, p.Name, p.Price, p.Supply, p.OncePerMember, p.Active, p.VoucherSKU))
	if errors.Is(err, pgx.ErrNoRows) {
		return Product{}, false, nil
	}
	return created, err == nil, err
}

// replace gives an existing product new terms, if check accepts the product as it is.
// The lock keeps another PUT from coming between that check and the update.
func replace(ctx context.Context, tx pgx.Tx, p Product, check func(old Product) error) (Product, error) {
	old, err := lock(ctx, tx, p.ID)
	if err != nil {
		return Product{}, err
	}
	if err := check(old); err != nil {
		return Product{}, err
	}
	switch {
	case p.VoucherSKU != nil && (old.VoucherSKU == nil || *old.VoucherSKU != *p.VoucherSKU):
		return Product{}, problem.VoucherSKUFixed.New("A product's voucher_sku is set when it is made, and never changes.")
	case p.Supply < old.Supply-old.Stock:
		return Product{}, problem.SupplyBelowSold.New("More than %d units have been sold.", p.Supply)
	}
	return scan(tx.QueryRow(ctx, `
		UPDATE products SET name = $2, price = $3, supply = $4, once_per_member = $5, active = $6,
			revision = revision + ((name, price, supply, once_per_member, active) <> ($2, $3, $4, $5, $6))::int
		WHERE id = $1
		RETURNING `+columns,
		p.ID, p.Name, p.Price, p.Supply, p.OncePerMember, p.Active))
}
