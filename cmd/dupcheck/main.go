// Dupcheck puts resends, races and crashes to any HTTP endpoint that takes an
// idempotency key. It judges by effects, because answers can hide a double: an
// endpoint that charges twice and returns the stored id looks perfect.
//
// checks.go has what is tried, and judge.go the rules of evidence.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const usage = `dupcheck sends one request in many bad ways, and counts what it does. The requests are real.

On a fresh demo (make run), give two members points, and give bob an address:

  for member in alice bob; do
    curl -sS 127.0.0.1:8080/v1/admin/members/$member/grants -H 'Authorization: Bearer demo-admin' \
      -H "Idempotency-Key: dupcheck-$member" -d '{"reference": "dupcheck", "amount": 100000000}'
  done
  curl -sS -X PUT 127.0.0.1:8080/v1/addresses/home -H 'Authorization: Bearer demo-member-bob' \
    -d '{"recipient": "Demo member", "phone": "000-0000", "line1": "2 Demo Street", "postal_code": "00000"}'

Then write the request as for curl, and say where its effect shows:

  go run ./cmd/dupcheck 127.0.0.1:8080/v1/orders -H 'Authorization: Bearer demo-member-alice' \
    -d '{"product_id": "tumbler", "quantity": 1, "address_id": "home"}' \
    -other-body '{"product_id": "tumbler", "quantity": 2, "address_id": "home"}' \
    -other-user 'Authorization: Bearer demo-member-bob' -count '/v1/points#/balance'

For a red report, send it to /demo/designs/lookup_then_save/orders instead.

  -X, -H, -d, -u ...         As curl's. The method is POST, and JSON is sent as JSON, unless they say otherwise.
                             {{unique}} in a body becomes a new value for each purchase, for a business key
  -key-header NAME           The header that carries the key (Idempotency-Key)
  -count URL#POINTER         A GET with the sender's headers, and a JSON pointer to a number or an array
  -count-cmd COMMAND         Instead of -count: a shell command that prints a number
  -other-body BODY           A different valid request, for changed_body
  -other-user 'Name: value'  The header that makes a different caller, for other_user
  -restart-cmd COMMAND       A shell command that kills the target, starts it again and returns, for crash
  -rounds N, -copies N       The number of bursts (20), and their size (10)
  -patience DURATION         How long a key may stay unsettled (10s)
  -json                      Print the report as JSON
  -allow-remote              Allow a host that is not loopback

The exit code is 0 if no check is wrong, 1 if any is, and 2 if dupcheck could not judge.
`

// The verdicts.
const (
	right     = "right"
	wrong     = "wrong"
	notTested = "not_tested"
)

// A result is one row of the report.
type result struct {
	Name    string `json:"name"`
	Verdict string `json:"verdict"`
	Detail  string `json:"detail"`

	advice   string // too long for the table, so it stands below
	unjudged bool   // the check had its flags, and still came to no verdict
}

func main() {
	os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
}

func run(args []string, stdout, stderr io.Writer) (exitCode int) {
	o, err := parseOptions(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprint(stdout, usage)
		return 0
	}
	if err != nil {
		fmt.Fprintf(stderr, "dupcheck: %v. See -h for a whole example.\n", err)
		return 2
	}

	results := (&checker{options: o, progress: stderr}).checkAll()
	if o.json {
		printJSON(stdout, results)
	} else {
		printTable(stdout, results)
	}
	for _, r := range results {
		if r.Verdict == wrong {
			return 1
		}
		if r.unjudged {
			exitCode = 2
		}
	}
	return exitCode
}

func printJSON(w io.Writer, results []result) {
	for i, r := range results {
		results[i].Detail = strings.TrimSpace(r.Detail + " " + r.advice)
	}
	_ = json.MarshalWrite(w, map[string][]result{"checks": results}, jsontext.WithIndent("  "))
	fmt.Fprintln(w)
}

// printTable writes Markdown with straight columns, so that it can be pasted.
func printTable(w io.Writer, results []result) {
	width := 0
	for _, r := range results {
		width = max(width, len(r.Detail))
	}
	fmt.Fprintf(w, "| Check        | Verdict    | %-*s |\n", width, "What happened")
	fmt.Fprintf(w, "|--------------|------------|-%s-|\n", strings.Repeat("-", width))
	var notes string
	for _, r := range results {
		fmt.Fprintf(w, "| %-12s | %s | %-*s |\n", r.Name, coloured(w, r.Verdict), width, r.Detail)
		if r.advice != "" {
			notes += fmt.Sprintf("\n- %s: %s", r.Name, r.advice)
		}
	}
	if notes != "" {
		fmt.Fprintln(w, notes)
	}
}

func coloured(w io.Writer, verdict string) string {
	cell := fmt.Sprintf("%-10s", verdict)
	if file, ok := w.(*os.File); ok && os.Getenv("NO_COLOR") == "" {
		if info, err := file.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
			return map[string]string{right: "\x1b[32m", wrong: "\x1b[31m"}[verdict] + cell + "\x1b[0m"
		}
	}
	return cell
}
