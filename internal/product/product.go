// Package product keeps the catalogue and its stock.
package product

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/ident"
	"example.com/pointshop/internal/problem"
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

// A Sale is some units of a product, on the terms that an order was written on.
type Sale struct {
	ProductID     string
	Quantity      int64
	Price         int64
	OncePerMember bool
}

// ErrNotTaken means that [Take] changed nothing. [TakeOrRefuse] tells why.
var ErrNotTaken = errors.New("the stock was not taken")

// Take removes a sale's units from stock, if there are enough and the terms
// still hold. The order read those terms without a lock, so an operator may have
// changed them since, and new stock must not be sold on old terms.
func Take(sale Sale) database.Statement {
	return database.Statement{
		SQL: `
			UPDATE products SET sold = sold + $2
			WHERE id = $1 AND sold + $2 <= supply AND active AND price = $3 AND once_per_member = $4
			RETURNING id`,
		Args: []any{sale.ProductID, sale.Quantity, sale.Price, sale.OncePerMember},
		Scan: func(row pgx.Row) error {
			if err := row.Scan(nil); !errors.Is(err, pgx.ErrNoRows) {
				return err
			}
			return ErrNotTaken
		},
	}
}

// TakeOrRefuse is the slow form of [Take]. It locks the product before it looks,
// so the reason that it gives cannot change in the meantime.
func TakeOrRefuse(ctx context.Context, tx pgx.Tx, sale Sale) error {
	now, err := scan(tx.QueryRow(ctx, `SELECT `+columns+` FROM products WHERE id = $1 FOR NO KEY UPDATE`, sale.ProductID))
	switch {
	case err != nil:
		return fmt.Errorf("read the stock: %w", err)
	case !now.Active || now.Price != sale.Price || now.OncePerMember != sale.OncePerMember:
		return problem.Unavailable.New("The product changed while the order was being placed, so nothing was ordered.")
	case now.Stock < sale.Quantity:
		return problem.OutOfStock.New("The order is for %d and the stock is %d.", sale.Quantity, now.Stock)
	default:
		return database.Run(ctx, tx, Take(sale)) // stock came back just now
	}
}

// Restock puts the units of a cancelled order back.
func Restock(id string, quantity int64) database.Statement {
	return database.Statement{
		SQL:  `UPDATE products SET sold = sold - $2 WHERE id = $1 RETURNING id`,
		Args: []any{id, quantity},
		Scan: func(row pgx.Row) error { return row.Scan(nil) },
	}
}

// Find returns a product, on sale or not, or [pgx.ErrNoRows].
func Find(ctx context.Context, db database.Reader, id string) (Product, error) {
	if !ident.Valid(id) {
		return Product{}, pgx.ErrNoRows
	}
	return scan(db.QueryRow(ctx, `SELECT `+columns+` FROM products WHERE id = $1`, id))
}

const columns = `id, name, price, supply, supply - sold, once_per_member, active`

func scan(row pgx.Row) (p Product, err error) {
	err = row.Scan(&p.ID, &p.Name, &p.Price, &p.Supply, &p.Stock, &p.OncePerMember, &p.Active)
	return p, err
}
