//go:build spring

package spring

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const inProgress = `409 {"code":"request_in_progress","retryable":true}`

func TestTwinsGet409WhileTheFirstCopyRuns(t *testing.T) {
	s := newShop(t).start()
	release := s.holdAccounts()
	first := make(chan string, 1)
	go func() { first <- s.order("K", "quantity=1") }()
	s.awaitHeldOrder()

	fifty := func(want string) {
		var twins sync.WaitGroup
		for range 50 {
			twins.Go(func() { assert.Equal(t, want, s.order("K", "quantity=1")) })
		}
		twins.Wait()
	}
	fifty(inProgress)
	release()
	assert.Equal(t, `201 {"id":1}`, <-first)
	fifty(`201 replayed {"id":1}`)
	assert.Contains(t, s.order("K", "quantity=2"), `422 {"code":"idempotency_key_reused"`)
	s.requireOrders(1)
}

func TestRefusalLosesItsDebitAndStaysARefusal(t *testing.T) {
	s := newShop(t).start()
	s.exec(`UPDATE stock SET units = 0`)
	assert.Equal(t, `422 {"code":"out_of_stock","retryable":false}`, s.order("K", "quantity=1"))
	s.exec(`UPDATE stock SET units = 5`)
	assert.Equal(t, `422 replayed {"code":"out_of_stock","retryable":false}`, s.order("K", "quantity=1"))
	s.requireOrders(0)

	// This refusal comes after a failed statement, when the transaction can store nothing.
	assert.Contains(t, s.order("tab-1", "quantity=1&checkout=cart"), "201")
	assert.Contains(t, s.order("tab-2", "quantity=1&checkout=cart"), `409 {"code":"duplicate_order"`)
	assert.Contains(t, s.order("tab-2", "quantity=1&checkout=cart"), "409 replayed")
	s.requireOrders(1)
}

func TestFrozenServerLosesItsKeyToAnother(t *testing.T) {
	s := newShop(t)
	frozen, other := s.start(), s.start()
	release := s.holdAccounts()
	first := make(chan string, 1)
	go func() { first <- frozen.order("K", "quantity=1") }()
	s.awaitHeldOrder()
	require.NoError(t, frozen.java.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(frozen.java.Process.Pid, nil, syscall.WUNTRACED, nil) // This waits until it has stopped.
	require.NoError(t, err)
	got := other.order("K", "quantity=1")
	assert.Equal(t, inProgress, got)
	release()

	await(t, func() bool { got = other.order("K", "quantity=1"); return got != inProgress })
	assert.Equal(t, `201 {"id":2}`, got)
	require.NoError(t, frozen.java.Process.Signal(syscall.SIGCONT))
	assert.Equal(t, `503 {"code":"unavailable","retryable":true}`, <-first)
	assert.Equal(t, `201 replayed {"id":2}`, frozen.order("K", "quantity=1"))
	s.requireOrders(1)
}

func TestKeyOutlivesItsResponse(t *testing.T) {
	s := newShop(t).start()
	s.order("old", "quantity=1")
	s.order("new", "quantity=1")
	s.exec(`UPDATE idempotency_keys SET expires_at = now() WHERE key = 'old'`)
	await(t, func() bool { return s.count(`SELECT count(*) FROM idempotency_keys WHERE body IS NULL`) > 0 })

	assert.Equal(t, `422 {"code":"idempotency_key_expired","retryable":false,"first_status":201,"first_location":"/orders/1"}`,
		s.order("old", "quantity=1"))
	assert.Equal(t, `201 replayed {"id":2}`, s.order("new", "quantity=1"))
	s.requireOrders(2)
}

func TestWorkCommitsToDiskAndKeepsTheDatabasesIsolationLevel(t *testing.T) {
	s := newShop(t)
	name := s.db.Config().ConnConfig.Database
	s.exec(`ALTER DATABASE ` + name + ` SET synchronous_commit = off`)
	s.exec(`ALTER DATABASE ` + name + ` SET default_transaction_isolation = 'repeatable read'`)
	s.exec(`ALTER TABLE orders ADD CHECK (
		current_setting('synchronous_commit') = 'on' AND current_setting('transaction_isolation') = 'repeatable read')`)
	assert.Equal(t, `201 {"id":1}`, s.start().order("K", "quantity=1"))
}

func TestUnfinishedRowIsInProgressAndNotExpired(t *testing.T) {
	s := newShop(t).start()
	s.order("K", "quantity=1")
	s.exec(`UPDATE idempotency_keys SET status = NULL, location = NULL, body = NULL, expires_at = NULL`)
	assert.Equal(t, inProgress, s.order("K", "quantity=1"))
}

// The first version of the table had no id, and its fingerprints were bytea. The changelog gives the same ALTER.
func TestKeyFromATableWithByteaFingerprintsReplaysAfterTheUpgrade(t *testing.T) {
	s := newShop(t)
	s.exec(`DROP TABLE idempotency_keys;
		CREATE TABLE idempotency_keys (caller text, key text, fingerprint bytea NOT NULL,
			status integer, location text, body text, expires_at timestamptz, PRIMARY KEY (caller, key));
		INSERT INTO idempotency_keys
		VALUES ('alice', 'old', sha256(E'POST /orders\nquantity=1'), 201, '/orders/7', '{"id":7}', now() + interval '1 day')`)
	s.exec(`ALTER TABLE idempotency_keys ALTER fingerprint TYPE text USING encode(fingerprint, 'hex')`)

	upgraded := s.start()
	assert.Equal(t, `201 replayed {"id":7}`, upgraded.order("old", "quantity=1"))
	assert.Equal(t, `201 {"id":1}`, upgraded.order("new", "quantity=1"))
}

func TestDupcheckPassesWithRestarts(t *testing.T) {
	s := newShop(t)
	target, second := s.start(), s.start()
	restart := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		target.kill()
		assert.NoError(t, target.launch())
	}))
	defer restart.Close()

	runs := func(sql string) string { // It returns a shell command that runs the SQL, and that does not need psql.
		runner := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.exec(sql) }))
		t.Cleanup(runner.Close)
		return "curl -fsS " + runner.URL
	}
	dupcheck := func(flags ...string) string {
		report, err := exec.Command("go", append([]string{"run", "../../cmd/dupcheck", target.addr.String() + "/orders",
			"-H", "X-Member: alice", "-count", "/points#/balance", "-patience", "30s"}, flags...)...).CombinedOutput()
		t.Log(string(report))
		require.NoError(t, err)
		return string(report)
	}

	// A business key would hide a broken idempotency key, so it has a run of its own.
	report := dupcheck("-d", "quantity=1", "-other-body", "quantity=2", "-bad-body", "quantity=999999", "-other-user", "X-Member: bob",
		"-also", second.addr.String(), "-restart-cmd", "curl -sS "+restart.URL, "-rounds", "5",
		"-break-cmd", runs(`ALTER TABLE idempotency_keys ADD CONSTRAINT drill CHECK (status IS NULL) NOT VALID`),
		"-mend-cmd", runs(`ALTER TABLE idempotency_keys DROP CONSTRAINT IF EXISTS drill`))
	assert.Equal(t, 11, strings.Count(report, "| right"))
	assert.Regexp(t, `two_tabs +\| right`, dupcheck("-d", "quantity=1&checkout={{unique}}", "-business-key", "-only", "two_tabs", "-rounds", "5"))
}
