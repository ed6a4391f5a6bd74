package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/pkg/idempotency"
)

// A dupcheck is one run of cmd/dupcheck.
type dupcheck struct {
	t      *testing.T
	cmd    *exec.Cmd
	report logBuffer
	exited chan struct{}
}

func startDupcheck(t *testing.T, args ...string) *dupcheck {
	binary := built(t, "../cmd/dupcheck")
	d := &dupcheck{t: t, exited: make(chan struct{})}
	d.cmd = exec.CommandContext(t.Context(), binary, append([]string{"-json", "-rounds", "3", "-patience", patience.String()}, args...)...)
	d.cmd.Stdout = &d.report
	require.NoError(t, d.cmd.Start())
	go func() {
		d.cmd.Wait()
		close(d.exited)
	}()
	return d
}

// expect waits for the end, and returns the names of the checks for each verdict.
func (d *dupcheck) expect(exitCode int) map[string][]string {
	<-d.exited
	require.Equal(d.t, exitCode, d.cmd.ProcessState.ExitCode(), d.report.String())
	d.t.Log(d.report.String())
	var report map[string][]map[string]string
	require.NoError(d.t, json.Unmarshal([]byte(d.report.String()), &report))
	names := map[string][]string{}
	for _, check := range report["checks"] {
		names[check["verdict"]] = append(names[check["verdict"]], check["name"])
	}
	return names
}

// breakAndMend returns the two flags of failed_save, with the commands that the docs give.
// The test runs their SQL itself, so that it does not need psql.
func (s *shop) breakAndMend(table string) (flags []string) {
	page, err := os.ReadFile("../docs/dupcheck.md")
	require.NoError(s.t, err)
	for _, flag := range []string{"-break-cmd", "-mend-cmd"} {
		sql := regexp.MustCompile(flag + ` 'psql .* -c "(.+)"'`).FindStringSubmatch(string(page))[1]
		sql = strings.Replace(sql, "idempotency_keys", table, 1)
		runner := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.exec(sql) }))
		s.t.Cleanup(runner.Close)
		flags = append(flags, flag, "curl -fsS "+runner.URL)
	}
	return flags
}

// countRows returns the flag that counts a table's rows.
func (s *shop) countRows(table string) string {
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, s.count(`SELECT count(*) FROM `+table))
	}))
	s.t.Cleanup(counter.Close)
	return "-count=" + counter.URL
}

// dupcheckOrders returns the flags for an order route of a shop in demo mode. checkout is a JSON value.
func (s *shop) dupcheckOrders(path, checkout string) []string {
	s.join("rich", 100_000_000)
	s.join("other", 1_000_000)
	s.expect(putProduct("scarce", 30, 1), "201")
	order := func(product string, quantity int) string {
		return fmt.Sprintf(`{"product_id": %q, "quantity": %d, "address_id": "home", "checkout_id": %s}`, product, quantity, checkout)
	}
	return []string{s.url + path, "-H", "Authorization: Bearer demo-member-rich", "-count", "/v1/points#/balance",
		"-d", order("eco-bag", 1), "-other-body", order("eco-bag", 2), "-bad-body", order("scarce", 2),
		"-other-user", "Authorization: Bearer demo-member-other"}
}

func TestDupcheckPassesTheShopOnTwoServersWhileKillingOne(t *testing.T) {
	s := newShop(t, "DEMO=true")
	second := s.start("DEMO=true")

	// The command kills the server, and this test starts the next one.
	pidFile := filepath.Join(t.TempDir(), "pid")
	notePID := func() { require.NoError(t, os.WriteFile(pidFile, fmt.Append(nil, s.cmd.Process.Pid), 0o600)) }
	notePID()
	restart := fmt.Sprintf(`pid=$(cat '%[1]s') && rm '%[1]s' && kill -9 $pid &&
		for i in $(seq 600); do [ -s '%[1]s' ] && break; sleep 0.05; done`, pidFile)

	d := startDupcheck(t, slices.Concat(s.dupcheckOrders("/v1/orders", `"{{unique}}"`), s.breakAndMend("idempotency_keys"),
		[]string{"-business-key", "-also", second.url, "-restart-cmd", restart})...)
	for kills := 0; ; kills++ {
		select {
		case <-s.exited:
			s.server = s.start("DEMO=true", "ADDR="+strings.TrimPrefix(s.url, "http://"))
			notePID()
		case <-d.exited:
			assert.Len(t, d.expect(0)["right"], 12)
			assert.Equal(t, 5, kills)
			return
		}
	}
}

