package point

import (
	"time"

	"github.com/jackc/pgx/v5"
)

// Entry is one change of a balance.
type Entry struct {
	ID           string    `json:"id"`
	Kind         string    `json:"kind"`
	Amount       int64     `json:"amount"` // negative for a debit
	BalanceAfter int64     `json:"balance_after"`
	Reference    *string   `json:"reference,omitzero"` // of a grant
	OrderID      *string   `json:"order_id,omitzero"`  // of a debit or a refund
	CreatedAt    time.Time `json:"created_at"`
}

const columns = `id, kind, amount, balance_after, reference, order_id, created_at`

func scan(row pgx.Row) (e Entry, err error) {
	err = row.Scan(&e.ID, &e.Kind, &e.Amount, &e.BalanceAfter, &e.Reference, &e.OrderID, &e.CreatedAt)
	e.CreatedAt = e.CreatedAt.UTC()
	return e, err
}
