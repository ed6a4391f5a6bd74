package main

import (
	"os/exec"
	"syscall"
)

// shield starts cmd in a process group of its own, where Ctrl-C cannot reach it.
func shield(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
