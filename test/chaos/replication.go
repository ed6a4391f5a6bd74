package main

import (
	"context"
	"fmt"
	"strconv"
	"time"
)

// This file has the faults of the shop's database. Each function returns when the database can
// commit again.

func (c *cluster) crashPrimary(ctx context.Context) error {
	primary := c.containers[c.primary]
	if err := c.breakAndRepair(ctx, []string{"kill", primary}, 0, []string{"start", primary}); err != nil {
		return err
	}
	return c.awaitStandby(ctx)
}

// stallStandby stops the primary's WAL sender for a while. It would not be enough to pause the
// standby, because its kernel would still receive WAL.
func (c *cluster) stallStandby(ctx context.Context, lasting time.Duration) (resume func() error, err error) {
	sender, err := c.sql(ctx, `SELECT pid FROM pg_stat_replication WHERE application_name = 'standby'`)
	if err != nil {
		return nil, err
	}
	signal := func(name string) error { return c.shell(ctx, c.primary, "kill -"+name+" "+sender) }
	if err := signal("STOP"); err != nil {
		return nil, err
	}
	// A commit that waits for the standby is invisible, and keeps its locks. So for half of the
	// time, cancel those waits. Resends and workers can then see such commits.
	for half := time.Now().Add(lasting / 2); time.Now().Before(half); {
		if _, err := c.sql(ctx, `SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`); err != nil {
			return nil, err
		}
		_ = pause(ctx, 300*time.Millisecond) // the next step fails if ctx has ended
	}
	return func() error { return signal("CONT") }, pause(ctx, lasting/2)
}

// promote kills the primary, promotes the standby, and restarts the old primary as the new
// standby. It returns the number of keys that had committed only on the old primary.
func (c *cluster) promote(ctx context.Context) (leftBehind int, err error) {
	before, err := c.count(ctx, `idempotency_keys`)
	if err != nil {
		return 0, err
	}
	if _, err := c.docker(ctx, "kill", c.containers[c.primary]); err != nil {
		return 0, err
	}
	c.primary, c.standby = c.standby, c.primary
	if err := c.shell(ctx, c.primary, "pg_ctl promote"); err != nil {
		return 0, err
	}
	after, err := c.count(ctx, `idempotency_keys`)
	if err != nil {
		return 0, err
	}

	// Requests reach the new primary at once, while it still has no standby.
	repoint := fmt.Sprintf("sed -i s/host=%s/host=%s/ /opt/chaos/pgbouncer.ini && kill -HUP 1", c.standby, c.primary)
	if err := c.shell(ctx, "pgbouncer", repoint); err != nil {
		return 0, err
	}
	if _, err := c.docker(ctx, "start", c.containers[c.standby]); err != nil {
		return 0, err
	}
	return before - after, c.awaitStandby(ctx)
}

func (c *cluster) awaitStandby(ctx context.Context) error {
	return c.await(ctx, c.primary, `psql -Atc "SELECT state FROM pg_stat_replication WHERE application_name = 'standby'" | grep streaming`)
}

// count counts rows on the primary.
func (c *cluster) count(ctx context.Context, from string) (int, error) {
	n, err := c.sql(ctx, `SELECT count(*) FROM `+from)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(n)
}

func (c *cluster) sql(ctx context.Context, query string) (string, error) {
	return c.docker(ctx, "exec", c.containers[c.primary], "psql", "-Atc", query)
}
