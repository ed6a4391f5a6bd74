package test

import (
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/testdb"
)

// pg_monitor is a role that every server has, and it owns nothing.
const grantAll = `GRANT ALL ON ALL TABLES IN SCHEMA public TO pg_monitor; GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO pg_monitor;`

// asNonOwner is the setting for a server that has only the rights given to pg_monitor.
func (s *shop) asNonOwner() string {
	return "DATABASE_URL=" + withParams(s.databaseURL, "role", "pg_monitor", "pool_max_conns", "4")
}

func (s *shop) migrate() {
	s.t.Helper()
	output, exitCode := run(s.t, []string{"DATABASE_URL=" + s.databaseURL}, "migrate")
	require.Zero(s.t, exitCode, output)
}

func TestBadStartGetsOneClearLine(t *testing.T) {
	s := newShop(t)
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	closed.Close()
	taken := strings.TrimPrefix(s.url, "http://")

	expectLine := func(want, setting string, args ...string) {
		t.Helper()
		output, exitCode := run(t, []string{"DATABASE_URL=" + s.databaseURL, "JWT_SECRET=" + secret, "ADDR=127.0.0.1:0", setting}, args...)
		assert.Equal(t, 1, exitCode, output)
		assert.Regexp(t, `^server: .*`+want+`.*\n$`, output)
		assert.NotContains(t, output, "hunter2")
	}
	for _, setting := range []string{
		"DATABASE_URL=", "DATABASE_URL=postgres://shop:hunter2@127.0.0.1:port/shop", "DATABASE_URL=postgres://shop:hunter2@" + closed.Addr().String(),
		s.poolOf(0), "DATABASE_URL=" + testdb.Create(t, "TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'"),
		"JWT_SECRET=", "JWT_SECRET=hunter2", "ADDR=8080", "ADDR=" + taken, "METRICS_ADDR=on", "METRICS_ADDR=" + taken,
		"DEMO=maybe", "MIGRATE=2", "IDEMPOTENCY_TTL=1d", "IDEMPOTENCY_TTL=0s", "REQUEST_TIMEOUT=10", "REQUEST_TIMEOUT=-1s",
		"CORS_ORIGINS=shop.example.com", "LOG_LEVEL=loud",
		"SUPPLIER_URL=supplier.example.com", "SUPPLIER_URL=http://127.0.0.1", "SUPPLIER_TOKEN=hunter2", "SUPPLIER_TIMEOUT=6", "SUPPLIER_PATIENCE=0s",
	} {
		name, _, _ := strings.Cut(setting, "=")
		expectLine(name, setting)
	}
	expectLine("unknown command", "DEMO=", "serve")
	expectLine("usage", "DEMO=", "token", "ann", "-admin")
	expectLine("the ID must be", "DEMO=", "token", "not an id")
	expectLine("JWT_SECRET", "JWT_SECRET=", "token", "ann")
	expectLine("not ready", "ADDR="+closed.Addr().String(), "healthcheck")

	output, exitCode := run(t, []string{"ADDR=" + taken}, "healthcheck")
	assert.Zero(t, exitCode, output)
}

func TestDatabaseThatCannotTakeAnOrderStopsTheStart(t *testing.T) {
	const foreign = `CREATE TABLE goose_db_version (id serial, version_id bigint, is_applied boolean, tstamp timestamp);
		INSERT INTO goose_db_version (version_id, is_applied) SELECT *, true FROM generate_series(0, `
	const lessThan = grantAll + `REVOKE `

	for _, test := range []struct {
		create     func(testing.TB) string
		sql, cause string
	}{
		{emptyDatabase, foreign + `3)`, "goose_db_version"},
		{emptyDatabase, foreign + `40)`, "goose_db_version"},
		{testdb.New, `DROP TABLE addresses`, "addresses"},
		{testdb.New, `ALTER TABLE idempotency_keys DROP header`, "header"},
		{testdb.New, lessThan + `INSERT ON point_entries FROM pg_monitor`, "point_entries"},
		{testdb.New, lessThan + `INSERT ON point_accounts FROM pg_monitor`, "point_accounts"},
		{testdb.New, lessThan + `UPDATE ON point_accounts FROM pg_monitor`, "point_accounts"},
		{testdb.New, lessThan + `UPDATE ON database_mode FROM pg_monitor`, "database_mode"},
		{testdb.New, lessThan + `UPDATE ON products FROM pg_monitor`, "products"},
		{testdb.New, lessThan + `ALL ON order_numbers FROM pg_monitor`, "order_numbers"},
	} {
		t.Run(test.cause, func(t *testing.T) {
			s := newDatabase(t, test.create)
			s.unaudited = true
			s.exec(test.sql)
			address := "DATABASE_URL=" + s.databaseURL
			if strings.HasPrefix(test.sql, lessThan) {
				address = s.asNonOwner()
			}
			output, exitCode := run(t, []string{address, "JWT_SECRET=" + secret, "ADDR=127.0.0.1:0"})
			assert.Equal(t, 1, exitCode, output)
			assert.Contains(t, output, test.cause)
			assert.Zero(t, s.count(`SELECT count(*) FROM pg_tables WHERE tablename = 'database_mode' AND to_regclass('orders') IS NULL`))
		})
	}
}

