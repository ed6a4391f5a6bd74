package demo

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/point"
	"example.com/pointshop/internal/problem"
)

// seed adds four products and the demo member alice. The reference of her grant is a business
// key. So she gets her points only once, even after a restart or when two servers start together.
func seed(ctx context.Context, pool *pgxpool.Pool) error {
	err := database.Transact(ctx, pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `
			INSERT INTO products (id, name, price, supply, once_per_member, active, voucher_sku) VALUES
				('tumbler',        'Tumbler',        3000, 1000000, false, true, NULL),
				('eco-bag',        'Eco bag',        1500, 1000000, false, true, NULL),
				('welcome-coupon', 'Welcome coupon',  500, 1000000, true,  true, NULL),
				('coffee-voucher', 'Coffee voucher', 1000, 1000000, false, true, 'demo-coffee')
			ON CONFLICT DO NOTHING`)
		return err
	})
	if err != nil {
		return err
	}
	return database.Transact(ctx, pool, func(tx pgx.Tx) error {
		account, err := point.Lock(ctx, tx, "alice")
		if err != nil {
			return err
		}
		_, err = account.Grant(ctx, "demo-seed", 10000)
		if problem.Is(err, problem.DuplicateGrant) {
			return nil
		}
		if err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `
			INSERT INTO addresses (member_id, id, label) VALUES
				('alice', 'home', '{"recipient": "Demo member", "phone": "000-0000", "line1": "1 Demo Street", "postal_code": "00000"}')
			ON CONFLICT DO NOTHING`)
		return err
	})
}
