package test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const secret = "a secret for tests, 32 bytes or more"

var (
	binaryDir string   // TestMain makes it, and removes it
	binaries  sync.Map // for each package, a function that builds it once
)

// built returns the path of a command's binary. It has the race detector if the tests have it.
func built(t testing.TB, pkg string) string {
	path := filepath.Join(binaryDir, filepath.Base(pkg))
	build, _ := binaries.LoadOrStore(pkg, sync.OnceValues(func() ([]byte, error) {
		// go test caches a result until a file that the test looked at changes.
		for _, dir := range []string{pkg, "../internal", "../pkg", "../migrations"} {
			filepath.WalkDir(dir, func(string, fs.DirEntry, error) error { return nil })
		}
		info, _ := debug.ReadBuildInfo()
		race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
		return exec.Command("go", "build", fmt.Sprint("-race=", race), "-o", path, pkg).CombinedOutput()
	}))
	out, err := build.(func() ([]byte, error))()
	require.NoError(t, err, "build %s:\n%s", pkg, out)
	return path
}

func command(ctx context.Context, t testing.TB, settings []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, built(t, "../cmd/server"), args...)
	cmd.Dir = binaryDir // away from the source, as an installed binary is
	cmd.Env = append([]string{"GORACE=atexit_sleep_ms=0", "TZ=Asia/Seoul"}, settings...)
	return cmd
}

// run runs the binary to its end with only these settings.
func run(t testing.TB, settings []string, args ...string) (output string, exitCode int) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := command(ctx, t, settings, args...)
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

// A server is one running process.
type server struct {
	t      testing.TB
	url    string
	cmd    *exec.Cmd
	log    *logBuffer
	exited chan struct{}
}

// start starts another server on the shop's database.
func (s *shop) start(settings ...string) *server {
	s.t.Helper()
	return s.launch(settings...).ready()
}

// startImpatient starts a server with a short deadline, and waits until its whole pool is
// open. A request waits only a tenth of the deadline for a connection, and a busy machine
// may need longer than that to open one.
func (s *shop) startImpatient(timeout time.Duration, poolSize int) *server {
	s.t.Helper()
	size := fmt.Sprint(poolSize)
	// The server empties its pool as it starts, and the next health check fills it again.
	address := withParams(s.databaseURL, "pool_max_conns", size, "pool_min_conns", size, "pool_health_check_period", "200ms")
	srv := s.start("DATABASE_URL="+address, "REQUEST_TIMEOUT="+timeout.String(), withMetrics)
	srv.awaitMetric("pool_idle_connections " + size)
	return srv
}

// poolOf is the setting for a pool of that size.
func (s *shop) poolOf(size int) string {
	return "DATABASE_URL=" + withParams(s.databaseURL, "pool_max_conns", fmt.Sprint(size))
}

func (s *shop) launch(settings ...string) *server {
	// The deadline is long, so that a slow machine never turns a stall into a 503.
	defaults := []string{s.poolOf(8), "ADDR=127.0.0.1:0", "JWT_SECRET=" + secret, "REQUEST_TIMEOUT=5m"}
	srv := &server{t: s.t, log: &logBuffer{}, exited: make(chan struct{})}
	srv.cmd = command(context.Background(), s.t, append(defaults, settings...))
	srv.cmd.Stdout, srv.cmd.Stderr = srv.log, srv.log
	require.NoError(s.t, srv.cmd.Start())
	go func() {
		srv.cmd.Wait()
		close(srv.exited)
	}()

	s.t.Cleanup(func() {
		srv.kill()
		log := srv.log.String()
		assert.NotContains(s.t, log, "DATA RACE")
		if s.t.Failed() {
			lines := strings.SplitAfter(log, "\n")
			s.t.Logf("the end of the log of %s:\n%s", srv.url, strings.Join(lines[max(0, len(lines)-6):], ""))
		}
	})
	return srv
}

func (srv *server) ready() *server {
	srv.t.Helper()
	srv.url = srv.awaitLog(`"msg":"listening","url":"([^"]+)"`)[1]
	return srv
}

// awaitLog returns the submatches of pattern once the log has it.
func (srv *server) awaitLog(pattern string) (match []string) {
	srv.t.Helper()
	re := regexp.MustCompile(pattern)
	await(srv.t, pattern+" in the log", func() bool {
		gone := srv.hasExited()
		match = re.FindStringSubmatch(srv.log.String())
		require.False(srv.t, match == nil && gone, "the server exited")
		return match != nil
	})
	return match
}

func (srv *server) metrics() string {
	response, err := client.Get(srv.awaitLog(`"serving metrics","url":"([^"]+)"`)[1])
	require.NoError(srv.t, err)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

func (srv *server) hasExited() bool {
	select {
	case <-srv.exited:
		return true
	default:
		return false
	}
}

func (srv *server) signal(sig syscall.Signal) {
	require.NoError(srv.t, srv.cmd.Process.Signal(sig))
}

// freeze returns once the server has stopped. On a busy machine, a process can go on
// running for a moment after SIGSTOP was sent.
func (srv *server) freeze() {
	srv.signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	_, err := syscall.Wait4(srv.cmd.Process.Pid, &status, syscall.WUNTRACED, nil)
	require.NoError(srv.t, err)
	require.False(srv.t, status.Exited(), "the server ended instead of stopping")
}

func (srv *server) kill() {
	srv.cmd.Process.Kill()
	<-srv.exited
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
