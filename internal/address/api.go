package address

import (
	"context"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/database"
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
	// The label is sent as a string. Behind PgBouncer, pgx does not know that the parameter is jsonb.
	label, err := json.Marshal(a.Label)
	if err != nil {
		return web.Response{}, fmt.Errorf("encode the address: %w", err)
	}

	// The write locks the row and tells whether it existed. A failed condition rolls it back.
	var created bool
	err = database.Transact(ctx, api.Pool, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, `
			INSERT INTO addresses (member_id, id, label) VALUES ($1, $2, $3)
			ON CONFLICT (member_id, id) DO UPDATE SET label = $3
			RETURNING xmax = 0`, // xmax is 0 in a row that was inserted, and not updated.
			in.Caller.ID, a.ID, string(label)).Scan(&created)
		if err != nil {
			return err
		}
		return in.CheckConditions(web.Current{Exists: !created})
	})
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
	id := in.Path("id")
	if !ident.Valid(id) {
		return web.Response{}, errNoAddress
	}
	err := database.Transact(ctx, api.Pool, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, `DELETE FROM addresses WHERE member_id = $1 AND id = $2`, in.Caller.ID, id)
		if err != nil {
			return err
		}
		if tag.RowsAffected() == 0 {
			return errNoAddress
		}
		return in.CheckConditions(web.Current{Exists: true})
	})
	if err != nil {
		return web.Response{}, fmt.Errorf("delete the address: %w", err)
	}
	return web.Response{Status: http.StatusNoContent}, nil
}

var errNoAddress error = problem.NotFound.New("There is no such address.")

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
