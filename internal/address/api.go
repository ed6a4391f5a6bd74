package address

import (
	"context"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/ident"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/web"
)

// API serves the routes for addresses.
type API struct {
	Pool *pgxpool.Pool
}

// Put creates or replaces one of the caller's addresses.
func (api API) Put(ctx context.Context, in *web.Input) (web.Response, error) {
	a := Address{ID: in.NewID("id"), Label: Label{
		Recipient:  in.Text("recipient"),
		Phone:      in.Text("phone"),
		Line1:      in.Text("line1"),
		Line2:      in.OptionalText("line2"),
		PostalCode: in.Text("postal_code"),
	}}
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	// As a string, because behind PgBouncer pgx is not told that the parameter is jsonb.
	label, err := json.Marshal(a.Label)
	if err != nil {
		return web.Response{}, fmt.Errorf("encode the address: %w", err)
	}

	var created bool // xmax is 0 in a row that was inserted, not updated
	err = api.Pool.QueryRow(ctx, `
		INSERT INTO addresses (member_id, id, label) VALUES ($1, $2, $3)
		ON CONFLICT (member_id, id) DO UPDATE SET label = $3
		RETURNING xmax = 0`,
		in.Caller.ID, a.ID, string(label)).Scan(&created)
	if err != nil {
		return web.Response{}, fmt.Errorf("save the address: %w", err)
	}
	return web.Saved(created, a)
}

// Delete removes one of the caller's addresses. Orders keep their copies.
func (api API) Delete(ctx context.Context, in *web.Input) (web.Response, error) {
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	if id := in.Path("id"); ident.Valid(id) {
		tag, err := api.Pool.Exec(ctx, `DELETE FROM addresses WHERE member_id = $1 AND id = $2`, in.Caller.ID, id)
		if err != nil {
			return web.Response{}, fmt.Errorf("delete the address: %w", err)
		}
		if tag.RowsAffected() == 1 {
			return web.Response{Status: http.StatusNoContent}, nil
		}
	}
	return web.Response{}, problem.NotFound.New("There is no such address.")
}

// List lists the caller's addresses, by id.
func (api API) List(ctx context.Context, in *web.Input) (web.Response, error) {
	page := in.Page("addresses")
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	rows, err := api.Pool.Query(ctx, `
		SELECT id, label FROM addresses WHERE member_id = $1 AND id > $2 ORDER BY id LIMIT $3`,
		in.Caller.ID, page.After(), page.Fetch())
	if err != nil {
		return web.Response{}, fmt.Errorf("list addresses: %w", err)
	}
	return web.Paged(page, rows, scan, func(a Address) string { return a.ID })
}

func scan(row pgx.Row) (a Address, err error) {
	err = row.Scan(&a.ID, &a.Label)
	return a, err
}
