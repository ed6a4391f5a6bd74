package main

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/audit"
	"example.com/pointshop/internal/database"
)

const (
	// settleLimit must cover two waits. A dead server's order becomes due again after 11 s. Then
	// comes the longest wait between two attempts (60 s), or the operator's delay.
	settleLimit = 150 * time.Second

	// lastCopy is longer than the supplier delays any request.
	lastCopy = 15 * time.Second
)

// The books are what the two databases hold at the end.
type books struct {
	effects []effect
	keys    map[string]reply
	orders  []voucherOrder
	broken  []string // The audit found these. It compares balances, orders and stock with the effects.

	issued   map[string]string // the supplier's codes, by reference
	declined map[string]bool   // the references that it has refused or voided
}

type voucherOrder struct {
	reference, status, code, cancelReason string
	refunded, byOperator                  bool
}

// awaitVouchers returns when no order is pending, or after settleLimit.
func awaitVouchers(ctx context.Context, c *cluster) error {
	// If the supplier kept failing at random, no time limit would be enough.
	if err := c.shell(ctx, "supplier", "kill -USR1 1"); err != nil {
		return err
	}
	for deadline := time.Now().Add(settleLimit); time.Now().Before(deadline); {
		pending, err := c.count(ctx, `orders WHERE status = 'pending'`)
		if err != nil || pending == 0 {
			return err
		}
		_ = pause(ctx, time.Second) // the next count fails if ctx has ended
	}
	return nil
}

func readBooks(ctx context.Context, c *cluster) (b books, err error) {
	if err := c.read(ctx, c.primary, "shop", b.readShop); err != nil {
		return b, err
	}
	// A delayed request could still turn a refunded order into a voucher.
	if err := pause(ctx, lastCopy); err != nil {
		return b, err
	}
	err = c.read(ctx, "supplier-db", "postgres", b.readSupplier)
	return b, err
}

func (b *books) readShop(ctx context.Context, pool *pgxpool.Pool) error {
	// No client asks for the refund of a voucher, so such a refund is not counted as an effect.
	var e effect
	var created time.Time
	err := each(ctx, pool, `
		SELECT 'grant', member_id, id, created_at, amount FROM point_entries WHERE kind = 'grant'
		UNION ALL
		SELECT CASE WHEN kind = 'refund' THEN 'cancel' WHEN voucher_reference IS NULL THEN 'parcel' ELSE 'voucher' END,
		       o.member_id, o.id, o.created_at, abs(amount)
		FROM point_entries e JOIN orders o ON (o.member_id, o.id) = (e.member_id, e.order_id)
		WHERE kind = 'debit' OR cancel_reason = 'member'
		UNION ALL
		SELECT 'ship', member_id, id, created_at, unit_price * quantity FROM orders WHERE status = 'shipped'`,
		[]any{&e.kind, &e.member, &e.id, &created, &e.points}, func() {
			e.created = created.UnixMicro()
			b.effects = append(b.effects, e)
		})
	if err != nil {
		return err
	}

	b.keys = map[string]reply{}
	var key string
	var r reply
	err = each(ctx, pool, `
		SELECT key, status, coalesce(location, ''), coalesce(convert_from(body, 'UTF8'), ''), body IS NULL
		FROM idempotency_keys WHERE state = 'completed'`,
		[]any{&key, &r.status, &r.location, &r.body, &r.cleared}, func() { b.keys[key] = r })
	if err != nil {
		return err
	}

	var o voucherOrder
	err = each(ctx, pool, `
		SELECT voucher_reference, status, coalesce(voucher_code, ''), coalesce(cancel_reason, ''), e.id IS NOT NULL, settled_by IS NOT NULL
		FROM orders o LEFT JOIN point_entries e ON (e.member_id, e.order_id, e.kind) = (o.member_id, o.id, 'refund')
		WHERE voucher_reference IS NOT NULL`,
		[]any{&o.reference, &o.status, &o.code, &o.cancelReason, &o.refunded, &o.byOperator}, func() { b.orders = append(b.orders, o) })
	if err != nil {
		return err
	}
	b.broken, err = audit.Run(ctx, pool)
	return err
}

func (b *books) readSupplier(ctx context.Context, pool *pgxpool.Pool) error {
	b.issued, b.declined = map[string]string{}, map[string]bool{}
	var reference string
	var code *string
	// After a refusal, the supplier stores only its idempotency key, which is the reference.
	return each(ctx, pool, `
		SELECT reference, code FROM demo_supplier.vouchers
		UNION ALL SELECT key, NULL FROM demo_supplier.idempotency_keys WHERE status = 422`,
		[]any{&reference, &code}, func() {
			if code == nil {
				b.declined[reference] = true
			} else {
				b.issued[reference] = *code
			}
		})
}

func (c *cluster) read(ctx context.Context, service, user string, read func(context.Context, *pgxpool.Pool) error) error {
	pool, err := c.connect(ctx, service, user)
	if err != nil {
		return err
	}
	defer pool.Close()
	return read(ctx, pool)
}

func (c *cluster) connect(ctx context.Context, service, user string) (*pgxpool.Pool, error) {
	address, err := c.docker(ctx, "port", c.containers[service], "5432")
	if err != nil {
		return nil, err
	}
	return database.Open(ctx, "postgres://"+user+":demo-password@"+address+"/postgres?sslmode=disable")
}

// forgetKeys makes the shop delete each key together with its response, as most systems do.
func forgetKeys(ctx context.Context, pool *pgxpool.Pool) error {
	_, err := pool.Exec(ctx, `
		CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN DELETE FROM idempotency_keys WHERE (caller, key) = (NEW.caller, NEW.key); RETURN NULL; END';
		CREATE TRIGGER forget AFTER UPDATE ON idempotency_keys
			FOR EACH ROW WHEN (OLD.body IS NOT NULL AND NEW.body IS NULL) EXECUTE FUNCTION forget()`)
	return err
}

func each(ctx context.Context, pool *pgxpool.Pool, query string, into []any, row func()) error {
	rows, _ := pool.Query(ctx, query)
	_, err := pgx.ForEachRow(rows, into, func() error { row(); return nil })
	return err
}
