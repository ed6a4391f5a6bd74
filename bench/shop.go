package main

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/audit"
	"example.com/pointshop/internal/database"
	"example.com/pointshop/migrations"
)

//go:embed seed.sql
var seedSQL string

// A shop is a seeded database of the benchmark's own, and the servers on it.
type shop struct {
	url     string
	db      *pgxpool.Pool
	servers map[string]*server
	floors  []*pgbench
	drop    func()
}

func openShop(ctx context.Context, orders int, contenders ...string) (_ *shop, err error) {
	fmt.Printf("storing %d orders and keys\n", orders)
	s := &shop{servers: map[string]*server{}}
	if s.url, s.drop, err = createDatabase(ctx); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if s.db, err = database.Open(ctx, s.url); err != nil {
		return nil, err
	}
	if err := migrations.Up(ctx, s.db); err != nil {
		return nil, err
	}

	seed := strings.NewReplacer(":orders", strconv.Itoa(orders), ":members", strconv.Itoa(members),
		":products", strconv.Itoa(products), ":price", strconv.Itoa(price)).Replace(seedSQL)
	for _, sql := range []string{seed, "VACUUM ANALYZE", "CHECKPOINT"} {
		if _, err := s.db.Exec(ctx, sql); err != nil {
			return nil, fmt.Errorf("seed: %w", err)
		}
	}
	for _, name := range contenders {
		srv, err := startServer(ctx, name, s.url)
		if err != nil {
			return nil, err
		}
		s.servers[name] = srv
	}
	return s, nil
}

func createDatabase(ctx context.Context) (address string, drop func(), err error) {
	u, err := url.Parse(os.Getenv("DATABASE_URL"))
	if err != nil || u.Scheme == "" {
		return "", nil, errors.New("DATABASE_URL is not a URL; run this with `make bench`")
	}
	admin, err := database.Open(ctx, u.String())
	if err != nil {
		return "", nil, err
	}
	name := "pointshop_bench_" + strings.ToLower(rand.Text()[:8])
	if _, err := admin.Exec(ctx, "CREATE DATABASE "+name); err != nil {
		admin.Close()
		return "", nil, err
	}
	u.Path = "/" + name
	return u.String(), func() {
		_, _ = admin.Exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)")
		admin.Close()
	}, nil
}

func (s *shop) close() {
	for _, srv := range s.servers {
		srv.stop()
	}
	for _, p := range s.floors {
		p.stop()
	}
	if s.db != nil {
		s.db.Close()
	}
	s.drop()
}

// describe says what is being measured on, and refuses a database that is not durable.
func (s *shop) describe(ctx context.Context) (string, error) {
	var version string
	var durable bool
	err := s.db.QueryRow(ctx, `
		SELECT split_part(current_setting('server_version'), ' ', 1),
		       current_setting('fsync') = 'on' AND current_setting('synchronous_commit') = 'on'`).Scan(&version, &durable)
	if err == nil && !durable {
		err = errors.New("fsync and synchronous_commit must be on")
	}
	return fmt.Sprintf("PostgreSQL %s with fsync on, %s, %d cores, %d connections, %d rounds of %s",
		version, runtime.Version(), runtime.NumCPU(), connections, *rounds, *duration), err
}

// bytesPerKey empties the key table, lets the service fill it, and counts its indexes too.
func (s *shop) bytesPerKey(ctx context.Context) (bytes int, err error) {
	if _, err := s.db.Exec(ctx, `TRUNCATE idempotency_keys`); err != nil {
		return 0, err
	}
	if _, err := s.servers[service].drive(newOrders(products))(ctx, 6*time.Second); err != nil {
		return 0, err
	}
	err = s.db.QueryRow(ctx, `SELECT pg_total_relation_size('idempotency_keys') / count(*) FROM idempotency_keys`).Scan(&bytes)
	return bytes, err
}

// heapOnlyShare is the share of key updates that wrote no index entries.
func (s *shop) heapOnlyShare(ctx context.Context) (share float64, err error) {
	err = s.db.QueryRow(ctx, `SELECT n_tup_hot_upd::float / n_tup_upd FROM pg_stat_user_tables WHERE relname = 'idempotency_keys'`).Scan(&share)
	return share, err
}

func (s *shop) countOrders(ctx context.Context) (n int, err error) {
	err = s.db.QueryRow(ctx, `SELECT sum(sold)::bigint FROM products`).Scan(&n) // each order is for one unit
	return n, err
}

func (s *shop) audit(ctx context.Context) error {
	broken, err := audit.Run(ctx, s.db)
	if err != nil || len(broken) > 0 {
		return errors.Join(err, errors.New("the audit failed: "+strings.Join(broken, "; ")))
	}
	fmt.Println("the audit passed")
	return nil
}
