// Command chaos breaks a small cluster of shops under load. It then compares what the clients
// were told with the shop's database and the supplier's database. Run it from the project's
// root, with `make chaos`. It touches only containers that it started.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// requestTimeout is the servers' REQUEST_TIMEOUT. It is short, so that a fault of a few
// seconds lasts longer than a request.
const requestTimeout = 4 * time.Second

var (
	wantIntents = flag.Int64("intents", 100_000, "go on until this many intents have settled")
	wantFaults  = flag.Int64("faults", 100, "and until this many faults have been caused; one in nine is a promotion")
	timeLimit   = flag.Duration("limit", 40*time.Minute, "fail if the run takes longer")
	seed        = flag.Uint64("seed", 1, "chooses the intents and the faults")

	// Each of these breaks a rule on purpose, to show that the judge can fail.
	buggyClient  = flag.Bool("buggy-client", false, "make a new key for each attempt, and succeed only if doubles are found")
	asyncStandby = flag.Bool("async-standby", false, "commit without the standby, and succeed only if losses are found")
	forgetful    = flag.Bool("forget-keys", false, "delete a key with its response, and succeed only if a resend is found to have run again")
	falseVoids   = flag.Bool("false-voids", false, "have the supplier confirm voids that it does not keep, and succeed only if that is found")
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
	load := &load{client: newClient(cluster.url, cluster.secret)}
	if err := load.setUp(ctx); err != nil {
		return err
	}

	if *forgetful {
		if err := cluster.read(ctx, cluster.primary, "shop", forgetKeys); err != nil {
			return err
		}
	}
	supplierBooks, err := cluster.connect(ctx, "supplier-db", "postgres")
	if err != nil {
		return err
	}
	defer supplierBooks.Close()

	// The operator keeps working after the load has ended, until no order is pending.
	operating, goHome := context.WithCancel(ctx)
	defer goHome()
	operated := make(chan error, 1)
	go func() { operated <- load.operate(operating, supplierBooks) }()

	faults := &faultInjector{cluster: cluster, caused: map[string]int{}}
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

	fmt.Println("waiting for the last vouchers")
	if err := awaitVouchers(ctx, cluster); err != nil {
		return err
	}
	goHome()
	if err := <-operated; !errors.Is(err, context.Canceled) {
		return fmt.Errorf("the operator: %w", err)
	}
	books, err := readBooks(ctx, cluster)
	if err != nil {
		return err
	}
	result := judge(evidence{load.history, books, faults.outages, faults.caused["promote"], faults.leftBehind, memory})
	report(load, faults, result)

	switch {
	case *buggyClient:
		return expect(result, doubled)
	case *asyncStandby:
		return expect(result, lost, forgotten, noOrder)
	case *forgetful:
		return expect(result, ranAgain, doubled, forgotten)
	case *falseVoids:
		return expect(result, both)
	}
	return result.verdict()
}

func report(l *load, s *faultInjector, r result) {
	line := func(name, format string, args ...any) { fmt.Printf("%-20s%s\n", name, fmt.Sprintf(format, args...)) }
	list := func(counts map[string]int, names []string) string {
		var parts []string
		for _, name := range names {
			parts = append(parts, fmt.Sprint(counts[name], " ", name))
		}
		return strings.Join(parts, ", ")
	}
	fmt.Println()
	line("intents", "%d (%d refused)", l.intents.Load(), int(l.intents.Load())-len(l.told))
	line("succeeded", "%s", list(r.happened, requestKinds))
	line("vouchers", "%s", list(r.happened, voucherEnds))
	line("requests", "%d (%d replayed)", l.requests.Load(), l.replays.Load())
	line("late resends", "%d (%d after the response was cleared)", len(l.late), r.happened[clearedKey])
	line("faults", "%d (%s)", s.total.Load(), list(s.caused, faultKinds))
	line("left behind", "%d keys that only a replaced primary had", s.leftBehind)
	for _, violation := range violations {
		line(violation, "%d", len(r.found[violation]))
	}
	line("longest hold", "%.1f s with the database up (limit %s)", r.longestHold.Seconds(), holdLimit)
	line("longest wait", "%.1f s with the database up (limit %s)", r.longestWait.Seconds(), waitLimit)
	line("memory", "%.1f MiB early, %.1f late, %.1f at most", r.memoryEarly, r.memoryLate, r.memoryPeak)
}

// expect judges a run that broke a rule on purpose. It fails unless the judge found these
// violations.
func expect(r result, violations ...string) error {
	for _, violation := range violations {
		if len(r.found[violation]) == 0 {
			return fmt.Errorf("a rule was broken on purpose, and the judge counted 0 under %q", violation)
		}
	}
	fmt.Println("\nas it should, the judge caught the rule that was broken on purpose")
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
