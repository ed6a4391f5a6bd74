// Package product keeps the catalogue and its stock.
package product

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/web"
)

// Product is something that points can buy.
type Product struct {
	ID            string `json:"id"`
	Name          string `json:"name"`
	Price         int64  `json:"price"`
	Supply        int64  `json:"supply"` // the total ever offered
	Stock         int64  `json:"stock"`  // what is left of it
	OncePerMember bool   `json:"once_per_member"`
	Active        bool   `json:"active"`
}

// Terms are what an order was written on.
type Terms struct {
	Price         int64
	OncePerMember bool
}

// Take removes quantity units from stock, or refuses if there are too few.
//
// The order read its terms without locking the product, so an operator may have
// changed them since. New stock must not be sold on old terms: Take then fails
// with an error that has the client resend.
func Take(ctx context.Context, tx pgx.Tx, id string, quantity int64, terms Terms) error {
	tag, err := tx.Exec(ctx, `
		UPDATE products SET sold = sold + $2
		WHERE id = $1 AND sold + $2 <= supply AND active AND price = $3 AND once_per_member = $4`,
		id, quantity, terms.Price, terms.OncePerMember)
	if err != nil {
		return fmt.Errorf("take stock: %w", err)
	}
	if tag.RowsAffected() == 1 {
		return nil
	}

	// Find out why, holding the row so that the reason cannot change under us.
	now, err := scan(tx.QueryRow(ctx, `SELECT `+columns+` FROM products WHERE id = $1 FOR NO KEY UPDATE`, id))
	switch {
	case err != nil:
		return fmt.Errorf("read the stock: %w", err)
	case !now.Active || terms != (Terms{Price: now.Price, OncePerMember: now.OncePerMember}):
		return web.Unavailable.Problem("The product changed while the order was being placed, so nothing was ordered.")
	case now.Stock < quantity:
		return web.OutOfStock.Problem(fmt.Sprintf("The order is for %d and the stock is %d.", quantity, now.Stock))
	default:
		return Take(ctx, tx, id, quantity, terms) // stock came back just now, and we hold it
	}
}

// Restock puts the units of a cancelled order back.
func Restock(ctx context.Context, tx pgx.Tx, id string, quantity int64) error {
	if _, err := tx.Exec(ctx, `UPDATE products SET sold = sold - $2 WHERE id = $1`, id, quantity); err != nil {
		return fmt.Errorf("restock: %w", err)
	}
	return nil
}

// Find returns a product, on sale or not, or [pgx.ErrNoRows].
func Find(ctx context.Context, db database.Reader, id string) (Product, error) {
	if !web.ValidID(id) {
		return Product{}, pgx.ErrNoRows
	}
	return scan(db.QueryRow(ctx, `SELECT `+columns+` FROM products WHERE id = $1`, id))
}

const columns = `id, name, price, supply, supply - sold, once_per_member, active`

func scan(row pgx.Row) (p Product, err error) {
	err = row.Scan(&p.ID, &p.Name, &p.Price, &p.Supply, &p.Stock, &p.OncePerMember, &p.Active)
	return p, err
}
