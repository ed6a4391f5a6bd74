// Dupcheck puts resends, races and crashes to any HTTP endpoint that takes an
// idempotency key. It judges by effects, because answers can hide a double: an
// endpoint that charges twice and returns the stored id looks perfect.
//
// checks.go has what is tried, and judge.go the rules of evidence.
package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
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

	results, exitCode := (&checker{options: o, progress: stderr, unit: 1}).checkAll()
	if o.json {
		_ = json.MarshalWrite(stdout, map[string][]result{"checks": results})
	} else {
		printTable(stdout, results)
	}
	fmt.Fprintln(stdout)
	return exitCode
}

// printTable writes Markdown with straight columns, so that it can be pasted.
// A row has the first sentence of its detail, and the rest stands below.
func printTable(w io.Writer, results []result) {
	width, notes := 0, ""
	for i, r := range results {
		if first, rest, found := strings.Cut(r.Detail, ". "); found {
			results[i].Detail, notes = first+".", notes+"\n- "+r.Name+": "+rest
		}
		width = max(width, len(results[i].Detail))
	}
	fmt.Fprintf(w, "| Check        | Verdict    | %-*s |\n", width, "What happened")
	fmt.Fprintf(w, "|--------------|------------|-%s-|\n", strings.Repeat("-", width))
	for _, r := range results {
		fmt.Fprintf(w, "| %-12s | %-10s | %-*s |\n", r.Name, r.Verdict, width, r.Detail)
	}
	fmt.Fprint(w, notes)
}
