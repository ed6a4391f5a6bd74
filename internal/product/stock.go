package product

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/problem"
)

// Take removes units from the stock, or refuses if there are too few. The product's row
// stays locked until the transaction ends.
//
// seen is the product as the order read it, without a lock. An operator may have changed
// it since then, so Take checks again that the order has the current terms.
func Take(ctx context.Context, tx pgx.Tx, seen Product, quantity int64) error {
	tag, err := tx.Exec(ctx, `/* take the stock */
		UPDATE products SET sold = sold + $2
		WHERE id = $1 AND sold + $2 <= supply AND active AND price = $3 AND once_per_member = $4`,
		seen.ID, quantity, seen.Price, seen.OncePerMember)
	if err != nil {
		return fmt.Errorf("take the stock: %w", err)
	}
	if tag.RowsAffected() == 1 {
		return nil
	}

	// No row matched. Lock the product, so that it stops changing, and find out why.
	now, err := lock(ctx, tx, seen.ID)
	switch {
	case err != nil:
		return err
	case !now.Active || now.Price != seen.Price || now.OncePerMember != seen.OncePerMember:
		// This is a 503 and not a refusal. The client's resend sees the new terms.
		return problem.Unavailable.New("The product changed while the order was being placed, so nothing was ordered.")
	case now.Stock < quantity:
		return OutOfStock(quantity, now.Stock)
	default:
		return Take(ctx, tx, seen, quantity) // Stock has just come back. We hold the lock, so this succeeds.
	}
}

// lock reads a product, and keeps others from changing it until the transaction ends.
func lock(ctx context.Context, tx pgx.Tx, id string) (Product, error) {
	p, err := scan(tx.QueryRow(ctx, `/* lock the product */ SELECT `+columns+` FROM products WHERE id = $1 FOR NO KEY UPDATE`, id))
	if err != nil {
		return Product{}, fmt.Errorf("lock the product: %w", err)
	}
	return p, nil
}

// OutOfStock is the refusal of an order for more than the stock.
func OutOfStock(quantity, stock int64) error {
	return problem.OutOfStock.New("The order is for %d and the stock is %d.", quantity, stock)
}

// Restock puts the units of a cancelled order back.
func Restock(ctx context.Context, tx pgx.Tx, id string, quantity int64) error {
	_, err := tx.Exec(ctx, `/* put the stock back */
		UPDATE products SET sold = sold - $2 WHERE id = $1`, id, quantity)
	if err != nil {
		return fmt.Errorf("put the stock back: %w", err)
	}
	return nil
}
