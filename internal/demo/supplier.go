package demo

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/demo/supplier"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/web"
)

// supplierAPI is the page's view of the demo's supplier.
type supplierAPI struct {
	pool   *pgxpool.Pool
	server *supplier.Server // This is nil if SUPPLIER_URL names another supplier.
}

// setMishap serves PUT /demo/supplier. All visitors share this switch.
func (api supplierAPI) setMishap(_ context.Context, in *web.Input) (web.Response, error) {
	mishap := supplier.Mishap(in.Text("mishap"))
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	if !slices.Contains(supplier.Mishaps, mishap) {
		return web.Response{}, problem.Invalid("mishap", fmt.Sprint("must be one of ", supplier.Mishaps))
	}
	api.server.SetMishap(mishap)
	return web.JSON(http.StatusOK, map[string]any{"mishap": mishap})
}

// show serves the mishap, and the supplier's side of the caller's latest voucher orders.
func (api supplierAPI) show(ctx context.Context, in *web.Input) (web.Response, error) {
	orders := map[string]any{}
	if api.server == nil {
		return web.JSON(http.StatusOK, map[string]any{"orders": orders})
	}
	var id, reference string
	var vouchers int
	rows, _ := api.pool.Query(ctx, `
		SELECT id, voucher_reference, (SELECT count(code) FROM demo_supplier.vouchers WHERE reference = voucher_reference)
		FROM orders WHERE member_id = $1 AND voucher_reference IS NOT NULL ORDER BY id DESC LIMIT 30`, in.Caller.ID)
	_, err := pgx.ForEachRow(rows, []any{&id, &reference, &vouchers}, func() error {
		orders[id] = map[string]any{"calls": api.server.CallsAbout(reference), "vouchers": vouchers}
		return nil
	})
	if err != nil {
		return web.Response{}, err
	}
	return web.JSON(http.StatusOK, map[string]any{"mishap": api.server.Mishap(), "orders": orders})
}

// shortenRetryPeriods lets a visitor see a void within seconds. While the supplier is
// silent, it ends an order's retry period after the second attempt.
func (api supplierAPI) shortenRetryPeriods(ctx context.Context) {
	if api.server.Mishap() == supplier.Silent {
		_, _ = api.pool.Exec(ctx, `
			UPDATE orders SET asking_until = now() WHERE status = 'pending' AND supplier_tries >= 2 AND asking_until > now()`)
	}
}
