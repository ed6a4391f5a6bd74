package main

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/audit"
	"example.com/pointshop/internal/database"
	"example.com/pointshop/migrations"
)

//go:embed seed.sql
var seedSQL string

// A shop is a seeded database of the benchmark's own, and the servers on it.
type shop struct {
	seeded  int
	db      *pgxpool.Pool
	urls    map[string]string // by link
	relay   relay
	servers []*server
}

// withShop creates a shop and calls use. Afterwards it audits the shop and removes it.
func withShop(ctx context.Context, orders int, use func(*shop) error) error {
	direct, err := url.Parse(os.Getenv("DATABASE_URL"))
	if err != nil || direct.Port() == "" {
		return errors.New("DATABASE_URL is not a URL with a port; run this with `make bench`")
	}
	admin, err := database.Open(ctx, direct.String())
	if err != nil {
		return err
	}
	defer admin.Close()
	name := "pointshop_bench_" + strings.ToLower(rand.Text()[:8])
	if _, err := admin.Exec(ctx, "CREATE DATABASE "+name); err != nil {
		return err
	}
	defer func() { _, _ = admin.Exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)") }()

	s := &shop{seeded: orders}
	if s.relay.Listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return err
	}
	defer s.relay.Close()
	go s.relay.serve(direct.Host)
	direct.Path = "/" + name
	relayed := *direct
	relayed.Host = s.relay.Addr().String()
	s.urls = map[string]string{near: direct.String(), far: relayed.String()}

	if s.db, err = database.Open(ctx, s.urls[near]); err != nil {
		return err
	}
	defer s.db.Close()
	if err := s.seed(ctx); err != nil {
		return fmt.Errorf("seed: %w", err)
	}
	err = use(s)
	for _, srv := range s.servers {
		srv.stop()
	}
	if err != nil {
		return err
	}
	broken, err := audit.Run(ctx, s.db)
	if len(broken) > 0 {
		return errors.New("the audit failed: " + strings.Join(broken, "; "))
	}
	return err
}

func (s *shop) seed(ctx context.Context) error {
	fmt.Fprintf(os.Stderr, "%s storing %d orders and keys\n", time.Now().Format(time.TimeOnly), s.seeded)
	seed := strings.NewReplacer(":orders", strconv.Itoa(s.seeded), ":members", strconv.Itoa(members),
		":products", strconv.Itoa(products), ":price", strconv.Itoa(price)).Replace(seedSQL)
	if *otherBinary != "" { // An older release may need tables that today's migrations do not create.
		migrate := exec.CommandContext(ctx, *otherBinary, "migrate")
		migrate.Env = []string{"DATABASE_URL=" + s.urls[near]}
		if out, err := migrate.CombinedOutput(); err != nil {
			return fmt.Errorf("%s migrate: %w: %s", *otherBinary, err, out)
		}
	}
	err := migrations.Up(ctx, s.db)
	for _, sql := range []string{seed, "VACUUM ANALYZE", "CHECKPOINT"} {
		if err == nil {
			_, err = s.db.Exec(ctx, sql)
		}
	}
	return err
}

// describe prints what the figures were measured on.
func (s *shop) describe(ctx context.Context) error {
	held := float64(s.relay.held.Load()) / float64(s.relay.flights.Load()) / 1e6
	var version string
	idle := map[string][]float64{}
	for _, link := range links {
		conn, err := pgx.Connect(ctx, s.urls[link])
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		version, _, _ = strings.Cut(conn.PgConn().ParameterStatus("server_version"), " ")
		for range 200 {
			start := time.Now()
			if err := conn.Ping(ctx); err != nil {
				return err
			}
			idle[link] = append(idle[link], time.Since(start).Seconds()*1000)
		}
	}
	fmt.Printf("\n### Setting\n\nPostgreSQL %s, %s and %d cores; rounds: %d, of %s. On the idle machine, a round trip to the database took\n"+
		"%.2f ms on loopback and %.2f ms through the relay. Under load, the relay's real delay was %.2f ms on average.\n",
		version, runtime.Version(), runtime.NumCPU(), *rounds, *duration, median(idle[near]), median(idle[far]), held)
	return nil
}
