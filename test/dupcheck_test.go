package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A dupcheck is one run of cmd/dupcheck.
type dupcheck struct {
	t      *testing.T
	cmd    *exec.Cmd
	report logBuffer
	exited chan struct{}
}

func startDupcheck(t *testing.T, args ...string) *dupcheck {
	readFiles(t, "../cmd/dupcheck/*.go") // so that go test does not cache a result across a change
	binary := filepath.Join(t.TempDir(), "dupcheck")
	out, err := exec.Command("go", "build", "-o", binary, "../cmd/dupcheck").CombinedOutput()
	require.NoError(t, err, string(out))

	d := &dupcheck{t: t, exited: make(chan struct{})}
	d.cmd = exec.CommandContext(t.Context(), binary, append([]string{"-json", "-patience", patience.String()}, args...)...)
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

// dupcheckOrders returns the flags for an order route of a shop in demo mode.
func (s *shop) dupcheckOrders(path string) []string {
	s.join("rich", 1_000_000)
	s.join("other", 1_000_000)
	return []string{s.url + path, "-H", "Authorization: Bearer demo-member-rich", "-count", "/v1/points#/balance",
		"-d", `{"product_id": "eco-bag", "quantity": 1, "address_id": "home"}`,
		"-other-body", `{"product_id": "eco-bag", "quantity": 2, "address_id": "home"}`,
		"-other-user", "Authorization: Bearer demo-member-other"}
}

func TestDupcheckPassesTheShopWhileKillingIt(t *testing.T) {
	s := newShop(t, "DEMO=true")

	// The command kills the server, and this test starts the next one.
	pidFile := filepath.Join(t.TempDir(), "pid")
	notePID := func() { require.NoError(t, os.WriteFile(pidFile, fmt.Append(nil, s.cmd.Process.Pid), 0o600)) }
	notePID()
	restart := fmt.Sprintf(`pid=$(cat '%[1]s') && rm '%[1]s' && kill -9 $pid &&
		for i in $(seq 600); do [ -s '%[1]s' ] && break; sleep 0.05; done`, pidFile)

	d := startDupcheck(t, append(s.dupcheckOrders("/v1/orders"), "-restart-cmd", restart)...)
	for kills := 0; ; kills++ {
		select {
		case <-s.exited:
			s.server = s.start("DEMO=true", "ADDR="+strings.TrimPrefix(s.url, "http://"))
			notePID()
		case <-d.exited:
			assert.Len(t, d.expect(0)["right"], 7)
			assert.Equal(t, 5, kills)
			return
		}
	}
}

func TestDupcheckDoesNotCallABusinessKeyWrong(t *testing.T) {
	s := newShop(t, "DEMO=true")
	s.join("rich", 1_000_000)
	order := func(checkout string, quantity int) string {
		return fmt.Sprintf(`{"checkout_id": %q, "product_id": "eco-bag", "quantity": %d, "address_id": "home"}`, checkout, quantity)
	}
	for checkout, exitCode := range map[string]int{"fixed": 2, "{{unique}}": 0} {
		d := startDupcheck(t, s.url+"/v1/orders", "-H", "Authorization: Bearer demo-member-rich", "-count", "/v1/points#/balance",
			"-rounds", "2", "-d", order(checkout, 1), "-other-body", order(checkout+"-other", 2))
		assert.Contains(t, d.expect(exitCode)["not_tested"], "new_key")
		assert.Contains(t, d.report.String(), "A business key may be the reason")
	}
}

func TestDupcheckPassesTheMiddlewaresExample(t *testing.T) {
	s := startHelpDesk(t)
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, s.count(`SELECT count(*) FROM tickets`))
	}))
	defer counter.Close()

	verdicts := startDupcheck(t, "-u", "demo:", "-d", "subject=Printer", s.url+"/tickets", "-count", counter.URL,
		"-other-body", "subject=Screen", "-other-user", "Authorization: Basic b3RoZXI6").expect(0) // the user other
	assert.Len(t, verdicts["right"], 6)
	assert.Equal(t, []string{"crash"}, verdicts["not_tested"])
}

func TestDupcheckFindsEachWeakDesignsFaults(t *testing.T) {
	for design, wrong := range map[string][]string{
		"none":             {"resend", "at_once", "hang_up", "changed_body"},
		"lookup_then_save": {"at_once", "changed_body", "other_user"},
	} {
		t.Run(design, func(t *testing.T) {
			s := newShop(t, "DEMO=true")
			verdicts := startDupcheck(t, s.dupcheckOrders("/demo/designs/"+design+"/orders")...).expect(1)
			assert.Subset(t, verdicts["wrong"], wrong) // on a slow machine, the resend after a hang-up can race too
			assert.Contains(t, verdicts["right"], "new_key")
		})
	}
}
