//go:build unix

package main

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The break command itself presses Ctrl-C, and only then finishes. The mend must still come after it.
func TestTheMendRunsAfterCtrlC(t *testing.T) {
	if args := os.Getenv("DUPCHECK_ARGS"); args != "" { // This is the child process, which stands in for main.
		os.Exit(run(strings.Split(args, "\n"), os.Stdout, os.Stderr))
	}
	t.Parallel()
	e := &endpoint{}
	e.init()
	server := httptest.NewServer((&process{endpoint: e}).handler())
	defer server.Close()

	journal := filepath.Join(t.TempDir(), "journal")
	args := []string{server.URL + "/pay", "-d", `{"amount": 1}`, "-count", "/count#/n", "-patience", "1m", "-only", "failed_save",
		"-break-cmd", `kill -s INT -- -$PPID; sleep 0.5; echo break >> "$JOURNAL"`, "-mend-cmd", `echo mend >> "$JOURNAL"`}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "JOURNAL="+journal, "DUPCHECK_ARGS="+strings.Join(args, "\n"))
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // A terminal sends Ctrl-C to a whole process group.
	output, _ := child.CombinedOutput()

	assert.Equal(t, 130, child.ProcessState.ExitCode(), string(output))
	commands, err := os.ReadFile(journal)
	require.NoError(t, err)
	assert.Equal(t, "break\nmend\n", string(commands))
}
