// Command chaos breaks a small cluster of shops under load, and then compares
// what its clients were told with what the database holds. Run it from the
// project's root, with `make chaos`. It touches only containers that it started.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// requestTimeout is the servers' REQUEST_TIMEOUT. It is short so that a fault
// of a few seconds outlasts it.
const requestTimeout = 4 * time.Second

var (
	wantIntents = flag.Int64("intents", 100_000, "go on until this many intents have settled")
	wantFaults  = flag.Int64("faults", 100, "and until this many faults have been caused")
	timeLimit   = flag.Duration("limit", 20*time.Minute, "fail if the run takes longer")
	seed        = flag.Uint64("seed", 1, "chooses the intents and the faults")
	buggyClient = flag.Bool("buggy-client", false, "make a new key for each attempt, and succeed only if doubles are found")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, *timeLimit)
	defer cancel()

	fmt.Println("building and starting the cluster")
	cluster := newCluster(ctx)
	defer cluster.remove()
	if err := cluster.start(ctx); err != nil {
		return err
	}
	load := newLoad(cluster.url, cluster.secret)
	if err := load.setUp(ctx); err != nil {
		return err
	}

	faults := &saboteur{cluster: cluster, caused: map[string]int{}}
	enough := func() bool { return load.intents.Load() >= *wantIntents && faults.total.Load() >= *wantFaults }
	var memory []float64

	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return load.run(groupCtx, enough) })
	group.Go(func() error { return faults.run(groupCtx, enough) })
	group.Go(func() error {
		for second := 1; !enough() && pause(groupCtx, time.Second) == nil; second++ {
			if mib, ok := cluster.memory(groupCtx); ok {
				memory = append(memory, mib)
			}
			if second%10 == 0 {
				fmt.Printf("%7d intents %8d requests %4d faults\n", load.intents.Load(), load.requests.Load(), faults.total.Load())
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}

	result, err := judge(ctx, cluster, load, faults, memory)
	if err != nil {
		return err
	}
	result.print()
	if !*buggyClient {
		return result.verdict()
	}
	if result.doubled == 0 {
		return errors.New("the buggy client doubled nothing, so the checker is blind")
	}
	fmt.Println("\nas it should, the checker caught the client that makes a new key for each attempt")
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
