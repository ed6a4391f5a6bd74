package test

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/testdb"
)

// The schema versions of the releases.
const firstRelease, secondRelease, thirdRelease = 2, 6, 9

// migrateTo gives an empty database the schema of a release. In the releases, migration 4
// created the tables of a job queue. Here it creates only the columns that migration 9 reads.
func (s *shop) migrateTo(release int64) {
	s.t.Helper()
	jobQueue := goose.NewGoMigration(4, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `CREATE TABLE river_job (kind text, args jsonb, attempted_at timestamptz, created_at timestamptz)`)
		return err
	}}, nil)
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(s.db), os.DirFS("../migrations"), goose.WithGoMigrations(jobQueue))
	require.NoError(s.t, err)
	defer provider.Close()
	_, err = provider.UpTo(s.t.Context(), release)
	require.NoError(s.t, err)
}

// sellAsTheFirstRelease is an order of one unit for bob, as that release writes it.
const sellAsTheFirstRelease = `
	WITH placed AS (
		INSERT INTO orders (member_id, quantity, product_id, product_name, unit_price, once_per_member, ship_to)
		SELECT 'bob', 1, id, name, price, once_per_member, '{"recipient": "r", "phone": "p", "line1": "l", "postal_code": "c"}'
		FROM products WHERE id = $1
		RETURNING id, unit_price
	), debited AS (
		UPDATE point_accounts SET balance = balance - unit_price FROM placed WHERE member_id = 'bob' RETURNING balance
	), posted AS (
		INSERT INTO point_entries (member_id, kind, amount, balance_after, order_id)
		SELECT 'bob', 'debit', -unit_price, balance, id FROM placed, debited
	)
	UPDATE products SET sold = sold + 1 FROM placed WHERE products.id = $1`

// Exec mode is the one for PgBouncer, where no statement is prepared.
func TestDatabaseOfTheFirstReleaseOpensWholeAndSellsVouchers(t *testing.T) {
	s := newDatabase(t, emptyDatabase)
	s.migrateTo(firstRelease)
	s.exec(`
		INSERT INTO products VALUES ('mug', 'The mug', 30, 10, 0, false, true);
		INSERT INTO point_accounts VALUES ('bob', 100);
		INSERT INTO point_entries (member_id, kind, amount, balance_after, reference) VALUES ('bob', 'grant', 100, 100, 'welcome')`)
	s.exec(sellAsTheFirstRelease, "mug")

	v := openVoucherShop(s, "DATABASE_URL="+withParams(s.databaseURL, "default_query_exec_mode", "exec", "pool_max_conns", "4"))
	assert.Equal(t, "delivered", ending(v.awaitSettled("bob", v.expect(buyVoucher("bob", "K1"), "201").text("id"))))
	v.expect(cancel("bob", "K2", "ord_000000000001"), "200")

	v.expectBooks("bob", 2, 80)

	s.exec(`UPDATE orders SET cancel_reason = NULL`) // as that release leaves a cancelled order
	assert.Equal(t, "cancelled member", ending(v.awaitSettled("bob", "ord_000000000001")))
	v.expect(reverse("bob", "K3", "welcome").with("amount", 50), "201")
}

// sellVouchersAsARelease writes one pending order of bob's for each reference, as the
// second and third releases do. Each order is a day old, and its id is its reference.
func (s *shop) sellVouchersAsARelease(references ...string) {
	s.exec(`INSERT INTO products (id, name, price, supply, sold, once_per_member, active, voucher_sku)
		VALUES ('tea', 'Tea', 20, 99, $1, false, true, 'sku-tea')`, len(references))
	s.exec(`INSERT INTO point_accounts VALUES ('bob', 0)`)
	s.exec(`INSERT INTO point_entries (member_id, kind, amount, balance_after, reference) VALUES ('bob', 'grant', $1, $1, 'welcome')`, 20*len(references))
	for i, reference := range references {
		s.exec(`
			WITH placed AS (
				INSERT INTO orders (member_id, id, quantity, product_id, product_name, unit_price, once_per_member, ship_to, status, voucher_reference, created_at)
				VALUES ('bob', $1, 1, 'tea', 'Tea', 20, false, 'null', 'pending', $1, now() - interval '1 day')
			)
			INSERT INTO point_entries (member_id, kind, amount, balance_after, order_id) VALUES ('bob', 'debit', -20, $2, $1)`,
			reference, 20*(len(references)-1-i))
	}
}

