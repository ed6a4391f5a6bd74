// Dupcheck tests whether an HTTP endpoint is safe against duplicate requests. It
// resends requests, overlaps them, and interrupts them. The endpoint under test is
// called the target.
//
// An endpoint can charge twice and still send perfect responses. So dupcheck watches
// a number that each purchase changes, such as a balance. That number is the count.
// The change that one purchase makes to it is one effect.
//
// Start with checks.go, which lists the checks. judge.go decides when a fault is proven.
package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
)

//go:embed usage.txt
var usage string

func main() {
	os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
}

func run(args []string, stdout, stderr io.Writer) int {
	o, err := parseOptions(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprint(stdout, usage)
		return 0
	}
	if err != nil {
		fmt.Fprintf(stderr, "dupcheck: %v. See -h for a whole example.\n", err)
		return 2
	}

	c := newChecker(o, stderr)
	if o.breakCmd != "" {
		c.mendBeforeExit()
	}
	r := c.checkAll()
	if o.json {
		r.printJSON(stdout)
		r.printAdvice(stderr)
	} else {
		r.printTable(stdout)
		r.printAdvice(stdout)
	}
	return r.exitCode
}
