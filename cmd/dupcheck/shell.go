package main

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"time"
)

// commandTimeout limits -restart-cmd, -break-cmd and -mend-cmd. It is long because
// a server may start slowly, and ALTER TABLE waits for every transaction on its table.
const commandTimeout = 2 * time.Minute

// A command is a shell command from the command line.
type command struct {
	text     string
	timeout  time.Duration
	stdout   io.Writer
	shielded bool // Ctrl-C does not reach a shielded command.
}

func runShell(c command) error {
	ctx, cancel := context.WithTimeout(context.Background(), c.timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", c.text)
	cmd.Stdout, cmd.WaitDelay = c.stdout, time.Second // Without a limit, a child of the shell could hold the output open.
	if c.shielded {
		shield(cmd)
	}
	err := cmd.Run()
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("it did not end within %s", c.timeout)
	}
	return err
}
