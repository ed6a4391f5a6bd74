package demo

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/point"
	"example.com/pointshop/internal/problem"
)

// seed adds three products and the demo member alice, once. Her grant's
// reference is the business key that says so, to a restart and to a server that
// starts at the same moment.
func seed(ctx context.Context, pool *pgxpool.Pool) error {
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		_, err := point.Grant(ctx, tx, "alice", "demo-seed", 10000)
		if problem.Is(err, problem.DuplicateGrant) {
			return nil
		}
		if err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `
			INSERT INTO products (id, name, price, supply, once_per_member, active) VALUES
				('tumbler',        'Tumbler',        3000, 1000000, false, true),
				('eco-bag',        'Eco bag',        1500, 1000000, false, true),
				('welcome-coupon', 'Welcome coupon',  500, 1000000, true,  true)
			ON CONFLICT DO NOTHING;

			INSERT INTO addresses (member_id, id, label) VALUES
				('alice', 'home', '{"recipient": "Demo member", "phone": "000-0000", "line1": "1 Demo Street", "postal_code": "00000"}')
			ON CONFLICT DO NOTHING`)
		return err
	})
}
