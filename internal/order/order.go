// Package order places, cancels, ships, settles and reads orders. Start at [Place].
//
// [Place], [Cancel] and [Ship] know nothing of resends, because [API] runs them under
// an idempotency key. They hold the second defence. It stops a request that has a new
// key, but asks for something that may exist only once.
package order

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/address"
	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/ident"
	"example.com/pointshop/internal/problem"
)

// The statuses. A parcel is placed, and then shipped or cancelled. A voucher is
// pending, and then delivered or cancelled.
const (
	placed    = "placed"
	shipped   = "shipped"
	pending   = "pending"
	delivered = "delivered"
	cancelled = "cancelled"
)

var statuses = []string{placed, shipped, pending, delivered, cancelled}

// Order is one purchase. Its name, price and address are copies, which later
// changes to the product or the address do not touch.
type Order struct {
	ID           string         `json:"id"`
	MemberID     string         `json:"member_id"`
	CheckoutID   *string        `json:"checkout_id"`
	ProductID    string         `json:"product_id"`
	ProductName  string         `json:"product_name"`
	UnitPrice    int64          `json:"unit_price"`
	Quantity     int64          `json:"quantity"`
	Total        int64          `json:"total"`
	Status       string         `json:"status"`
	CancelReason *string        `json:"cancel_reason"`
	ShipTo       *address.Label `json:"ship_to"` // nil for a voucher
	Voucher      Voucher        `json:"voucher,omitzero"`
	Supplier     *Supplier      `json:"supplier,omitzero"` // only for operators
	CreatedAt    time.Time      `json:"created_at"`
}

// Voucher is what a delivered order gives its member.
type Voucher struct {
	Code string `json:"code"`
}

// Find returns the member's order that name stands for: an order's id, or
// "checkout:" and a checkout id. Another member's order is not found.
func Find(ctx context.Context, db database.Reader, member, name string) (Order, error) {
	return memberView.find(ctx, db, member, name)
}

func (v view) find(ctx context.Context, db database.Reader, member, name string) (Order, error) {
	named := `id = $2`
	id, isCheckout := strings.CutPrefix(name, "checkout:")
	if isCheckout {
		named = `checkout_id = $2`
	}
	if !ident.Valid(id) {
		return Order{}, errNotFound
	}

	order, err := v.scan(db.QueryRow(ctx, `/* read the order */ SELECT `+v.columns+` FROM orders WHERE member_id = $1 AND `+named, member, id))
	if errors.Is(err, pgx.ErrNoRows) {
		return Order{}, errNotFound
	}
	if err != nil {
		return Order{}, fmt.Errorf("read the order: %w", err)
	}
	return order, nil
}

var errNotFound error = problem.NotFound.New("There is no such order, though one that is still being placed may yet appear.")

const columns = `id, member_id, checkout_id, product_id, product_name, unit_price, quantity,
	status, cancel_reason, ship_to, coalesce(voucher_code, '') AS voucher_code, created_at`

func scan(row pgx.Row) (o Order, err error) {
	err = row.Scan(&o.ID, &o.MemberID, &o.CheckoutID, &o.ProductID, &o.ProductName, &o.UnitPrice, &o.Quantity,
		&o.Status, &o.CancelReason, &o.ShipTo, &o.Voucher.Code, &o.CreatedAt)
	if o.Status == cancelled && o.CancelReason == nil {
		o.CancelReason = new("member") // The first release stored no reason, because only members could cancel.
	}
	o.Total = o.UnitPrice * o.Quantity
	o.CreatedAt = o.CreatedAt.UTC()
	return o, err
}