// startUpgrade starts a shop on a release's database. Its supplier has already issued
// these references, and refuses a repeated request for them.
func startUpgrade(s *shop, issued ...string) *voucherShop {
	v := withSupplier(s)
	for _, reference := range issued {
		require.Equal(s.t, 201, v.issue(reference))
	}
	v.answerWith(v.onIssue(func(w http.ResponseWriter, r *http.Request) {
		if slices.Contains(issued, r.Header.Get("Idempotency-Key")) {
			duplicateReference(w, r)
			return
		}
		v.supplier.ServeHTTP(w, r)
	}))
	v.server = v.start(v.settings...)
	return v
}

func (v *voucherShop) expectDelivered(ids ...string) {
	v.t.Helper()
	for _, id := range ids {
		assert.Equal(v.t, "delivered", ending(v.awaitSettled("bob", id)), id)
	}
}

// The second release did not count its attempts. Only its job queue shows that there was one.
func TestOrdersThatTheSecondReleaseLeftPendingAreDelivered(t *testing.T) {
	s := newDatabase(t, emptyDatabase)
	s.migrateTo(secondRelease)
	s.sellVouchersAsARelease("unasked", "asked", "asked-long-ago")
	s.exec(`
		INSERT INTO river_job VALUES
			('voucher', '{"order_id": "unasked"}', NULL, now() - interval '1 day'),
			('voucher', '{"order_id": "asked"}', now(), now()),
			('voucher', '{"order_id": "asked-long-ago"}', now(), now() - interval '1 day')`)

	v := startUpgrade(s, "asked", "asked-long-ago")
	v.expectDelivered("unasked", "asked", "asked-long-ago")
	assert.Zero(t, v.callsUnder("asked-long-ago"), "a reference that the supplier may have forgotten was sent again")
	assert.Equal(t, 3, v.count(`SELECT count(*) FROM river_job`), "the old table is left as it was")
}

// A server of the second release can also run on the third release's schema. It placed
// and attempted the orders "uncounted" and "refused", and counted nothing.
func TestOrdersThatTheThirdReleaseLeftPendingAreDelivered(t *testing.T) {
	s := newDatabase(t, emptyDatabase)
	s.migrateTo(thirdRelease)
	s.sellVouchersAsARelease("unasked", "backoff", "killed", "uncounted", "refused")
	s.exec(`
		UPDATE orders SET supplier_tries = 1, asking_until = now() + '15 min', call_ends_at = now() + '8 s' WHERE id IN ('backoff', 'killed', 'refused');
		UPDATE orders SET supplier_tries = 3, issue_answer = 'issue: 503', last_answer = 'issue: 503' WHERE id = 'backoff';
		UPDATE orders SET refusal = 'final', asking_until = now() WHERE id = 'refused'`)

	startUpgrade(s, "killed", "uncounted", "refused").expectDelivered("unasked", "backoff", "killed", "uncounted", "refused")
}

func TestOrderThatAnOlderServerPlacesIsNotRefundedOnARefusalAlone(t *testing.T) {
	s := newDatabase(t, testdb.New)
	s.sellVouchersAsARelease("uncounted")
	startUpgrade(s, "uncounted").expectDelivered("uncounted")
}

func TestOperatorRefundsAnOrderThatAReleaseNeverAttempted(t *testing.T) {
	s := newDatabase(t, emptyDatabase)
	s.migrateTo(thirdRelease)
	s.sellVouchersAsARelease("unasked")
	s.server = s.start() // This server has no SUPPLIER_URL.
	s.expect(settleOrder("bob", "S", "unasked", ""), "200")
	s.expectBooks("bob", 1, 20)
}

func TestDatabaseOpensWithOrWithoutMigration4(t *testing.T) {
	for oldTables, release := range []int64{firstRelease, thirdRelease} {
		t.Run(fmt.Sprint("from version ", release), func(t *testing.T) {
			s := newDatabase(t, emptyDatabase)
			s.migrateTo(release)
			s.migrate()
			s.start("MIGRATE=false").kill()
			s.start()
			assert.Equal(t, oldTables, s.count(`SELECT count(*) FROM goose_db_version WHERE version_id = 4`))
			assert.Equal(t, oldTables, s.count(`SELECT count(*) FROM pg_tables WHERE tablename LIKE 'river%'`))
		})
	}
}
