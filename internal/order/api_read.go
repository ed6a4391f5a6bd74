package order

import (
	"context"
	"fmt"
	"strings"

	"example.com/pointshop/internal/web"
)

// Get shows a member's order as it is now.
func (api API) Get(ctx context.Context, in *web.Input) (web.Response, error) {
	member := in.Member()
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	return show(viewOf(in.Caller).find(ctx, api.Pool, member, in.Path("order")))
}

// List lists a member's orders, newest first.
func (api API) List(ctx context.Context, in *web.Input) (web.Response, error) {
	member, page, view := in.Member(), in.Page("orders"), viewOf(in.Caller)
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	rows, err := api.Pool.Query(ctx, `
		SELECT `+view.columns+` FROM orders WHERE member_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3`,
		member, page.Before(), page.Fetch())
	if err != nil {
		return web.Response{}, fmt.Errorf("list orders: %w", err)
	}
	return web.Paged(page, rows, view.scan, func(o Order) string { return o.ID })
}

// Queue lists the orders of all members, newest first. The query may filter them.
func (api API) Queue(ctx context.Context, in *web.Input) (web.Response, error) {
	wanted := statuses
	if status := in.Choice("status", statuses); status != "" {
		wanted = []string{status}
	}
	reference := strings.ToLower(in.QueryID("reference")) // A supplier's report may print it in capitals.
	since, until := in.Period()
	page := in.Page("queue")
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}

	source, args := `orders`, []any{wanted, statuses, page.Before(), since, until, page.Fetch()}
	if reference != "" {
		// OFFSET 0 makes PostgreSQL run this subquery first, with the index on the reference.
		source, args = `(SELECT * FROM orders WHERE voucher_reference = $7 OFFSET 0)`, append(args, reference)
	}
	// The page holds orders that are older than both the cursor's order and until.
	// The index on orders starts with the status. So the query reads one page for each
	// wanted status, and then merges those pages.
	rows, err := api.Pool.Query(ctx, `
		WITH start (created_at, id) AS (
			SELECT created_at, id FROM orders WHERE status = ANY ($2::text[]) AND id = $3
			UNION ALL SELECT coalesce($5::timestamptz, 'infinity'), ''
			ORDER BY 1, 2 LIMIT 1
		)
		SELECT page.* FROM start, unnest($1::text[]) AS wanted, LATERAL (
			SELECT `+operatorView.columns+` FROM `+source+` AS o
			WHERE status = wanted AND created_at >= coalesce($4::timestamptz, '-infinity')
			  AND (created_at, id) < (start.created_at, start.id)
			ORDER BY created_at DESC, id DESC LIMIT $6
		) AS page
		ORDER BY page.created_at DESC, page.id DESC LIMIT $6`, args...)
	if err != nil {
		return web.Response{}, fmt.Errorf("list the queue: %w", err)
	}
	return web.Paged(page, rows, operatorView.scan, func(o Order) string { return o.ID })
}
