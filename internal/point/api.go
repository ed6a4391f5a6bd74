package point

import (
	"context"
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/queue"
	"example.com/pointshop/internal/web"
)

// API serves the routes for points.
type API struct {
	Pool *pgxpool.Pool
	Keys web.Keys
}

// Grant adds points to a member's account.
func (api API) Grant(ctx context.Context, in *web.Input) (web.Response, error) {
	member := in.NewMemberID("member")
	reference := in.ID("reference")
	amount := in.Int("amount", 1, web.MaxAmount)

	return api.postEntry(ctx, in, member, func(ctx context.Context, account *Account) (Entry, error) {
		return account.Grant(ctx, reference, amount)
	})
}

// Reverse takes a grant back, in whole or in part.
func (api API) Reverse(ctx context.Context, in *web.Input) (web.Response, error) {
	var amount int64
	if in.Has("amount") {
		amount = in.Int("amount", 1, web.MaxAmount)
	}
	return api.postEntry(ctx, in, in.Member(), func(ctx context.Context, account *Account) (Entry, error) {
		return account.Reverse(ctx, in.Path("reference"), amount)
	})
}

// postEntry runs an operator's change to an account under the request's key.
func (api API) postEntry(ctx context.Context, in *web.Input, member string, change func(context.Context, *Account) (Entry, error)) (web.Response, error) {
	keyed, err := in.Keyed()
	if err != nil {
		return web.Response{}, err
	}
	return api.Keys.Once(ctx, keyed, queue.Rows{Member: member}, func(ctx context.Context, tx pgx.Tx) (web.Response, error) {
		account, err := Lock(ctx, tx, member)
		if err != nil {
			return web.Response{}, err
		}
		account.Actor = in.Caller.Operator()
		entry, err := change(ctx, account)
		if err != nil {
			return web.Response{}, err
		}
		return web.JSON(http.StatusCreated, entry)
	})
}

// Balance shows a member's balance, which is 0 for a member who has no account.
func (api API) Balance(ctx context.Context, in *web.Input) (web.Response, error) {
	member := in.Member()
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	var balance int64
	err := api.Pool.QueryRow(ctx, `SELECT coalesce((SELECT balance FROM point_accounts WHERE member_id = $1), 0)`, member).
		Scan(&balance)
	if err != nil {
		return web.Response{}, fmt.Errorf("read the balance: %w", err)
	}
	return web.JSON(http.StatusOK, struct {
		MemberID string `json:"member_id"`
		Balance  int64  `json:"balance"`
	}{member, balance})
}

// Entries lists a member's entries, newest first.
func (api API) Entries(ctx context.Context, in *web.Input) (web.Response, error) {
	member, page := in.Member(), in.Page("entries")
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	rows, err := api.Pool.Query(ctx, `
		SELECT `+columns+` FROM point_entries WHERE member_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3`,
		member, page.Before(), page.Fetch())
	if err != nil {
		return web.Response{}, fmt.Errorf("list entries: %w", err)
	}
	scanForCaller := func(row pgx.Row) (Entry, error) {
		entry, err := scan(row)
		if in.Caller.Role != auth.Admin {
			entry.Actor = nil
		}
		return entry, err
	}
	return web.Paged(page, rows, scanForCaller, func(e Entry) string { return e.ID })
}
