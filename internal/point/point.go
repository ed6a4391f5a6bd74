// Package point keeps each member's balance, and the append-only entries that
// explain it. A balance changes only together with an entry.
package point

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/problem"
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

// Lock waits for the member's other requests, keeps later ones waiting until the
// transaction ends, and reads the balance. Every path takes its locks in one
// order, so that none can deadlock: key, account, order, product.
//
// The update changes nothing. It locks the row, which the insert creates for a
// member who has none.
func Lock(member string, balance *int64) database.Statement {
	return database.Statement{
		SQL: `
			INSERT INTO point_accounts AS account (member_id) VALUES ($1)
			ON CONFLICT (member_id) DO UPDATE SET balance = account.balance
			RETURNING balance`,
		Args: []any{member},
		Scan: func(row pgx.Row) error { return row.Scan(balance) },
	}
}

// Debit pays for an order from a locked account that covers it.
func Debit(member, orderID string, total int64) database.Statement {
	return post(member, &Entry{Kind: "debit", Amount: -total, OrderID: &orderID})
}

// Refund gives back to a locked account what an order cost.
func Refund(member, orderID string, total int64) database.Statement {
	return post(member, &Entry{Kind: "refund", Amount: total, OrderID: &orderID})
}

// Grant adds points for the earning event that reference names, or refuses if
// the member has already been paid for that event.
func Grant(ctx context.Context, tx pgx.Tx, member, reference string, amount int64) (Entry, error) {
	entry := Entry{Kind: "grant", Amount: amount, Reference: &reference}
	err := database.Run(ctx, tx, Lock(member, new(int64)), post(member, &entry))
	if !errors.Is(err, pgx.ErrNoRows) {
		return entry, err
	}

	first, err := scan(tx.QueryRow(ctx, `
		SELECT `+columns+` FROM point_entries WHERE member_id = $1 AND reference = $2 AND kind = 'grant'`,
		member, reference))
	if err != nil {
		return Entry{}, fmt.Errorf("find the first grant: %w", err)
	}
	return Entry{}, problem.DuplicateGrant.New("Entry %s already granted %d points for this reference.", first.ID, first.Amount).
		With("entry_id", first.ID).With("amount", first.Amount)
}

// post appends e, fills in the rest of it, and moves the balance by its amount.
// For a grant whose reference is taken it does nothing, and finds no row.
func post(member string, e *Entry) database.Statement {
	return database.Statement{
		SQL: `
			WITH entry AS (
				INSERT INTO point_entries (member_id, kind, amount, balance_after, reference, order_id)
				SELECT member_id, $2, $3, balance + $3, $4, $5 FROM point_accounts WHERE member_id = $1
				ON CONFLICT (member_id, reference) WHERE kind = 'grant' DO NOTHING
				RETURNING ` + columns + `
			)
			UPDATE point_accounts SET balance = balance + entry.amount FROM entry WHERE member_id = $1
			RETURNING entry.*`,
		Args: []any{member, e.Kind, e.Amount, e.Reference, e.OrderID},
		Scan: func(row pgx.Row) (err error) {
			*e, err = scan(row)
			return err
		},
	}
}

const columns = `id, kind, amount, balance_after, reference, order_id, created_at`

func scan(row pgx.Row) (e Entry, err error) {
	err = row.Scan(&e.ID, &e.Kind, &e.Amount, &e.BalanceAfter, &e.Reference, &e.OrderID, &e.CreatedAt)
	e.CreatedAt = e.CreatedAt.UTC()
	return e, err
}
