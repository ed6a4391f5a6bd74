// Package testdb gives each test a database of its own on a real PostgreSQL.
// The server does not link it.
package testdb

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"net/url"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/database"
	"example.com/pointshop/migrations"
)

var (
	postgres = sync.OnceValues(start)
	template = sync.OnceValues(migrateTemplate)

	mu       sync.Mutex
	cleanups []func()
)

// Main runs a package's tests, and then removes what they started. Call it
// from TestMain.
func Main(m *testing.M) {
	// These tests spend most of their time waiting, so more of them run side by side
	// than there are cores. A -parallel flag on the command line still wins.
	_ = flag.Set("test.parallel", strconv.Itoa(max(6, runtime.GOMAXPROCS(0))))
	m.Run()

	mu.Lock()
	defer mu.Unlock()
	for i := len(cleanups) - 1; i >= 0; i-- {
		cleanups[i]()
	}
}

// New returns the URL of a migrated database that is dropped when the test ends.
func New(t testing.TB) string {
	t.Helper()
	name, err := template()
	if err != nil {
		t.Fatal(err)
	}
	return Create(t, "TEMPLATE "+name)
}

// Create is like [New], but passes options to CREATE DATABASE and migrates nothing.
func Create(t testing.TB, options string) string {
	t.Helper()
	name, address, err := create(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { drop(name) })
	return address
}

// Server returns the URL of an empty database on a PostgreSQL that no other test
// uses, for a test that changes the settings of a whole server.
func Server(t testing.TB) string {
	t.Helper()
	address, err := startOwn()
	if err != nil {
		t.Fatal(err)
	}
	return address
}

// MaxConnections returns how many connections the tests' PostgreSQL allows. It is 0
// if there is no PostgreSQL, which [New] and [Create] then report.
func MaxConnections() (n int) {
	_ = connected(func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT current_setting('max_connections')::int`).Scan(&n)
	})
	return n
}

// migrateTemplate migrates once, since copying a database is quicker.
func migrateTemplate() (string, error) {
	name, address, err := create("TEMPLATE template0 ENCODING 'UTF8'")
	if err != nil {
		return "", err
	}
	atExit(func() { drop(name) })

	pool, err := database.Open(context.Background(), address)
	if err != nil {
		return "", err
	}
	defer pool.Close()
	return name, migrations.Up(context.Background(), pool)
}

func create(options string) (name, address string, err error) {
	server, err := postgres()
	if err != nil {
		return "", "", err
	}
	u, err := url.Parse(server)
	if err != nil || u.Scheme == "" {
		return "", "", fmt.Errorf("TEST_DATABASE_URL should look like postgres://user:password@host:5432/name")
	}
	name = "pointshop_test_" + strings.ToLower(rand.Text()[:12])
	u.Path = "/" + name
	return name, u.String(), execute("CREATE DATABASE " + name + " " + options)
}

func drop(name string) {
	if err := execute("DROP DATABASE " + name + " WITH (FORCE)"); err != nil {
		fmt.Fprintf(os.Stderr, "testdb: left %s behind: %v\n", name, err)
	}
}

func execute(sql string) error {
	return connected(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql)
		return err
	})
}

func connected(use func(context.Context, *pgx.Conn) error) error {
	server, err := postgres()
	if err != nil {
		return err
	}
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return use(ctx, conn)
}

func atExit(cleanup func()) {
	mu.Lock()
	defer mu.Unlock()
	cleanups = append(cleanups, cleanup)
}
