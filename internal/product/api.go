package product

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/queue"
	"example.com/pointshop/internal/web"
)

// API serves the routes for products.
type API struct {
	Pool        *pgxpool.Pool
	Keys        web.Keys // Put uses only its queue.
	HasSupplier bool
}

// Put creates or replaces a product. It needs no key, because it sends the whole
// product, and a second copy changes nothing. But a late copy could undo somebody
// else's newer PUT. The client prevents that with If-Match.
func (api API) Put(ctx context.Context, in *web.Input) (web.Response, error) {
	p := Product{
		ID:            in.NewID("id"),
		Name:          in.Text("name"),
		Price:         in.Int("price", 1, web.MaxAmount),
		Supply:        in.Int("supply", 0, web.MaxAmount),
		OncePerMember: in.Bool("once_per_member"),
		Active:        in.Bool("active"),
		VoucherSKU:    in.OptionalID("voucher_sku"),
	}
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}

	leave, err := api.Keys.WaitWithoutKey(ctx, queue.Rows{Product: p.ID})
	if err != nil {
		return web.Response{}, err
	}
	defer leave()

	var saved Product
	var created bool
	err = database.Transact(ctx, api.Pool, func(tx pgx.Tx) (err error) {
		saved, created, err = api.save(ctx, tx, in, p)
		return err
	})
	if err != nil {
		return web.Response{}, fmt.Errorf("save the product: %w", err)
	}
	response, err := web.Saved(created, saved)
	response.Header = http.Header{"Etag": {saved.ETag()}}
	return response, err
}

// save may return an error after it has created the product. The rollback then removes it.
func (api API) save(ctx context.Context, tx pgx.Tx, in *web.Input, p Product) (saved Product, created bool, err error) {
	if saved, created, err = create(ctx, tx, p); err != nil {
		return Product{}, false, err
	}
	if !created {
		saved, err = replace(ctx, tx, p, func(old Product) error {
			return in.CheckConditions(web.Current{Exists: true, ETag: old.ETag()})
		})
		return saved, false, err
	}
	if err := in.CheckConditions(web.Current{Exists: false}); err != nil {
		return Product{}, false, err
	}
	if p.VoucherSKU != nil && !api.HasSupplier {
		return Product{}, false, problem.NoSupplier.New("This shop has no supplier to issue the product's vouchers.")
	}
	return saved, true, nil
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
	response, err := web.JSON(http.StatusOK, p)
	response.Header = http.Header{"Etag": {p.ETag()}}
	return response, err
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
