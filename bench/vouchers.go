package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/demo/supplier"
	"example.com/pointshop/internal/order"
	"example.com/pointshop/internal/voucher"
)

var voucherColumns = []string{"Order to voucher: p50, ms", "p99, ms", "A backlog of 1,000, s"}

// vouchers starts a contender on a backlog, and measures the time until no order is pending.
// Then members order 40 vouchers a second, and each member asks for the code every 20 ms.
func (s *shop) vouchers(name, link string) job {
	return func(ctx context.Context) ([]float64, error) {
		supplier, err := supplier.Start(ctx, s.db)
		if err != nil {
			return nil, err
		}
		defer supplier.Close()
		if err := s.writeBacklog(ctx); err != nil {
			return nil, err
		}
		start := time.Now()
		srv, err := s.start(name, link, "SUPPLIER_URL="+supplier.URL, "SUPPLIER_TOKEN="+supplier.Token)
		if err != nil {
			return nil, err
		}
		defer srv.stop()

		return srv.job(func(ctx context.Context, c *client) ([]float64, error) {
			for oldest := time.Hour; oldest > 0; time.Sleep(50 * time.Millisecond) {
				if oldest, err = voucher.OldestPending(ctx, s.db); err != nil {
					return nil, err
				}
			}
			drained := time.Since(start)
			during, end := context.WithTimeout(ctx, 3**duration)
			defer end()
			err := offer(during, 40, func(due time.Time) error {
				defer c.noteTime(due)
				member := 1 + due.Nanosecond()%members
				placed, err := c.send(ctx, newOrder(member, "voucher"))
				for shown := placed; err == nil && !shown.has(`"voucher":{"code":`); {
					time.Sleep(20 * time.Millisecond)
					shown, err = c.send(ctx, get(member, placed.location, 1))
				}
				return err
			})
			if err := errors.Join(err, s.checkSupplier(ctx)); err != nil {
				return nil, err
			}
			return []float64{median(c.times), p99(c.times), drained.Seconds()}, nil
		})(ctx)
	}
}

// writeBacklog places 1,000 voucher orders while no worker runs. A release that has a job
// queue creates the missing jobs in one statement when it starts.
func (s *shop) writeBacklog(ctx context.Context) (err error) {
	for member := 1; member <= 1000 && err == nil; member++ {
		err = pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error {
			_, err := order.Place(ctx, tx, order.Request{Member: strconv.Itoa(member), ProductID: "voucher", Quantity: 1})
			return err
		})
	}
	return err
}

func (s *shop) checkSupplier(ctx context.Context) error {
	var differ int
	err := s.db.QueryRow(ctx, `
		SELECT count(*) FROM (SELECT * FROM orders WHERE product_id = 'voucher') AS sold
		FULL JOIN demo_supplier.vouchers ON reference = voucher_reference
		WHERE (code = voucher_code) IS NOT TRUE`).Scan(&differ)
	if differ > 0 {
		return fmt.Errorf("the shop and the supplier disagree about %d vouchers", differ)
	}
	return err
}
