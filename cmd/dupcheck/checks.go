package main

import (
	"fmt"
	"slices"
	"strings"
)

type check struct {
	name     string
	run      func(*checker) result
	flag     string // The check cannot run without this flag.
	needsKey bool   // The check means nothing to an endpoint that has only a business key.
}

// The order matters. A check uses what the earlier ones have learnt. The last three
// come last because they can damage a faulty target, for example by emptying the account.
var checks = []check{
	{name: "new_key", run: (*checker).newKey, needsKey: true},
	{name: "resend", run: (*checker).resend},
	{name: "at_once", run: (*checker).atOnce},
	{name: "hang_up", run: (*checker).hangUp},
	{name: "changed_body", run: (*checker).changedBody, flag: "other-body", needsKey: true},
	{name: "other_user", run: (*checker).anotherUser, flag: "other-user", needsKey: true},
	{name: "many_keys", run: (*checker).manyKeys},
	{name: "two_tabs", run: (*checker).twoTabs, flag: "business-key"},
	{name: "two_servers", run: (*checker).twoServers, flag: "also"},
	{name: "failed_request", run: (*checker).failedRequest, flag: "bad-body"},
	{name: "failed_save", run: (*checker).failedSave, flag: "break-cmd", needsKey: true},
	{name: "crash", run: (*checker).crash, flag: "restart-cmd"},
}

func (c *checker) checkAll() (all report) {
	c.warn()
	for _, check := range checks {
		r := found(notTested, "The run stopped before this check.")
		switch missing := c.missingFor(check); {
		case !c.selected(check.name):
			r.Detail = "Left out by -only."
		case check.needsKey && !c.keyed():
			r.Detail = "The request has no idempotency key."
		case missing != "":
			r.Detail, all.missing = "Needs "+missing+".", append(all.missing, missing)
		case !c.stopped:
			fmt.Fprint(c.progress, check.name, " ")
			r = c.judge(check.run)
			fmt.Fprintln(c.progress, "", r.Verdict)
		}
		if r.Verdict == wrong {
			c.faults[check.name], all.exitCode = r.fault, 1
		}
		r.Name = check.name
		all.Checks = append(all.Checks, r)
	}
	if c.stopped && all.exitCode == 0 {
		all.exitCode = 2
	}
	fmt.Fprintln(c.progress)
	return all
}

func (o *options) selected(name string) bool {
	return len(o.only) == 0 || slices.Contains(o.only, name)
}

// missingFor returns what must be added to the command line for the check to run.
func (o *options) missingFor(check check) string {
	var missing []string
	if check.flag != "" && !o.given[check.flag] {
		missing = append(missing, "-"+check.flag)
		if check.flag == "break-cmd" {
			missing = append(missing, "-mend-cmd")
		}
	}
	if check.flag == "business-key" && !o.uses(uniqueMark) {
		missing = append(missing, uniqueMark+" in the body or URL")
	}
	return strings.Join(missing, " and ")
}

// warn says how many purchases the run will make, before anything is sent.
func (c *checker) warn() {
	perRound := map[string]int{"at_once": 1, "hang_up": 1, "many_keys": c.copies, "two_tabs": 1, "two_servers": 2 + twoServerPurchases}
	purchases, restartPurchases := 0, 0
	for _, check := range checks {
		if c.selected(check.name) && c.missingFor(check) == "" {
			purchases += 1 + perRound[check.name]*c.rounds
			if check.name == "crash" {
				restartPurchases = c.restarts() * streamLength
			}
		}
	}
	address, _, _ := strings.Cut(c.target, "?") // The query may hold a token.
	fmt.Fprintf(c.progress, "These requests to %s are real. Expect about %d purchases, or more if the endpoint makes duplicates.\n",
		address, purchases+1)
	if restartPurchases > 0 {
		fmt.Fprintf(c.progress, "The restarts can add up to %d purchases.\n", restartPurchases)
	}
}
