package main

// The check failed_save finds a write that commits separately from the key. A crash shows
// that fault only if it falls between the two commits. This check does not depend on timing. It
// makes the key's commit fail, and then sees whether any write has survived.

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

func (c *checker) failedSave() result {
	var first response
	f := c.repeat(1, func() *fault {
		before, r := c.count(nil), c.newRequest(c.body)
		first = c.sendWhileBroken(r)
		if first.status == http.StatusTooManyRequests || first.err != nil && !errors.Is(first.err, errCut) {
			c.giveUp("After -break-cmd, a request got %s. It never reached the point where its response is saved.", first)
		}
		return c.resendAndJudge(trial{
			description: "one request after -break-cmd",
			before:      before, purchases: 1, sent: []exchange{{r, first}}, ifDoubled: separateCommits,
		})
	})
	// A success alone does not show that the break failed. The target may ignore the
	// error from saving the key. But then the resend has made a second effect.
	if f == nil && first.ok() {
		c.giveUp("-break-cmd changed nothing: a request still got %s, and its response was saved. "+
			"Check that the command uses the target's database and its table of keys.", first)
	}
	c.afterCommand = ""
	return verdict(f, "A request whose save failed got %s, and there was 1 effect after its resends.", first)
}

// sendWhileBroken runs -break-cmd, sends r, and runs -mend-cmd.
func (c *checker) sendWhileBroken(r request) (got response) {
	breakErr := c.breakSaving()
	if breakErr == nil {
		got = c.send(r)
		// A rate limit stops a request before it runs, so that attempt does not count.
		for deadline := time.Now().Add(c.patience); got.status == http.StatusTooManyRequests && time.Now().Before(deadline); {
			time.Sleep(4 * pollPause)
			got = c.send(r)
		}
	}
	c.breakage.Lock()
	mendErr := c.mendSaving()
	c.breakage.Unlock()

	switch {
	case breakErr != nil && mendErr != nil:
		c.giveUp("-break-cmd failed (%v). "+mendFailed, breakErr, mendErr)
	case breakErr != nil:
		c.giveUp("-break-cmd failed (%v), and -mend-cmd has run. Run both by hand to see why.", breakErr)
	case mendErr != nil:
		c.giveUp(mendFailed, mendErr)
	}
	c.afterCommand = "Check that -mend-cmd undoes -break-cmd."
	return got
}

const mendFailed = "-mend-cmd failed (%v), so the target may still be broken. Run that command by hand."

// A breakage records whether -mend-cmd still has to run. Its lock is held while
// either command runs, so -mend-cmd never starts before a slow -break-cmd has ended.
type breakage struct {
	sync.Mutex
	needsMend bool
}

func (c *checker) breakSaving() error {
	c.breakage.Lock()
	defer c.breakage.Unlock()
	c.breakage.needsMend = true // Even a command that fails may have done part of its job.
	return c.shell(command{text: c.breakCmd, timeout: commandTimeout, shielded: true})
}

// mendSaving runs -mend-cmd if that is needed. The caller must hold the breakage's lock.
func (c *checker) mendSaving() error {
	if !c.breakage.needsMend {
		return nil
	}
	c.breakage.needsMend = false
	return c.shell(command{text: c.mendCmd, timeout: commandTimeout, shielded: true})
}

// mendBeforeExit makes sure that Ctrl-C, or a similar signal, does not leave the target broken.
func (c *checker) mendBeforeExit() {
	stop := make(chan os.Signal, 1)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) { // For example, nohup tells a program to ignore SIGHUP.
			signal.Notify(stop, s)
		}
	}
	go func() {
		received := <-stop
		// Ctrl-C also ends a program that reads our output, such as tee. Writing to it must not kill us.
		signal.Ignore(syscall.SIGPIPE)
		fmt.Fprintln(c.progress, "\nStopping. If -break-cmd has started, dupcheck waits for it, and then runs -mend-cmd.")

		c.breakage.Lock() // It is never unlocked, so no other break can start.
		if err := c.mendSaving(); err != nil {
			fmt.Fprintf(c.progress, mendFailed+"\n", err)
		}
		os.Exit(128 + int(received.(syscall.Signal))) // This is how a shell reports a program that a signal ended.
	}()
}
