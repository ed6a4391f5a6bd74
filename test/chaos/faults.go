package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
)

type span struct{ from, to time.Time }

// A saboteur causes one fault at a time, and mends each before the next.
type saboteur struct {
	cluster *cluster
	total   atomic.Int64
	caused  map[string]int
	outages []span // when PostgreSQL was down
}

var faultKinds = []string{"kill", "pause", "cut off", "restart", "crash PostgreSQL"}

func (s *saboteur) run(ctx context.Context, enough func() bool) error {
	random := rand.New(rand.NewPCG(*seed, 0))
	for {
		// Shuffled rounds, so that even a short run has every kind.
		for _, i := range random.Perm(len(faultKinds)) {
			if err := pause(ctx, 1500*time.Millisecond); err != nil || enough() {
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
	servers := []string{"server1", "server2", "server3"}
	if slices.Contains([]string{"kill", "restart"}, kind) {
		servers = servers[1:] // server1's process lives through the run, so that a leak would show
	}
	service := servers[random.IntN(len(servers))]
	server, db, network := s.cluster.containers[service], s.cluster.containers["db"], s.cluster.project+"_default"

	switch kind {
	case "kill":
		return s.breakAndMend(ctx, []string{"kill", server}, lasting/4, []string{"start", server})
	case "pause":
		return s.breakAndMend(ctx, []string{"pause", server}, lasting, []string{"unpause", server})
	case "cut off":
		return s.breakAndMend(ctx, []string{"network", "disconnect", network, server}, lasting,
			[]string{"network", "connect", "--alias", service, network, server})
	case "restart":
		return s.breakAndMend(ctx, []string{"stop", server}, 0, []string{"start", server})
	}

	down := time.Now()
	err := s.breakAndMend(ctx, []string{"kill", db}, 0, []string{"start", db})
	for err == nil {
		if _, notYet := s.cluster.docker(ctx, "exec", db, "pg_isready", "--host=127.0.0.1"); notYet == nil {
			break
		}
		err = pause(ctx, 50*time.Millisecond)
	}
	s.outages = append(s.outages, span{down, time.Now()})
	return err
}

func (s *saboteur) breakAndMend(ctx context.Context, fault []string, lasting time.Duration, repair []string) error {
	if _, err := s.cluster.docker(ctx, fault...); err != nil {
		return err
	}
	if err := pause(ctx, lasting); err != nil {
		return err
	}
	_, err := s.cluster.docker(ctx, repair...)
	return err
}
