// Package point keeps each member's balance, and the append-only entries that
// explain it. A balance changes only together with an entry.
package point

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/web"
)

// Account is a member's account as [Lock] found it. Only Lock makes one, so the
// functions that take one cannot be called without the lock.
type Account struct {
	member  string
	balance int64
}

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

// Lock waits for the member's other requests, and keeps later ones waiting
// until tx ends. Every path locks in one order, so that none can deadlock:
// key, account, order, product.
func Lock(ctx context.Context, tx pgx.Tx, member string) (Account, error) {
	account := Account{member: member}

	// NO KEY, since plain FOR UPDATE would also block the checks of any foreign
	// key that comes to point at accounts.
	err := tx.QueryRow(ctx, `SELECT balance FROM point_accounts WHERE member_id = $1 FOR NO KEY UPDATE`, member).
		Scan(&account.balance)
	if errors.Is(err, pgx.ErrNoRows) {
		// A new member needs a row to lock. If another request has just made
		// it, the update changes nothing but takes the lock.
		err = tx.QueryRow(ctx, `
			INSERT INTO point_accounts AS account (member_id) VALUES ($1)
			ON CONFLICT (member_id) DO UPDATE SET balance = account.balance
			RETURNING balance`, member).Scan(&account.balance)
	}
	if err != nil {
		return Account{}, fmt.Errorf("lock the account: %w", err)
	}
	return account, nil
}

// Debit pays for an order, or refuses if the balance does not cover it.
func Debit(ctx context.Context, tx pgx.Tx, account Account, orderID string, total int64) error {
	if account.balance < total {
		return web.InsufficientPoints.Problem(fmt.Sprintf("The order costs %d points and the balance is %d.", total, account.balance)).
			With("balance", account.balance).With("required", total)
	}
	_, err := post(ctx, tx, account, Entry{Kind: "debit", Amount: -total, OrderID: &orderID})
	return err
}

// Refund gives back what an order cost.
func Refund(ctx context.Context, tx pgx.Tx, account Account, orderID string, total int64) error {
	_, err := post(ctx, tx, account, Entry{Kind: "refund", Amount: total, OrderID: &orderID})
	return err
}

// Grant adds points for the earning event that reference names, or refuses if
// the member has already been paid for that event.
func Grant(ctx context.Context, tx pgx.Tx, member, reference string, amount int64) (Entry, error) {
	account, err := Lock(ctx, tx, member)
	if err != nil {
		return Entry{}, err
	}
	entry, err := post(ctx, tx, account, Entry{Kind: "grant", Amount: amount, Reference: &reference})
	if !errors.Is(err, pgx.ErrNoRows) {
		return entry, err
	}

	first, err := scan(tx.QueryRow(ctx, `
		SELECT `+columns+` FROM point_entries WHERE member_id = $1 AND reference = $2 AND kind = 'grant'`,
		member, reference))
	if err != nil {
		return Entry{}, fmt.Errorf("find the first grant: %w", err)
	}
	return Entry{}, web.DuplicateGrant.Problem(fmt.Sprintf("Entry %s already granted %d points for this reference.", first.ID, first.Amount)).
		With("entry_id", first.ID).With("amount", first.Amount)
}

// post appends an entry and moves the balance by its amount. For a grant whose
// reference is taken it does neither, and returns [pgx.ErrNoRows].
func post(ctx context.Context, tx pgx.Tx, account Account, e Entry) (Entry, error) {
	entry, err := scan(tx.QueryRow(ctx, `
		WITH entry AS (
			INSERT INTO point_entries (member_id, kind, amount, balance_after, reference, order_id)
			SELECT member_id, $2, $3, balance + $3, $4, $5 FROM point_accounts WHERE member_id = $1
			ON CONFLICT (member_id, reference) WHERE kind = 'grant' DO NOTHING
			RETURNING `+columns+`
		)
		UPDATE point_accounts SET balance = balance + entry.amount FROM entry WHERE member_id = $1
		RETURNING entry.*`,
		account.member, e.Kind, e.Amount, e.Reference, e.OrderID))
	if err != nil {
		return Entry{}, fmt.Errorf("post a %s: %w", e.Kind, err)
	}
	return entry, nil
}

const columns = `id, kind, amount, balance_after, reference, order_id, created_at`

func scan(row pgx.Row) (e Entry, err error) {
	err = row.Scan(&e.ID, &e.Kind, &e.Amount, &e.BalanceAfter, &e.Reference, &e.OrderID, &e.CreatedAt)
	e.CreatedAt = e.CreatedAt.UTC()
	return e, err
}
