// Package audit checks the rules that span several rows or tables. A constraint
// cannot enforce such a rule.
package audit

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Each rule has a query that returns the ids of the rows that break it.
var rules = []struct{ name, offenders string }{
	{"a balance equals the sum of its entries", `
		SELECT member_id
		FROM point_accounts
		FULL JOIN (SELECT member_id, sum(amount) FROM point_entries GROUP BY member_id) AS entries USING (member_id)
		WHERE balance IS DISTINCT FROM coalesce(sum, 0)`},

	{"each entry's balance_after follows from the entries before it", `
		SELECT id
		FROM (SELECT id, balance_after, sum(amount) OVER (PARTITION BY member_id ORDER BY id) FROM point_entries) AS entries
		WHERE balance_after <> sum`},

	{"an order has one debit, of its total", `
		SELECT o.id
		FROM orders o LEFT JOIN point_entries e ON (e.member_id, e.order_id) = (o.member_id, o.id) AND e.kind = 'debit'
		GROUP BY o.member_id, o.id
		HAVING count(e.id) <> 1 OR sum(e.amount) <> -o.unit_price * o.quantity`},

	{"an order has one refund, of its total, exactly when it is cancelled", `
		SELECT o.id
		FROM orders o LEFT JOIN point_entries e ON (e.member_id, e.order_id) = (o.member_id, o.id) AND e.kind = 'refund'
		GROUP BY o.member_id, o.id
		HAVING count(e.id) <> (o.status = 'cancelled')::int OR sum(e.amount) <> o.unit_price * o.quantity`},

	{"a reversal takes back no more than its grant gave", `
		SELECT r.id
		FROM point_entries r LEFT JOIN point_entries g ON (g.member_id, g.reference) = (r.member_id, r.reference) AND g.kind = 'grant'
		WHERE r.kind = 'reversal' AND -r.amount > coalesce(g.amount, 0)`},

	{"units sold equal the quantities of uncancelled orders", `
		SELECT id
		FROM products
		FULL JOIN (SELECT product_id AS id, sum(quantity) FROM orders WHERE status <> 'cancelled' GROUP BY 1) AS live USING (id)
		WHERE sold IS DISTINCT FROM coalesce(sum, 0)`},

	{"an order has a voucher's code exactly when it is delivered", `
		SELECT id FROM orders WHERE (status = 'delivered') <> (voucher_code IS NOT NULL)`},

	{"no committed key is processing", `
		SELECT caller || ' ' || key FROM idempotency_keys WHERE state = 'processing'`},
}

// Run returns one line for each broken rule. It reads a single snapshot and locks
// no rows, so you can run it while the shop is busy.
func Run(ctx context.Context, pool *pgxpool.Pool) (broken []string, err error) {
	snapshot := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	err = pgx.BeginTxFunc(ctx, pool, snapshot, func(tx pgx.Tx) error {
		for _, rule := range rules {
			var count int64
			var examples []string
			err := tx.QueryRow(ctx, `
				WITH offenders (name) AS (`+rule.offenders+`)
				SELECT (SELECT count(*) FROM offenders), ARRAY(SELECT name FROM offenders ORDER BY name LIMIT 3)`,
			).Scan(&count, &examples)
			if err != nil {
				return fmt.Errorf("check that %s: %w", rule.name, err)
			}
			if count > 0 {
				broken = append(broken, fmt.Sprintf("broken: %s (%d found, such as %s)", rule.name, count, strings.Join(examples, ", ")))
			}
		}
		return nil
	})
	return broken, err
}
