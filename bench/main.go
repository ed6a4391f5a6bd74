// Command bench measures what the idempotency key costs. Run it with
// `make bench`; docs/performance.md explains the method.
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
)

const (
	connections = 32
	members     = 10_000
	products    = 1_000
	price       = 10
	secret      = "a secret for the benchmark, and nothing else"
)

// The contenders.
const (
	floor       = "floor"
	floorAt16   = "floor, 16 connections" // as many as a server's pool has
	unprotected = "unprotected"
	batched     = "unprotected, batched" // the service with only its key taken out
	lookUp      = "look up, then save"
	service     = "service"
)

var (
	rounds   = flag.Int("rounds", 3, "how many times to run each measurement")
	duration = flag.Duration("duration", 2*time.Second, "how long each one runs")
	few      = flag.Int("few", 100_000, "orders and keys stored at the start")
	many     = flag.Int("many", 1_000_000, "the same, for the comparison of sizes; 0 leaves it out")
	chart    = flag.String("chart", "", "write an SVG chart to this file")
	baseline = flag.String("baseline", "", "serve this contender instead; the benchmark starts itself this way")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	job := run
	if *baseline != "" {
		job = serveBaseline
	}
	if err := job(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if *rounds < 1 || *duration < time.Second {
		return errors.New("it needs at least one round, of at least a second")
	}
	report := &report{}
	if err := compareDesigns(ctx, report); err != nil {
		return err
	}
	if *many > 0 {
		if err := compareSizes(ctx, report); err != nil {
			return err
		}
	}
	report.print()
	if *chart != "" {
		return os.WriteFile(*chart, report.svg(), 0o644)
	}
	return nil
}

func compareDesigns(ctx context.Context, report *report) error {
	shop, err := openShop(ctx, *few, unprotected, batched, lookUp, service)
	if err != nil {
		return err
	}
	defer shop.close()
	if report.setting, err = shop.describe(ctx); err != nil {
		return err
	}
	recorded, err := recordOrder(ctx, shop)
	if err != nil {
		return err
	}

	var all []*measurement
	add := func(workload, contender string, run runner) {
		all = append(all, &measurement{workload: workload, contender: contender, run: run})
	}

	for i, workload := range []string{"spread", "hot product"} {
		among := []int{products, 1}[i]
		add(workload, floor, recorded.orders(connections, among))
		add(workload, floorAt16, recorded.orders(16, among))
		for _, name := range []string{unprotected, batched, lookUp, service} {
			add(workload, name, shop.servers[name].drive(newOrders(among)))
		}
	}
	// The unprotected handler has no replays: it would buy again.
	add("replays", floor, recorded.replays())
	for _, name := range []string{lookUp, service} {
		add("replays", name, shop.servers[name].drive(replays(*few)))
	}
	for _, name := range []string{unprotected, lookUp, service} {
		add("storm of twins", name, shop.duringStorm(name, shop.servers[name].drive(newOrders(products))))
	}

	if err := report.interleave(ctx, all, 6*time.Second); err != nil {
		return err
	}
	if report.heapOnly, err = shop.heapOnlyShare(ctx); err != nil {
		return err
	}
	if report.bytesPerKey, err = shop.bytesPerKey(ctx); err != nil {
		return err
	}
	report.memory = shop.servers[service].peakMemory
	return shop.audit(ctx)
}

func compareSizes(ctx context.Context, report *report) error {
	sizes := []int{*few, *many}
	var shops []*shop
	for _, size := range sizes {
		shop, err := openShop(ctx, size, service)
		if err != nil {
			return err
		}
		defer shop.close()
		shops = append(shops, shop)
	}

	var all []*measurement
	for _, name := range sizeWorkloads {
		for i, size := range sizes {
			work := map[string]workload{"orders": newOrders(products), "first pages": pages(size, false), "deep pages": pages(size, true)}[name]
			all = append(all, &measurement{workload: name, contender: stored(size), run: shops[i].servers[service].drive(work)})
		}
	}
	if err := report.interleave(ctx, all, 20*time.Second); err != nil { // there are ten times the buffers to touch
		return err
	}
	report.memory = max(report.memory, shops[1].servers[service].peakMemory)
	return errors.Join(shops[0].audit(ctx), shops[1].audit(ctx))
}

var sizeWorkloads = []string{"orders", "first pages", "deep pages"}

func stored(size int) string { return fmt.Sprint(size, " stored") }