// Some hosts take this right from everybody. The shop needs it only for a standby.
func TestShopWithNoStandbyNeedsNoRightToEmitMessages(t *testing.T) {
	s := newDatabase(t, testdb.New)
	s.exec(grantAll + `
		DO $$ BEGIN
			EXECUTE (SELECT 'REVOKE EXECUTE ON FUNCTION ' || string_agg(oid::regprocedure::text, ', ') || ' FROM PUBLIC'
				FROM pg_proc WHERE proname = 'pg_logical_emit_message');
		END $$`)
	s.server = s.start(s.asNonOwner())
	s.expect(grant("ann", "K", "welcome", 5), "201")
	s.expect(grant("ann", "K", "welcome", 5), "201 replayed")
}

func TestSecretWithAFinalNewlineGetsAWarning(t *testing.T) {
	s := newShop(t)
	assert.NotContains(t, s.log.String(), "JWT_SECRET")
	s.start("JWT_SECRET=" + secret + "\n").awaitLog(`"WARN".*JWT_SECRET.*newline`)
}

func TestThreeServersOnAnEmptyDatabaseMigrateAndSeedOnce(t *testing.T) {
	s := newDatabase(t, emptyDatabase)
	for _, srv := range []*server{s.launch("DEMO=true"), s.launch("DEMO=true"), s.launch("DEMO=true")} {
		s.server = srv.ready()
		s.expect(get("", "/readyz"), "200")
		assert.Contains(t, srv.log.String(), "lets anyone in")
	}
	assert.Zero(t, s.count(`SELECT count(*) - count(DISTINCT version_id) FROM goose_db_version`))
	s.expectBooks("alice", 0, 10000)
	assert.Equal(t, []string{"1000", "1500", "3000", "500"}, s.expect(get("alice", "/v1/products"), "200").column("price"))

	// A restart undoes nothing that a visitor did.
	s.expect(order("alice", "K", "tumbler", 1), "201")
	s.expect(newRequest("alice", "DELETE", "/v1/addresses/home"), "204")
	s.server = s.start("DEMO=true")
	s.expectBooks("alice", 1, 7000)
	assert.Empty(t, s.expect(get("alice", "/v1/addresses"), "200").column("id"))
}

func TestMigratingCanBeAStepOfItsOwn(t *testing.T) {
	s := newDatabase(t, emptyDatabase)
	refused := s.launch("MIGRATE=false")
	<-refused.exited
	assert.Contains(t, refused.log.String(), "run `server migrate`")

	s.migrate()
	s.migrate()
	assert.Empty(t, s.start("MIGRATE=false").expect(get("ann", "/v1/products"), "200").column("id"))
}

func TestShutdownFinishesTheOrderInFlight(t *testing.T) {
	s := newShop(t)
	release := s.stall("ann")
	pending := s.sendAsync(order("ann", "K", "mug", 1))
	s.awaitWaiting(1)

	s.signal(syscall.SIGINT)
	s.awaitLog("shutting down")
	s.signal(syscall.SIGINT) // under `make run`, one Ctrl-C arrives twice
	await(t, "new connections to be refused", func() bool { return s.send(get("", "/healthz")).status == 0 })
	release()

	assert.Equal(t, "201", pending().String())
	<-s.exited
	assert.Zero(t, s.cmd.ProcessState.ExitCode())
}
