package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/audit"
	"example.com/pointshop/internal/database"
)

type result struct {
	load   *load
	faults *saboteur

	lost        int // effects that a client was told of, and the database lacks
	doubled     int // effects in the database beyond those that clients were told of
	broken      []string
	longestWait time.Duration

	memoryEarly, memoryLate, memoryPeak float64
}

func judge(ctx context.Context, c *cluster, l *load, faults *saboteur, memory []float64) (result, error) {
	r := result{load: l, faults: faults}

	address, err := c.docker(ctx, "port", c.containers["db"], "5432")
	if err != nil {
		return r, err
	}
	pool, err := database.Open(ctx, "postgres://shop:demo-password@"+address+"/shop?sslmode=disable")
	if err != nil {
		return r, err
	}
	defer pool.Close()

	rows, _ := pool.Query(ctx, `
		SELECT 'grant', member_id, id, amount FROM point_entries WHERE kind = 'grant'
		UNION ALL SELECT 'placed', member_id, order_id, -amount FROM point_entries WHERE kind = 'debit'
		UNION ALL SELECT 'cancelled', member_id, order_id, amount FROM point_entries WHERE kind = 'refund'
		UNION ALL SELECT 'shipped', member_id, id, unit_price * quantity FROM orders WHERE status = 'shipped'`)
	var e effect
	_, err = pgx.ForEachRow(rows, []any{&e.kind, &e.member, &e.id, &e.points}, func() error {
		l.told[e]--
		return nil
	})
	if err != nil {
		return r, err
	}
	for _, surplus := range l.told {
		r.lost += max(surplus, 0)
		r.doubled += max(-surplus, 0)
	}

	for _, wait := range l.waits {
		r.longestWait = max(r.longestWait, longestWhileUp(wait, faults.outages))
	}
	if n := len(memory); n >= 4 { // the first quarter is warm-up
		r.memoryEarly, r.memoryLate, r.memoryPeak = median(memory[n/4:n/2]), median(memory[n*3/4:]), slices.Max(memory)
	}

	// The audit ties balances, orders and stock to the entries that were just compared.
	r.broken, err = audit.Run(ctx, pool)
	return r, err
}

// longestWhileUp returns the longest stretch of wait during which PostgreSQL was up.
func longestWhileUp(wait span, outages []span) (longest time.Duration) {
	for _, outage := range outages {
		if outage.to.After(wait.from) && outage.from.Before(wait.to) {
			longest = max(longest, outage.from.Sub(wait.from))
			wait.from = outage.to
		}
	}
	return max(longest, wait.to.Sub(wait.from))
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func (r result) print() {
	var kinds []string
	for _, kind := range faultKinds {
		kinds = append(kinds, fmt.Sprint(r.faults.caused[kind], " ", kind))
	}
	fmt.Printf(`
intents        %d (%d refused)
requests       %d (%d replayed)
faults         %d (%s)
lost           %d
doubled        %d
disagreements  %d
500s           %d
broken rules   %d
longest wait   %.1f s with the database up (limit %s)
memory         %.1f MiB early, %.1f late, %.1f at most
`,
		r.load.intents.Load(), r.load.refusals, r.load.requests.Load(), r.load.replays.Load(),
		r.faults.total.Load(), strings.Join(kinds, ", "), r.lost, r.doubled, r.load.disagreements, r.load.internalErrors.Load(),
		len(r.broken), r.longestWait.Seconds(), 2*requestTimeout, r.memoryEarly, r.memoryLate, r.memoryPeak)
}

func (r result) verdict() error {
	failures := r.broken
	check := func(ok bool, failure string) {
		if !ok {
			failures = append(failures, failure)
		}
	}
	check(r.lost == 0 && r.doubled == 0, "the database disagrees with what clients were told")
	check(r.load.disagreements == 0, "copies of one request got different final answers")
	check(r.load.internalErrors.Load() == 0, "a fault was answered with 500 instead of 503")
	check(r.longestWait <= 2*requestTimeout, "a key went unanswered for too long")
	check(r.memoryPeak > 0, "the run was too short to measure memory")
	check(r.memoryLate <= 1.25*r.memoryEarly, "memory grew by more than a quarter")

	if len(failures) > 0 {
		return errors.New(strings.Join(failures, "; "))
	}
	return nil
}
