package stacks

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"example.com/pointshop/examples/stacks/adapter"
	"example.com/pointshop/pkg/idempotency"
)

// Each handler of parity_cases_test.go runs on a plain pool, and then behind the middleware.
// It must give the same response and the same rows, or else an error that names its cure.
func TestHandlerGetsWhatAPoolGivesOrAnErrorThatNamesTheCure(t *testing.T) {
	for name, route := range map[string]func(*trial) url.URL{
		"direct":           (*trial).address,
		"behind PgBouncer": func(t *trial) url.URL { return with(t.pgBouncer(), "default_query_exec_mode=cache_describe") },
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, "", nil)
			plain, protected := tr.parityPair(route(tr))
			for name, c := range parityCases {
				want, got := plain(name), protected(name)
				assert.Equal(t, c.status, want.status, "%s, on a plain pool: %s", name, want.body)
				if c.cure == "" {
					assert.Equal(t, want, got, name)
					continue
				}
				assert.Equal(t, outcome{500, got.body, noRows}, got, name)
				assert.Contains(t, got.body, c.cure, name)
			}
		})
	}
}

// This is why adopt.md advises cache_describe. It also shows that the comparison can fail.
func TestExecModeChangesValues(t *testing.T) {
	tr := newTrial(t, "", nil)
	plain, protected := tr.parityPair(with(tr.address(), "default_query_exec_mode=exec"))
	for _, name := range []string{"midnight is stored as a date", "bytes are stored as jsonb"} {
		assert.NotEqual(t, plain(name), protected(name), name)
	}
}

// An outcome is a handler's response, and all the rows that it has left.
type outcome struct {
	status     int
	body, rows string
}

const noRows = "[[], [], []]"

// parityPair serves the cases twice, in the time zone of Seoul. Only the second uses the middleware.
func (t *trial) parityPair(keysAddress url.URL) (plain, protected func(name string) outcome) {
	t.exec(paritySchema)
	ownAddress, keysAddress := with(t.address(), "TimeZone=Asia/Seoul"), with(keysAddress, "TimeZone=Asia/Seoul")
	orm := t.openGORMByDSN(ownAddress.String())
	own, _ := orm.DB()
	ownX := sqlx.NewDb(own, "pgx")

	ownPool, err := adapter.GORMPool(t.Context(), ownAddress.String())
	require.NoError(t, err)
	t.Cleanup(ownPool.Close)
	keysPool, err := adapter.GORMPool(t.Context(), keysAddress.String())
	require.NoError(t, err)
	t.Cleanup(keysPool.Close)

	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		db := libraries{ctx: ctx, sql: own, sqlx: ownX, gorm: orm, pgx: ownPool}
		if idempotency.Tx(ctx) != nil {
			db = libraries{ctx, idempotency.SQLDB(ctx), adapter.SQLX(ctx, ownX), adapter.GORM(ctx, orm), idempotency.Tx(ctx)}
		}
		result, err := parityCases[r.URL.Query().Get("case")].run(db)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		assert.NoError(t, json.NewEncoder(w).Encode(result))
	})
	serve := func(handler http.Handler) func(string) outcome {
		started := httptest.NewServer(handler)
		t.Cleanup(started.Close)
		return func(name string) outcome {
			t.exec(`TRUNCATE things, tenant.things, seats RESTART IDENTITY`)
			response := server(started.URL).send(http.MethodPost, "/?case="+url.QueryEscape(name), name, "{}")
			got := outcome{status: response.status, body: response.body}
			require.NoError(t, t.pool.QueryRow(t.Context(), `SELECT json_build_array(
				ARRAY(SELECT t FROM things t ORDER BY id), ARRAY(SELECT t FROM tenant.things t ORDER BY id), ARRAY(SELECT number FROM seats)
			)::text`).Scan(&got.rows))
			return got
		}
	}
	return serve(handler), serve(idempotency.NewStore(keysPool, idempotency.Config{}).Middleware(Member)(handler))
}

// libraries are the handles that a case may use.
type libraries struct {
	ctx  context.Context
	sql  *sql.DB
	sqlx *sqlx.DB
	gorm *gorm.DB
	pgx  pgxHandle
}

func (t *trial) openGORMByDSN(dsn string) *gorm.DB {
	orm, err := gorm.Open(postgres.Open(dsn), &gorm.Config{Logger: logger.Discard})
	require.NoError(t, err)
	own, _ := orm.DB()
	t.Cleanup(func() { own.Close() })
	return orm
}

func (t *trial) address() url.URL {
	address, err := url.Parse(t.pool.Config().ConnString())
	require.NoError(t, err)
	return *address
}

func with(address url.URL, parameter string) url.URL {
	if address.RawQuery != "" {
		address.RawQuery += "&"
	}
	address.RawQuery += parameter
	return address
}

// pgBouncer starts PgBouncer in transaction mode in front of the trial's database. It
// forgets a session after each transaction, so nothing can depend on one by luck.
func (t *trial) pgBouncer() url.URL {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	free.Close()

	db, file := t.pool.Config().ConnConfig, filepath.Join(t.TempDir(), "pgbouncer.ini")
	settings := fmt.Sprintf("[databases]\n* = host=%s port=%d user=%s password='%s'\n", db.Host, db.Port, db.User, cmp.Or(db.Password, "none")) +
		fmt.Sprintf("[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\n", free.Addr().(*net.TCPAddr).Port) +
		"unix_socket_dir =\nauth_type = any\npool_mode = transaction\nserver_reset_query_always = 1\n"
	if os.Getuid() == 0 { // PgBouncer refuses to run as root.
		settings += "user = nobody\n"
	}
	require.NoError(t, os.WriteFile(file, []byte(settings), 0o600))

	bouncer := exec.CommandContext(t.Context(), "pgbouncer", file)
	require.NoError(t, bouncer.Start(), "this test needs pgbouncer on the PATH")
	t.Cleanup(func() { bouncer.Wait() })
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", free.Addr().String())
		return err == nil && conn.Close() == nil
	}, time.Minute, 10*time.Millisecond)

	address := t.address()
	address.Host = free.Addr().String()
	return address
}
