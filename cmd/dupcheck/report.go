package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
)

const right, wrong, notTested = "right", "wrong", "not_tested"

// A report is the outcome of a run.
type report struct {
	Checks   []result `json:"checks"`
	missing  []string // These flags would let more checks run.
	exitCode int
}

// A result is one row of the report.
type result struct {
	Name    string `json:"name"`
	Verdict string `json:"verdict"`
	Detail  string `json:"detail"`
	fault   *fault // Only a wrong verdict has one.
}

func found(verdict, format string, args ...any) result {
	return result{Verdict: verdict, Detail: fmt.Sprintf(format, args...)}
}

func wrongBy(f *fault) result {
	return result{Verdict: wrong, Detail: f.summary + " " + strings.Join(f.lines(), " "), fault: f}
}

func (r report) printJSON(w io.Writer) {
	_ = json.MarshalWrite(w, r)
	fmt.Fprintln(w)
}

// printTable writes Markdown whose columns line up, so that it is also easy to read in a terminal.
// A row has only the first sentence of its detail. The rest is printed below the table.
func (r report) printTable(w io.Writer) {
	var rows []result
	width, notes := 0, ""
	for _, row := range r.Checks {
		if first, rest, more := strings.Cut(row.Detail, ". "); more {
			if row.fault != nil { // Give each part of the evidence its own line.
				for _, line := range row.fault.lines()[1:] {
					rest = strings.Replace(rest, " "+line, "\n- "+line, 1)
				}
			}
			row.Detail, notes = first+".", notes+"\n"+row.Name+":\n- "+rest+"\n"
		}
		rows, width = append(rows, row), max(width, len(row.Detail))
	}
	fmt.Fprintf(w, "| Check          | Verdict    | %-*s |\n", width, "What happened")
	fmt.Fprintf(w, "|----------------|------------|-%s-|\n", strings.Repeat("-", width))
	for _, row := range rows {
		fmt.Fprintf(w, "| %-14s | %-10s | %-*s |\n", row.Name, row.Verdict, width, row.Detail)
	}
	fmt.Fprint(w, notes)
}

func (r report) printAdvice(w io.Writer) {
	if len(r.missing) > 0 {
		fmt.Fprintf(w, "\nTo test more, add %s.\n", strings.Join(r.missing, ", "))
	}
}
