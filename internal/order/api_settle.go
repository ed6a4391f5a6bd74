package order

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/voucher"
	"example.com/pointshop/internal/web"
)

// Settle ends a pending order with what the supplier has told an operator.
func (api API) Settle(ctx context.Context, in *web.Input) (web.Response, error) {
	member, name := in.Member(), in.Path("order")
	decision, badDecision := readDecision(in)
	keyed, err := in.Keyed()
	if err := cmp.Or(err, badDecision); err != nil {
		return web.Response{}, err
	}
	rows, err := api.rowsOfRefund(ctx, member, name)
	if err != nil {
		return web.Response{}, err
	}

	var ended Order
	response, err := api.Keys.Once(ctx, keyed, rows, func(ctx context.Context, tx pgx.Tx) (_ web.Response, err error) {
		ended, err = Settle(ctx, tx, member, name, decision)
		return show(ended, err)
	})
	if err == nil && ended.ID != "" {
		slog.InfoContext(ctx, "voucher order ended", "order_id", ended.ID, "status", ended.Status, "operator", decision.Operator)
	}
	return response, err
}

// readDecision reads the body of the request. It returns an error if the fields do not
// fit together. A mistake in a single field is collected in the input, as usual.
func readDecision(in *web.Input) (voucher.Decision, error) {
	outcome := in.Text("outcome")
	decision := voucher.Decision{Outcome: voucher.Voided, Operator: in.Caller.ID, Note: in.Text("note")}
	hasCode := in.Has("code")
	if outcome == "issued" {
		decision.Outcome, decision.Code = voucher.Issued, strings.TrimSpace(in.Text("code"))
	}
	switch {
	case outcome != "issued" && outcome != "not_issued":
		return decision, problem.Invalid("outcome", "must be issued or not_issued")
	case outcome == "not_issued" && hasCode:
		return decision, problem.Invalid("code", "must be left out if the voucher was not issued")
	case strings.ContainsFunc(decision.Code, invisible):
		return decision, problem.Invalid("code", "must not contain invisible characters; pasted text may hide one, so type the code again")
	}
	return decision, nil
}

// invisible is true for characters such as the zero-width space. The operator cannot
// see one in a pasted code, and the member could not use that code.
func invisible(r rune) bool {
	const blankBraille = '\u2800'
	return !unicode.IsPrint(r) || r == blankBraille || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}
