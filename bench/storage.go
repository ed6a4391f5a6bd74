package main

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
)

// keySize empties the table of keys, and lets the server fill it. The size includes the
// indexes.
func keySize(ctx context.Context, c *client) ([]float64, error) {
	_, emptied := c.db.Exec(ctx, `TRUNCATE idempotency_keys`)
	_, filled := steady(newOrders(products), 6**duration)(ctx, c)
	var size float64
	err := c.db.QueryRow(ctx, `SELECT pg_total_relation_size('idempotency_keys') / count(*) FROM idempotency_keys`).Scan(&size)
	return []float64{size}, errors.Join(emptied, filled, err)
}

// compareClearedKeys compares two shops with the same orders. One has many keys whose
// responses were cleared, and the other has few.
func compareClearedKeys(ctx context.Context, shops ...*shop) error {
	clearing := &table{title: "Clearing responses", rounds: 1, columns: []string{"Seconds", "Peak memory, MiB", "Orders meanwhile: p99, ms"}}
	rates := &table{title: "Cleared keys", rounds: *rounds, ratio: "More / this", columns: steadyColumns}
	storage := &table{title: "Storage of cleared keys", rounds: 1, columns: []string{"Bytes for each key"}}

	for i, keys := range []int{*many, *few} {
		s, name := shops[i], format(float64(keys))+" cleared"
		if _, err := s.db.Exec(ctx, `TRUNCATE idempotency_keys`); err != nil {
			return err
		}
		srv, err := s.startWarm(ctx, service, near, 5**duration)
		if err != nil {
			return err
		}
		clearing.add("cleared", "100 orders a second", name, func(ctx context.Context) ([]float64, error) { return s.addAndClear(ctx, keys) })
		rates.add("cleared", "Spread", name, srv.job(steady(newOrders(products), *duration)))
	}
	storage.add("cleared", "Spread", service, shops[1].clearedKeySize)
	return measureAll(ctx, clearing, rates, storage)
}

// addAndClear adds keys with expired responses. A server then clears them while it takes
// orders.
func (s *shop) addAndClear(ctx context.Context, keys int) ([]float64, error) {
	_, err := s.db.Exec(ctx, `
		INSERT INTO idempotency_keys (caller, key, fingerprint, state, status, content_type, location, body, header, expires_at, reap_after)
		SELECT 'member:' || 1 + i % $2, gen_random_uuid(), sha256(i::text::bytea), 'completed', 201, 'application/json',
		       '/v1/orders/ord_' || lpad(i::text, 12, '0'), rpad('{}', 400)::bytea, '', at, at
		FROM generate_series(1, $1::int) AS i, LATERAL (SELECT now() - interval '1 day' + i * interval '1 ms') AS given (at)`, keys, members)
	if err != nil {
		return nil, err
	}
	srv, err := s.start(service, near, "IDEMPOTENCY_TTL=1s") // With this setting, it starts clearing within a second.
	if err != nil {
		return nil, err
	}
	defer srv.stop()

	figures, err := srv.job(func(ctx context.Context, c *client) ([]float64, error) {
		during, end := context.WithCancel(ctx)
		var meanwhile errgroup.Group
		var peak float64
		meanwhile.Go(func() (err error) { peak, err = c.peakMemory(during); return err })
		meanwhile.Go(func() error {
			return offer(during, 100, func(due time.Time) error {
				defer c.noteTime(due)
				_, err := c.send(ctx, newOrders(products)())
				return err
			})
		})
		start := time.Now()
		for left := true; left && err == nil; time.Sleep(time.Second) {
			err = s.db.QueryRow(ctx, `SELECT coalesce(min(reap_after) < now() - interval '1 hour', false) FROM idempotency_keys`).Scan(&left)
		}
		elapsed := time.Since(start)
		end()
		err = errors.Join(err, meanwhile.Wait())
		return []float64{elapsed.Seconds(), peak, p99(c.times)}, err
	})(ctx)

	for _, sql := range []string{`VACUUM ANALYZE idempotency_keys`, `CHECKPOINT`} {
		if err == nil {
			_, err = s.db.Exec(ctx, sql)
		}
	}
	return figures, err
}

// clearedKeySize is how much the table and its indexes grow for each key, over ten days of
// keys. The first day is left out, because later responses reuse the space of that day's
// responses.
func (s *shop) clearedKeySize(ctx context.Context) ([]float64, error) {
	var bytes, keys [11]float64
	_, err := s.db.Exec(ctx, `TRUNCATE idempotency_keys`)
	for day := 0; day < len(keys) && err == nil; day++ {
		if _, err = s.addAndClear(ctx, *few/5); err == nil {
			err = s.db.QueryRow(ctx, `SELECT pg_total_relation_size('idempotency_keys'), count(*) FROM idempotency_keys`).Scan(&bytes[day], &keys[day])
		}
	}
	return []float64{(bytes[10] - bytes[0]) / (keys[10] - keys[0])}, err
}
