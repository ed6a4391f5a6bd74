// Command bench measures what the idempotency key costs, and how the shop behaves under
// overload. Run it with `make bench`. docs/performance.md explains the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A contender is a server that is measured. A link is the network path from a server to its
// database.
const (
	service         = "service"
	unprotected     = "unprotected"
	lookUp          = "look up, then save"
	processingFirst = "commit the key first"
	middleware      = "a 50 ms handler"
	other           = "other server"

	near, far = "loopback", "1 ms"
)

var (
	designs = []string{service, unprotected, lookUp, processingFirst}
	links   = []string{near, far}
	parts   = []string{"spread", "hot", "replays", "storm", "sale", "overload", "vouchers", "storage", "sizes", "cleared", "middleware"}

	rounds      = flag.Int("rounds", 7, "how many times to run each measurement; the long ones run a third as often")
	duration    = flag.Duration("duration", time.Second, "how long each steady one runs")
	few         = flag.Int("few", 100_000, "orders and keys stored at the start")
	many        = flag.Int("many", 1_000_000, "the same, for the comparisons of sizes and of cleared keys; 0 leaves them out")
	only        = flag.String("only", strings.Join(parts, ","), "the parts to run")
	otherBinary = flag.String("server", "", "another server binary, to run as one more contender")
	baseline    = flag.String("baseline", "", "serve this contender instead; the benchmark starts itself this way")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	job := run
	if *baseline == middleware {
		job = serveMiddleware
	} else if *baseline != "" {
		job = serveBaseline
	}
	if err := job(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if *rounds < 1 || *duration < time.Second || *few < 1000 {
		return errors.New("it needs at least one round, of at least a second, and 1,000 stored orders")
	}
	for part := range strings.SplitSeq(*only, ",") {
		if !slices.Contains(parts, strings.TrimSpace(part)) {
			return fmt.Errorf("-only names %q; the parts are %s", part, strings.Join(parts, ", "))
		}
	}
	err := withShop(ctx, *few, func(s *shop) error { return compareDesigns(ctx, s) })
	if err == nil && wanted("sizes") && *many > 0 {
		err = withTwoShops(ctx, *many, compareSizes)
	}
	if err == nil && wanted("cleared") && *many > 0 {
		err = withTwoShops(ctx, *few, compareClearedKeys)
	}
	return err
}

// withTwoShops calls use with a shop of this many orders, and one of the usual size.
func withTwoShops(ctx context.Context, orders int, use func(context.Context, ...*shop) error) error {
	return withShop(ctx, *few, func(usual *shop) error {
		return withShop(ctx, orders, func(s *shop) error { return use(ctx, s, usual) })
	})
}

func wanted(part string) bool { return strings.Contains(*only, part) }

func compareDesigns(ctx context.Context, s *shop) error {
	contenders := designs
	if *otherBinary != "" {
		contenders = slices.Concat(designs, []string{other})
	}
	long := (*rounds + 2) / 3
	rates := &table{title: "Steady load", rounds: *rounds, ratio: "Service / this", columns: steadyColumns}
	sales := &table{title: "A sale", rounds: long, ratio: "Time: service / this", columns: saleColumns}
	floods := &table{title: "Overload", rounds: long, columns: overloadColumns}
	vouchers := &table{title: "Vouchers", rounds: long, columns: voucherColumns}
	if *otherBinary != "" {
		vouchers.ratio = "p50: service / this"
	}
	adopted := &table{title: "The middleware at twice its capacity", rounds: long, columns: overloadColumns}
	storage := &table{title: "Storage", rounds: 1, columns: []string{"Bytes for each key"}}

	for _, link := range links {
		for _, name := range contenders {
			srv, err := s.startWarm(ctx, name, link, 3**duration)
			if err != nil {
				return err
			}
			rates.add("spread", "Spread, "+link, name, srv.job(steady(newOrders(products), *duration)))
			rates.add("hot", "Hot product, "+link, name, srv.job(steady(newOrders(1), *duration)))
			if name != unprotected { // Without a key, a resend would buy again.
				rates.add("replays", "Replays, "+link, name, srv.job(steady(replays(*few), *duration)))
			}
			rates.add("storm", "Storm of twins, "+link, name, srv.job(storms))
			if link == far {
				sales.add("sale", "Sale, "+link, name, srv.job(sale))
			}
			if link == far && name != other {
				floods.add("overload", "Spread, "+link, name, srv.job(overload(3, 8**duration)))
			}
			if name == service || name == other {
				vouchers.add("vouchers", "Vouchers, "+link, name, s.vouchers(name, link))
			}
			if link == near && name == service {
				storage.add("storage", "Spread", name, srv.job(keySize))
			}
		}
	}
	if wanted("middleware") {
		srv, err := s.startWarm(ctx, middleware, near, *duration)
		if err != nil {
			return err
		}
		adopted.add("middleware", "Spread, "+near, middleware, srv.job(overload(2, 15**duration)))
	}
	// The order matters. A sale would raise the memory that the overload measures, and storage
	// removes the keys that replays need.
	if err := measureAll(ctx, rates, floods, adopted, sales, vouchers, storage); err != nil {
		return err
	}
	return s.describe(ctx)
}

func compareSizes(ctx context.Context, shops ...*shop) error {
	sizes := &table{title: "A larger shop", rounds: *rounds, ratio: "Larger / this", columns: steadyColumns}
	for _, s := range shops {
		srv, err := s.startWarm(ctx, service, near, 15**duration) // A larger shop takes longer to warm up.
		if err != nil {
			return err
		}
		name := format(float64(s.seeded)) + " stored"
		sizes.add("sizes", "Spread", name, srv.job(steady(newOrders(products), *duration)))
		sizes.add("sizes", "First pages", name, srv.job(steady(pages(s.seeded, false), *duration)))
		sizes.add("sizes", "Deep pages", name, srv.job(steady(pages(s.seeded, true), *duration)))
	}
	return sizes.measure(ctx)
}
