package test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/audit"
)

// tradedShop has a grant, an order for the checkout "kept", and a cancelled one for "undone".
func tradedShop(t *testing.T) *shop {
	s := newShop(t)
	s.expect(order("ann", "K1", "mug", 1).with("checkout_id", "kept"), "201")
	s.expect(order("ann", "K2", "mug", 2).with("checkout_id", "undone"), "201")
	s.expect(cancel("ann", "K3", "checkout:undone"), "200")
	return s
}

func TestAuditNamesEachBrokenRule(t *testing.T) {
	const swapStatus = `UPDATE orders SET status = CASE status WHEN 'placed' THEN 'cancelled' ELSE 'placed' END WHERE checkout_id = `
	for _, test := range []struct{ rule, damage string }{
		{"a balance equals", `UPDATE point_accounts SET balance = balance + 1`},
		{"a balance equals", `DELETE FROM point_accounts`},
		{"balance_after follows", `UPDATE point_entries SET balance_after = 99 WHERE kind = 'grant'`},
		{"one debit", `UPDATE orders SET unit_price = 1 WHERE checkout_id = 'kept'`},
		{"one debit", `INSERT INTO orders (member_id, product_id, quantity, product_name, unit_price, once_per_member, ship_to)
			VALUES ('ann', 'mug', 1, 'Unpaid', 30, false, '{}'); UPDATE products SET sold = 2 WHERE id = 'mug'`},
		{"one refund", swapStatus + `'kept'; UPDATE products SET sold = 0`},
		{"one refund", swapStatus + `'undone'; UPDATE products SET sold = 3 WHERE id = 'mug'`},
		{"one refund", `UPDATE point_entries SET amount = 61, balance_after = 71 WHERE kind = 'refund'; UPDATE point_accounts SET balance = 71`},
		{"a reversal", `INSERT INTO point_entries (member_id, kind, amount, balance_after, reference) VALUES ('ann', 'reversal', -1, 69, 'never-granted');
			UPDATE point_accounts SET balance = 69`},
		{"a reversal", `INSERT INTO point_entries (member_id, kind, amount, balance_after, reference)
			VALUES ('ann', 'grant', 1, 71, 'small'), ('ann', 'reversal', -2, 69, 'small'); UPDATE point_accounts SET balance = 69`},
		{"units sold", `UPDATE products SET sold = 5 WHERE id = 'coupon'`},
		{"voucher's code", `UPDATE orders SET status = 'delivered' WHERE checkout_id = 'kept'`},
		{"voucher's code", `UPDATE orders SET voucher_code = 'refunded too' WHERE checkout_id = 'undone'`},
		{"one refund", `UPDATE orders SET status = 'delivered', voucher_code = 'refunded too' WHERE checkout_id = 'undone';
			UPDATE products SET sold = 3 WHERE id = 'mug'`},
		{"processing", `UPDATE idempotency_keys SET state = 'processing' WHERE key = 'K1'`},
	} {
		t.Run(test.rule, func(t *testing.T) {
			s := tradedShop(t)
			settings := []string{"DATABASE_URL=" + s.databaseURL}
			output, exitCode := run(t, settings, "audit")
			require.Zero(t, exitCode, output)

			s.unaudited = true
			s.exec(`ALTER TABLE point_entries DISABLE TRIGGER entries_are_append_only;` + test.damage)
			output, exitCode = run(t, settings, "audit")
			assert.Equal(t, 1, exitCode)
			assert.Equal(t, 1, strings.Count(output, "broken:"), output)
			assert.Contains(t, output, test.rule)
		})
	}
}

func TestAuditPassesWhileOrdersAreBeingPlaced(t *testing.T) {
	s := newShop(t)
	s.expect(grant("ann", "G", "top-up", 3000), "201")
	done := make(chan []answer, 1)
	go func() {
		done <- race(100, func(i int) request { return order("ann", numbered("K", i), "mug", 1) }, s.server)
	}()

	for len(done) == 0 {
		broken, err := audit.Run(context.Background(), s.db)
		require.NoError(t, err)
		require.Empty(t, broken)
	}
	assert.Equal(t, map[string]int{"201": 100}, tally(<-done))
}

// No request reaches these guards. They are for a bug, or for a person with psql.
func TestDatabaseItselfRefusesToBreakTheBooks(t *testing.T) {
	s := tradedShop(t)
	s.expect(reverse("ann", "R", "welcome").with("amount", 1), "201")
	again := func(kind string) string {
		return `INSERT INTO point_entries (member_id, kind, amount, balance_after, reference, order_id)
			SELECT member_id, kind, amount, balance_after, reference, order_id FROM point_entries WHERE kind = '` + kind + `'`
	}
	for sql, guard := range map[string]string{
		`UPDATE point_accounts SET balance = -1`: "balance_not_negative",
		`UPDATE products SET sold = supply + 1`:  "sold_within_supply",
		`UPDATE point_entries SET amount = 1`:    "append-only",
		`DELETE FROM point_entries`:              "append-only",
		`TRUNCATE orders CASCADE`:                "append-only",
		`DELETE FROM orders`:                     "entry_has_order",
		again("grant"):                           "one_grant_per_reference",
		again("reversal"):                        "one_reversal_per_grant",
		again("debit"):                           "one_debit_per_order",
		again("refund"):                          "one_refund_per_order",
	} {
		_, err := s.db.Exec(context.Background(), sql)
		assert.ErrorContains(t, err, guard, sql)
	}
}
