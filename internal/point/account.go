// Package point keeps each member's balance, and the append-only entries that
// explain it. A balance changes only together with an entry. Start at [Lock].
package point

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/problem"
)

// Account is a member's balance, locked until the transaction ends. Only [Lock]
// returns one, so no points can move without the lock.
type Account struct {
	Actor string // If an operator causes the entries, this is their id.

	tx      pgx.Tx
	member  string
	balance int64
}

// Lock locks the member's account, so that their requests run one after another. If the
// member has no account, Lock creates one with a balance of 0.
//
// To avoid deadlocks, every transaction takes its locks in the same order: the key, the
// account, the order, the product. To lock two accounts, lock the smaller member id first.
func Lock(ctx context.Context, tx pgx.Tx, member string) (*Account, error) {
	account := &Account{tx: tx, member: member}
	err := tx.QueryRow(ctx, `/* lock the account */
		SELECT balance FROM point_accounts WHERE member_id = $1 FOR UPDATE`, member).Scan(&account.balance)
	if errors.Is(err, pgx.ErrNoRows) {
		return open(ctx, tx, member)
	}
	if err != nil {
		return nil, fmt.Errorf("lock the account: %w", err)
	}
	return account, nil
}

// open creates the account of a new member, and locks it. If two requests get here at
// once, the second INSERT waits for the first request, and then does nothing.
func open(ctx context.Context, tx pgx.Tx, member string) (*Account, error) {
	_, err := tx.Exec(ctx, `/* open the account */
		INSERT INTO point_accounts (member_id) VALUES ($1) ON CONFLICT DO NOTHING`, member)
	if err != nil {
		return nil, fmt.Errorf("open the account: %w", err)
	}
	return Lock(ctx, tx, member)
}

// Debit pays for an order, or refuses if the member has too few points.
func (a *Account) Debit(ctx context.Context, orderID string, total int64) error {
	if err := a.CheckBalance(total); err != nil {
		return err
	}
	return a.post(ctx, Entry{Kind: "debit", Amount: -total, OrderID: &orderID})
}

// CheckBalance refuses an order that costs more than the balance. The account is locked,
// so the balance cannot change between this check and the debit.
func (a *Account) CheckBalance(total int64) error {
	if a.balance < total {
		return problem.InsufficientPoints.New("The order costs %d points and the balance is %d.", total, a.balance).
			With("balance", a.balance).With("required", total)
	}
	return nil
}

// Refund gives back what an order cost.
func (a *Account) Refund(ctx context.Context, orderID string, total int64) error {
	return a.post(ctx, Entry{Kind: "refund", Amount: total, OrderID: &orderID})
}

// post changes the balance, and adds the entry that records the change.
func (a *Account) post(ctx context.Context, e Entry) error {
	_, err := a.tx.Exec(ctx, `/* move the points */
		WITH account AS (
			UPDATE point_accounts SET balance = balance + $3 WHERE member_id = $1 RETURNING balance
		)
		INSERT INTO point_entries (member_id, kind, amount, balance_after, reference, order_id, actor)
		VALUES ($1, $2, $3, (SELECT balance FROM account), $4, $5, nullif($6, ''))`,
		a.member, e.Kind, e.Amount, e.Reference, e.OrderID, a.Actor)
	if err != nil {
		return fmt.Errorf("post the %s: %w", e.Kind, err)
	}
	a.balance += e.Amount
	return nil
}
