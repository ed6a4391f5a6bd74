package order

import (
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/auth"
)

// Supplier is the part of a voucher order that only operators see.
type Supplier struct {
	Reference   string     `json:"reference"`
	AskingUntil *time.Time `json:"asking_until"` // This is nil before the first attempt.
	LastAnswer  *string    `json:"last_answer"`
	SettledBy   *string    `json:"settled_by"` // This names the operator, if one ended the order.
	Note        *string    `json:"note"`

	lastRequestEnds time.Time // From this time on, an operator may refund the order.
}

// A view says which columns of an order a role may see, and how to scan them.
type view struct {
	columns string
	scan    func(pgx.Row) (Order, error)
}

var (
	memberView   = view{columns, scan}
	operatorView = view{columns + supplierColumns, scanForOperator}
)

const supplierColumns = `, voucher_reference, asking_until, last_answer, settled_by, settle_note,
	greatest(asking_until, call_ends_at, created_at)`

func viewOf(caller auth.Caller) view {
	if caller.Role == auth.Member {
		return memberView
	}
	return operatorView
}

func scanForOperator(row pgx.Row) (Order, error) {
	var s Supplier
	var reference *string
	order, err := scan(rowWithExtras{row, []any{&reference, &s.AskingUntil, &s.LastAnswer, &s.SettledBy, &s.Note, &s.lastRequestEnds}})
	order.Voucher = Voucher{} // The code is worth money, so only its member may see it.
	if s.AskingUntil != nil {
		s.AskingUntil = new(s.AskingUntil.UTC())
	}
	if reference != nil {
		s.Reference, order.Supplier = *reference, &s
	}
	return order, err
}

// A rowWithExtras has more columns than [scan] asks for. It scans those into extras.
type rowWithExtras struct {
	pgx.Row
	extras []any
}

func (r rowWithExtras) Scan(into ...any) error { return r.Row.Scan(append(into, r.extras...)...) }
