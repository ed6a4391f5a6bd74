package point

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/ident"
	"example.com/pointshop/internal/problem"
)

// Grant adds points for the earning event that reference names, or refuses if
// the member has already been paid for that event.
func (a *Account) Grant(ctx context.Context, reference string, amount int64) (Entry, error) {
	first, found, err := a.find(ctx, "grant", reference)
	if err != nil {
		return Entry{}, err
	}
	if found {
		return Entry{}, problem.DuplicateGrant.New("Entry %s already granted %d points for this reference.", first.ID, first.Amount).
			With("entry_id", first.ID).With("amount", first.Amount)
	}
	return a.postAndRead(ctx, "grant", reference, amount)
}

// Reverse takes back amount points of a grant, or all of it if amount is 0. A grant
// can be reversed only once, and its reference can never be granted again.
func (a *Account) Reverse(ctx context.Context, reference string, amount int64) (Entry, error) {
	if !ident.Valid(reference) {
		return Entry{}, errNoGrant
	}
	grant, found, err := a.find(ctx, "grant", reference)
	switch {
	case err != nil:
		return Entry{}, err
	case !found:
		return Entry{}, errNoGrant
	case amount > grant.Amount:
		return Entry{}, problem.Invalid("amount", fmt.Sprintf("must be at most the %d points that were granted", grant.Amount))
	case amount == 0:
		amount = grant.Amount
	}

	first, found, err := a.find(ctx, "reversal", reference)
	switch {
	case err != nil:
		return Entry{}, err
	case found:
		return Entry{}, problem.DuplicateReversal.New("Entry %s already took back %d points of this grant.", first.ID, -first.Amount).
			With("entry_id", first.ID)
	case a.balance < amount:
		return Entry{}, problem.InsufficientPoints.New("The reversal is of %d points and the balance is %d.", amount, a.balance).
			With("balance", a.balance).With("required", amount)
	}
	return a.postAndRead(ctx, "reversal", reference, -amount)
}

var errNoGrant error = problem.NotFound.New("The member has no grant with this reference.")

// postAndRead posts an entry, and reads it back with its id and time. post itself has no
// RETURNING, because a debit does not need one, and debits must be fast.
func (a *Account) postAndRead(ctx context.Context, kind, reference string, amount int64) (Entry, error) {
	if err := a.post(ctx, Entry{Kind: kind, Amount: amount, Reference: &reference}); err != nil {
		return Entry{}, err
	}
	entry, _, err := a.find(ctx, kind, reference)
	return entry, err
}

// find returns the entry of this kind for a reference. It is safe to look first and write
// afterwards, because the account is locked. A unique index would also stop a duplicate.
func (a *Account) find(ctx context.Context, kind, reference string) (e Entry, found bool, err error) {
	// kind is not a parameter, because PostgreSQL could then not use the partial index for that kind.
	e, err = scan(a.tx.QueryRow(ctx, `/* read the entry */
		SELECT `+columns+` FROM point_entries WHERE member_id = $1 AND reference = $2 AND kind = '`+kind+`'`,
		a.member, reference))
	if errors.Is(err, pgx.ErrNoRows) {
		return Entry{}, false, nil
	}
	if err != nil {
		return Entry{}, false, fmt.Errorf("find the %s: %w", kind, err)
	}
	return e, true, nil
}
