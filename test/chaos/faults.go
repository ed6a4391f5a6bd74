package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

type span struct{ from, to time.Time }

// A faultInjector causes one fault at a time, and repairs it before the next.
type faultInjector struct {
	*cluster
	total      atomic.Int64
	caused     map[string]int
	outages    []span // The shop's database could not commit during these spans.
	leftBehind int    // keys that only a replaced primary had
}

var faultKinds = []string{
	"kill", "pause", "cut off", "restart",
	"crash PostgreSQL", "stall the standby", "promote",
	"kill the supplier", "pause the supplier",
}

func (s *faultInjector) run(ctx context.Context, enough func() bool) error {
	random := rand.New(rand.NewPCG(*seed, 0))
	for {
		// Each round has every kind of fault in random order, so even a short run has them all.
		for _, i := range random.Perm(len(faultKinds)) {
			if err := pause(ctx, 3*time.Second); err != nil || enough() {
				return err
			}
			// Some faults end before the servers' timeouts do, and some after.
			lasting := time.Duration((0.1 + 1.2*random.Float64()) * float64(requestTimeout))
			if err := s.cause(ctx, faultKinds[i], random, lasting); err != nil {
				return fmt.Errorf("%s: %w", faultKinds[i], err)
			}
			s.caused[faultKinds[i]]++
			s.total.Add(1)
		}
	}
}

func (s *faultInjector) cause(ctx context.Context, kind string, random *rand.Rand, lasting time.Duration) error {
	supplier := s.containers["supplier"]
	switch kind {
	case "kill the supplier": // Sometimes this lasts longer than SUPPLIER_PATIENCE.
		if err := s.breakAndRepair(ctx, []string{"kill", supplier}, 2*lasting, []string{"start", supplier}); err != nil {
			return err
		}
		return s.await(ctx, "supplier", `bash -c "</dev/tcp/127.0.0.1/8080"`)
	case "pause the supplier":
		return s.breakAndRepair(ctx, []string{"pause", supplier}, 2*lasting, []string{"unpause", supplier})
	case "crash PostgreSQL", "stall the standby", "promote":
		down := time.Now()
		err := s.breakDatabase(ctx, kind, lasting)
		s.outages = append(s.outages, span{down, time.Now()})
		return err
	}
	return s.breakServer(ctx, kind, random, lasting)
}

func (s *faultInjector) breakDatabase(ctx context.Context, kind string, lasting time.Duration) error {
	switch kind {
	case "crash PostgreSQL":
		return s.crashPrimary(ctx)
	case "stall the standby":
		resume, err := s.stallStandby(ctx, 1500*time.Millisecond+lasting)
		if err != nil {
			return err
		}
		return resume()
	}
	// The stall is long enough for the servers to give up on their commits. The clients' resends
	// then find responses that only the primary has.
	if _, err := s.stallStandby(ctx, 2*requestTimeout+2*time.Second); err != nil {
		return err
	}
	keys, err := s.promote(ctx)
	s.leftBehind += keys
	return err
}

func (s *faultInjector) breakServer(ctx context.Context, kind string, random *rand.Rand, lasting time.Duration) (err error) {
	servers := []string{"server1", "server2", "server3"}
	if kind == "kill" || kind == "restart" {
		servers = servers[1:] // server1 is never restarted, so that a memory leak would show.
	}
	service := servers[random.IntN(len(servers))]
	server, network := s.containers[service], s.project+"_default"

	switch kind {
	case "kill":
		err = s.breakAndRepair(ctx, []string{"kill", server}, lasting/4, []string{"start", server})
	case "pause":
		err = s.breakAndRepair(ctx, []string{"pause", server}, lasting, []string{"unpause", server})
	case "cut off":
		err = s.breakAndRepair(ctx, []string{"network", "disconnect", network, server}, lasting,
			[]string{"network", "connect", "--alias", service, network, server})
	case "restart":
		err = s.breakAndRepair(ctx, []string{"stop", server}, 0, []string{"start", server})
	}
	if err != nil {
		return err
	}
	return s.await(ctx, service, "/opt/chaos/server healthcheck")
}

func (c *cluster) breakAndRepair(ctx context.Context, fault []string, lasting time.Duration, repair []string) error {
	if _, err := c.docker(ctx, fault...); err != nil {
		return err
	}
	if err := pause(ctx, lasting); err != nil {
		return err
	}
	_, err := c.docker(ctx, repair...)
	return err
}
