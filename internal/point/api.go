package point

import (
	"context"
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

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

	return api.Keys.Once(ctx, in, queue.Rows{Member: member}, func(ctx context.Context, tx pgx.Tx) (web.Response, error) {
		entry, err := Grant(ctx, tx, member, reference, amount)
		if err != nil {
			return web.Response{}, err
		}
		return web.JSON(http.StatusCreated, entry)
	})
}

// Balance shows the caller's balance, which is 0 for a member the shop has not met.
func (api API) Balance(ctx context.Context, in *web.Input) (web.Response, error) {
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	var balance int64
	err := api.Pool.QueryRow(ctx, `SELECT coalesce((SELECT balance FROM point_accounts WHERE member_id = $1), 0)`, in.Caller.ID).
		Scan(&balance)
	if err != nil {
		return web.Response{}, fmt.Errorf("read the balance: %w", err)
	}
	return web.JSON(http.StatusOK, struct {
		MemberID string `json:"member_id"`
		Balance  int64  `json:"balance"`
	}{in.Caller.ID, balance})
}

// Entries lists the caller's statement, newest first.
func (api API) Entries(ctx context.Context, in *web.Input) (web.Response, error) {
	page := in.Page("entries")
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	rows, err := api.Pool.Query(ctx, `
		SELECT `+columns+` FROM point_entries WHERE member_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3`,
		in.Caller.ID, page.Before(), page.Fetch())
	if err != nil {
		return web.Response{}, fmt.Errorf("list entries: %w", err)
	}
	return web.Paged(page, rows, scan, func(e Entry) string { return e.ID })
}
