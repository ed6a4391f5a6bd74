package order

import (
	"context"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/queue"
	"example.com/pointshop/internal/voucher"
	"example.com/pointshop/internal/web"
)

const maxQuantity = 100

// API serves the routes for orders.
type API struct {
	Pool     *pgxpool.Pool
	Keys     web.Keys
	Vouchers *voucher.Worker // This is nil if the shop has no supplier.
}

// Create serves POST /v1/orders. The router has already checked the caller's token. It
// sends the client whatever this returns, and turns an error into a JSON problem.
func (api API) Create(ctx context.Context, in *web.Input) (web.Response, error) {
	req := ReadRequest(in)
	keyed, err := in.Keyed()
	if err != nil {
		return web.Response{}, err // The client gets a 400 that names the bad key or fields.
	}

	// Once begins the transaction and commits it. It calls the function only for a new key.
	rowsToLock := queue.Rows{Member: req.Member, Product: req.ProductID}
	isVoucher := false
	response, err := api.Keys.Once(ctx, keyed, rowsToLock, func(ctx context.Context, tx pgx.Tx) (web.Response, error) {
		order, err := Place(ctx, tx, req)
		if err != nil {
			return web.Response{}, err
		}
		isVoucher = order.Status == pending // Only a voucher starts as pending.
		if isVoucher && api.Vouchers == nil {
			return web.Response{}, problem.NoSupplier.New("This shop has no supplier to issue the voucher, so nothing was ordered.")
		}
		created, err := web.JSON(http.StatusCreated, order)
		created.Location = "/v1/orders/" + order.ID
		return created, err
	})
	if isVoucher && err == nil {
		api.Vouchers.Wake() // The order has committed, so the worker can get its code now.
	}
	web.NoteOrder(ctx, strings.TrimPrefix(response.Location, "/v1/orders/")) // The log gets the id, also for a replay.
	return response, err
}

// ReadRequest reads the fields of a new order. If one is invalid, in.Keyed reports it.
func ReadRequest(in *web.Input) Request {
	req := Request{
		Member:     in.Caller.ID,
		ProductID:  in.ID("product_id"),
		Quantity:   in.Int("quantity", 1, maxQuantity),
		AddressID:  in.OptionalID("address_id"),
		CheckoutID: in.OptionalID("checkout_id"),
	}
	if in.Has("expected_unit_price") {
		req.ExpectedUnitPrice = new(in.Int("expected_unit_price", 1, web.MaxAmount))
	}
	return req
}
