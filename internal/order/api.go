package order

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/queue"
	"example.com/pointshop/internal/voucher"
	"example.com/pointshop/internal/web"
)

const maxQuantity = 100

// API serves the routes for orders.
type API struct {
	Pool     *pgxpool.Pool
	Keys     web.Keys
	Vouchers *voucher.Worker
}

// Place places an order for the caller.
func (api API) Place(ctx context.Context, in *web.Input) (web.Response, error) {
	req := ReadRequest(in)
	rows := queue.Rows{Member: req.Member, Product: req.ProductID}

	answer, err := api.Keys.Once(ctx, in, rows, func(ctx context.Context, tx pgx.Tx) (web.Response, error) {
		order, err := Place(ctx, tx, req)
		if err == nil && order.Status == pending {
			err = api.Vouchers.Enqueue(ctx, tx, order.MemberID, order.ID)
		}
		if err != nil {
			return web.Response{}, err
		}
		response, err := web.JSON(http.StatusCreated, order)
		response.Location = "/v1/orders/" + order.ID
		return response, err
	})
	web.NoteOrder(ctx, strings.TrimPrefix(answer.Location, "/v1/orders/"))
	return answer, err
}

// ReadRequest reads the fields of a new order.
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

// Cancel cancels a member's order, for them or for an operator.
func (api API) Cancel(ctx context.Context, in *web.Input) (web.Response, error) {
	member, name := in.Member(), in.Path("order")

	// A cancel puts stock back, so it queues for the product too.
	known, err := Find(ctx, api.Pool, member, name)
	if err != nil && !errors.Is(err, errNotFound) {
		return web.Response{}, err
	}
	web.NoteOrder(ctx, known.ID)

	return api.Keys.Once(ctx, in, queue.Rows{Member: member, Product: known.ProductID}, func(ctx context.Context, tx pgx.Tx) (web.Response, error) {
		return show(Cancel(ctx, tx, member, name, in.Caller.Operator()))
	})
}

// Ship ships a member's order.
func (api API) Ship(ctx context.Context, in *web.Input) (web.Response, error) {
	member := in.Member()
	return api.Keys.Once(ctx, in, queue.Rows{Member: member}, func(ctx context.Context, tx pgx.Tx) (web.Response, error) {
		order, err := Ship(ctx, tx, member, in.Path("order"))
		web.NoteOrder(ctx, order.ID)
		return show(order, err)
	})
}

// Get shows a member's order as it is now.
func (api API) Get(ctx context.Context, in *web.Input) (web.Response, error) {
	member := in.Member()
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	order, err := Find(ctx, api.Pool, member, in.Path("order"))
	return show(order.seenBy(in.Caller), err)
}

// List lists a member's orders, newest first.
func (api API) List(ctx context.Context, in *web.Input) (web.Response, error) {
	member, page := in.Member(), in.Page("orders")
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	rows, err := api.Pool.Query(ctx, `
		SELECT `+columns+` FROM orders WHERE member_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3`,
		member, page.Before(), page.Fetch())
	if err != nil {
		return web.Response{}, fmt.Errorf("list orders: %w", err)
	}
	return web.Paged(page, rows, scanFor(in.Caller), func(o Order) string { return o.ID })
}

// Queue lists every member's orders, newest first, in one status or in all.
func (api API) Queue(ctx context.Context, in *web.Input) (web.Response, error) {
	statuses := []string{placed, shipped, pending, delivered, cancelled}
	if status := in.Choice("status", statuses); status != "" {
		statuses = []string{status}
	}
	page := in.Page("queue")
	if err := in.Err(); err != nil {
		return web.Response{}, err
	}
	// Merging a page of each status lets one index serve both forms of the list.
	rows, err := api.Pool.Query(ctx, `
		SELECT page.* FROM unnest($1::text[]) AS wanted, LATERAL (
			SELECT `+columns+` FROM orders WHERE status = wanted AND id < $2 ORDER BY id DESC LIMIT $3
		) AS page
		ORDER BY id DESC LIMIT $3`,
		statuses, page.Before(), page.Fetch())
	if err != nil {
		return web.Response{}, fmt.Errorf("list the queue: %w", err)
	}
	return web.Paged(page, rows, scanFor(in.Caller), func(o Order) string { return o.ID })
}

func scanFor(caller auth.Caller) func(pgx.Row) (Order, error) {
	return func(row pgx.Row) (Order, error) {
		order, err := scan(row)
		return order.seenBy(caller), err
	}
}

func show(order Order, err error) (web.Response, error) {
	if err != nil {
		return web.Response{}, err
	}
	return web.JSON(http.StatusOK, order)
}
