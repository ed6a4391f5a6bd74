package product

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/web"
)

// API serves the routes for products.
type API struct {
	Pool *pgxpool.Pool
}

// Put creates or replaces a product. It needs no key: it states the whole
// product, so a second copy leaves what the first left.
func (api API) Put(ctx context.Context, in *web.Input) (web.Response, error) {
	p := Product{
		ID:            in.NewID("id"),
		Name:          in.Text("name"),
		Price:         in.Int("price", 1, web.MaxAmount),
		Supply:        in.Int("supply", 0, web.MaxAmount),
		OncePerMember: in.Bool("once_per_member"),
		Active:        in.Bool("active"),
	}
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}

	var created bool // xmax is 0 in a row that was inserted, not updated
	err := api.Pool.QueryRow(ctx, `
		INSERT INTO products (id, name, price, supply, once_per_member, active) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (id) DO UPDATE SET name = $2, price = $3, supply = $4, once_per_member = $5, active = $6
		RETURNING supply - sold, xmax = 0`,
		p.ID, p.Name, p.Price, p.Supply, p.OncePerMember, p.Active,
	).Scan(&p.Stock, &created)

	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.ConstraintName == "sold_within_supply" {
		return web.Response{}, problem.SupplyBelowSold.New("More than %d units have been sold.", p.Supply)
	}
	if err != nil {
		return web.Response{}, fmt.Errorf("save the product: %w", err)
	}
	return web.Saved(created, p)
}

// Get shows a product. Only operators see one that is not on sale.
func (api API) Get(ctx context.Context, in *web.Input) (web.Response, error) {
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	p, err := Find(ctx, api.Pool, in.Path("id"))
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return web.Response{}, fmt.Errorf("read the product: %w", err)
	}
	if err != nil || (!p.Active && in.Caller.Role != auth.Admin) {
		return web.Response{}, problem.NotFound.New("There is no such product.")
	}
	return web.JSON(http.StatusOK, p)
}

// List lists the products that the caller may see, by id.
func (api API) List(ctx context.Context, in *web.Input) (web.Response, error) {
	page := in.Page("products")
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	rows, err := api.Pool.Query(ctx, `
		SELECT `+columns+` FROM products WHERE (active OR $1) AND id > $2 ORDER BY id LIMIT $3`,
		in.Caller.Role == auth.Admin, page.After(), page.Fetch())
	if err != nil {
		return web.Response{}, fmt.Errorf("list products: %w", err)
	}
	return web.Paged(page, rows, scan, func(p Product) string { return p.ID })
}
