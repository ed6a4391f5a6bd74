package point

import (
	"time"

	"github.com/jackc/pgx/v5"
)

// Entry is one change of a balance.
type Entry struct {
	ID           string    `json:"id"`
	Kind         string    `json:"kind"`
	Amount       int64     `json:"amount"` // This is negative for a debit or a reversal.
	BalanceAfter int64     `json:"balance_after"`
	Reference    *string   `json:"reference,omitzero"` // A grant and a reversal have this.
	OrderID      *string   `json:"order_id,omitzero"`  // A debit and a refund have this.
	Actor        *string   `json:"actor,omitzero"`     // Only operators see this.
	CreatedAt    time.Time `json:"created_at"`
}

const columns = `id, kind, amount, balance_after, reference, order_id, actor, created_at`

func scan(row pgx.Row) (e Entry, err error) {
	err = row.Scan(&e.ID, &e.Kind, &e.Amount, &e.BalanceAfter, &e.Reference, &e.OrderID, &e.Actor, &e.CreatedAt)
	e.CreatedAt = e.CreatedAt.UTC()
	return e, err
}
