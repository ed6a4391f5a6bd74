package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

type span struct{ from, to time.Time }

// A saboteur causes one fault at a time, and mends each before the next.
type saboteur struct {
	*cluster
	total      atomic.Int64
	caused     map[string]int
	outages    []span // when the shop's database could not commit
	leftBehind int    // keys that only a replaced primary had
}

var faultKinds = []string{
	"kill", "pause", "cut off", "restart",
	"crash PostgreSQL", "stall the standby", "promote",
	"kill the supplier", "pause the supplier",
}

func (s *saboteur) run(ctx context.Context, enough func() bool) error {
	random := rand.New(rand.NewPCG(*seed, 0))
	for {
		// Shuffled rounds, so that even a short run has every kind.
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

func (s *saboteur) cause(ctx context.Context, kind string, random *rand.Rand, lasting time.Duration) error {
	supplier := s.containers["supplier"]
	switch kind {
	case "kill the supplier": // at times for longer than SUPPLIER_PATIENCE
		if err := s.breakAndMend(ctx, []string{"kill", supplier}, 2*lasting, []string{"start", supplier}); err != nil {
			return err
		}
		return s.await(ctx, "supplier", `bash -c "</dev/tcp/127.0.0.1/8080"`)
	case "pause the supplier":
		return s.breakAndMend(ctx, []string{"pause", supplier}, 2*lasting, []string{"unpause", supplier})
	case "crash PostgreSQL", "stall the standby", "promote":
		down := time.Now()
		err := s.breakDatabase(ctx, kind, lasting)
		s.outages = append(s.outages, span{down, time.Now()})
		return err
	}
	return s.breakServer(ctx, kind, random, lasting)
}

func (s *saboteur) breakDatabase(ctx context.Context, kind string, lasting time.Duration) error {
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
	// Long enough for the servers to give up on their commits, and for the clients'
	// resends to find answers that only the primary has.
	if _, err := s.stallStandby(ctx, 2*requestTimeout+2*time.Second); err != nil {
		return err
	}
	keys, err := s.promote(ctx)
	s.leftBehind += keys
	return err
}

func (s *saboteur) breakServer(ctx context.Context, kind string, random *rand.Rand, lasting time.Duration) (err error) {
	servers := []string{"server1", "server2", "server3"}
	if kind == "kill" || kind == "restart" {
		servers = servers[1:] // server1's process lives through the run, so that a leak would show
	}
	service := servers[random.IntN(len(servers))]
	server, network := s.containers[service], s.project+"_default"

	switch kind {
	case "kill":
		err = s.breakAndMend(ctx, []string{"kill", server}, lasting/4, []string{"start", server})
	case "pause":
		err = s.breakAndMend(ctx, []string{"pause", server}, lasting, []string{"unpause", server})
	case "cut off":
		err = s.breakAndMend(ctx, []string{"network", "disconnect", network, server}, lasting,
			[]string{"network", "connect", "--alias", service, network, server})
	case "restart":
		err = s.breakAndMend(ctx, []string{"stop", server}, 0, []string{"start", server})
	}
	if err != nil {
		return err
	}
	return s.await(ctx, service, "/opt/chaos/server healthcheck")
}

func (c *cluster) breakAndMend(ctx context.Context, fault []string, lasting time.Duration, repair []string) error {
	if _, err := c.docker(ctx, fault...); err != nil {
		return err
	}
	if err := pause(ctx, lasting); err != nil {
		return err
	}
	_, err := c.docker(ctx, repair...)
	return err
}
