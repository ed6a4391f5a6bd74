package point

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/problem"
)

// Grant adds points for the earning event that reference names, or refuses if
// the member has already been paid for that event.
func Grant(ctx context.Context, tx pgx.Tx, member, reference string, amount int64) (Entry, error) {
	account, err := Lock(ctx, tx, member)
	if err != nil {
		return Entry{}, err
	}
	// Looking first is safe only because the account is locked. The unique index
	// one_grant_per_reference stands behind it.
	first, err := scan(tx.QueryRow(ctx, `
		SELECT `+columns+` FROM point_entries WHERE member_id = $1 AND reference = $2 AND kind = 'grant'`,
		member, reference))
	if err == nil {
		return Entry{}, problem.DuplicateGrant.New("Entry %s already granted %d points for this reference.", first.ID, first.Amount).
			With("entry_id", first.ID).With("amount", first.Amount)
	}
	if !errors.Is(err, pgx.ErrNoRows) {
		return Entry{}, fmt.Errorf("find the first grant: %w", err)
	}
	return account.post(ctx, Entry{Kind: "grant", Amount: amount, Reference: &reference})
}
