// Package product keeps the catalogue and its stock.
package product

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/ident"
)

// Product is something that points can buy.
type Product struct {
	ID            string `json:"id"`
	Name          string `json:"name"`
	Price         int64  `json:"price"`
	Supply        int64  `json:"supply"` // This is the total that was ever offered.
	Stock         int64  `json:"stock"`  // This is what is left of the supply.
	OncePerMember bool   `json:"once_per_member"`
	Active        bool   `json:"active"`

	// VoucherSKU is the supplier's name for a voucher, and nil for a parcel.
	VoucherSKU *string `json:"voucher_sku,omitzero"`

	revision int64 // This counts the PUTs that changed something.
}

// ETag names this version of the product's terms, which are the fields that a PUT sets.
// A sale does not change it. If the terms are changed and then changed back, the ETag
// is still a new one, so an old If-Match can never match again.
func (p Product) ETag() string {
	terms := sha256.Sum256(fmt.Appendf(nil, "%d %q %d %d %t %t", p.revision, p.Name, p.Price, p.Supply, p.OncePerMember, p.Active))
	return fmt.Sprintf(`"%x"`, terms[:12])
}

// Find returns a product, on sale or not, or [pgx.ErrNoRows].
func Find(ctx context.Context, pool *pgxpool.Pool, id string) (Product, error) {
	if !ident.Valid(id) {
		return Product{}, pgx.ErrNoRows
	}
	return scan(pool.QueryRow(ctx, `SELECT `+columns+` FROM products WHERE id = $1`, id))
}

const columns = `id, name, price, supply, supply - sold, once_per_member, active, voucher_sku, revision`

func scan(row pgx.Row) (p Product, err error) {
	err = row.Scan(&p.ID, &p.Name, &p.Price, &p.Supply, &p.Stock, &p.OncePerMember, &p.Active, &p.VoucherSKU, &p.revision)
	return p, err
}