func TestDupcheckFindsThatOnlyABusinessKeyStopsTwoTabs(t *testing.T) {
	t.Run("key", func(t *testing.T) {
		args := newShop(t, "DEMO=true").dupcheckOrders("/demo/designs/key/orders", `"{{unique}}"`)
		assert.Equal(t, []string{"two_tabs"}, startDupcheck(t, append(args, "-business-key", "-only", "at_once,two_tabs")...).expect(1)["wrong"])
	})
	t.Run("business_key", func(t *testing.T) {
		args := newShop(t, "DEMO=true").dupcheckOrders("/demo/designs/business_key/orders", `"{{unique}}"`)
		assert.Contains(t, startDupcheck(t, append(args, "-business-key", "-key-header", "none")...).expect(0)["right"], "two_tabs")
	})
}

func TestDupcheckPassesTheMiddlewaresExample(t *testing.T) {
	s := startHelpDesk(t)
	verdicts := startDupcheck(t, append(s.breakAndMend("idempotency_keys"), "-u", "demo:", "-d", "subject=Printer", s.url+"/tickets", s.countRows("tickets"),
		"-other-body", "subject=Screen", "-other-user", "Authorization: Basic b3RoZXI6")...).expect(0) // This is the user "other".
	assert.Equal(t, []string{"two_tabs", "two_servers", "failed_request", "crash"}, verdicts["not_tested"])
}

// The handler makes one write in the key's transaction, and one on its own pool.
func TestFailedSaveFindsAWriteOnTheHandlersOwnPool(t *testing.T) {
	s := newDatabase(t, emptyDatabase)
	s.unaudited = true
	s.exec(idempotency.Schema + `; CREATE TABLE inside (); CREATE TABLE outside ()`)
	pool, err := pgxpool.New(t.Context(), s.databaseURL)
	require.NoError(t, err)
	defer pool.Close()

	protect := idempotency.NewStore(pool, idempotency.Config{}).Middleware(func(*http.Request) string { return "alice" })
	target := httptest.NewServer(protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, err := idempotency.Tx(r.Context()).Exec(r.Context(), `INSERT INTO inside DEFAULT VALUES`)
		assert.NoError(t, err)
		_, err = pool.Exec(r.Context(), `INSERT INTO outside DEFAULT VALUES`)
		assert.NoError(t, err)
		w.WriteHeader(http.StatusCreated)
	})))
	defer target.Close()

	args := append(s.breakAndMend("idempotency_keys"), target.URL, "-only", "failed_save")
	assert.Equal(t, []string{"failed_save"}, startDupcheck(t, append(args, s.countRows("inside"))...).expect(0)["right"])
	assert.Equal(t, []string{"failed_save"}, startDupcheck(t, append(args, s.countRows("outside"))...).expect(1)["wrong"])
}

func TestDupcheckFindsEachWeakDesignsFaults(t *testing.T) {
	for design, wrong := range map[string][]string{
		"none":             {"resend", "at_once", "hang_up", "changed_body", "failed_save"},
		"lookup_then_save": {"at_once", "changed_body", "other_user", "failed_save"},
	} {
		t.Run(design, func(t *testing.T) {
			s := newShop(t, "DEMO=true")
			args := s.dupcheckOrders("/demo/designs/"+design+"/orders", "null")
			args = append(args, s.breakAndMend("demo_keys")...)
			verdicts := startDupcheck(t, append(args, "-rounds", "8")...).expect(1)
			assert.Subset(t, verdicts["wrong"], wrong) // On a slow machine, the resend after a hang-up can race too.
			assert.Contains(t, verdicts["right"], "new_key")
		})
	}
}
