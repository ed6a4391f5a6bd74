//go:build unix

package main

import (
	"os/exec"
	"syscall"
)

// shield starts cmd in a session of its own, where the terminal's Ctrl-C cannot reach it.
// A timeout kills the shell's children too. Otherwise a slow break could take effect after the mend.
func shield(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
