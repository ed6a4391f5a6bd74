package main

// These checks send a burst, which is several requests that overlap.

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

// twoServerPurchases is the size of a burst of different purchases on two servers. Each server gets two.
const twoServerPurchases = 4

func (c *checker) atOnce() result {
	f := c.repeat(c.rounds, func() *fault { return c.raceCopies(c.target) })
	return verdict(f, "%d bursts of %d copies made 1 effect each.", c.rounds, c.copies)
}

func (c *checker) manyKeys() result {
	f := c.repeat(c.rounds, func() *fault { return c.racePurchases(c.copies, c.target) })
	return verdict(f, "%d bursts of %d different requests made 1 effect for each success.", c.rounds, c.copies)
}

func (c *checker) twoTabs() result {
	f := c.repeat(c.rounds, func() *fault { return c.raceTabs(c.target) })
	return verdict(f, "%d bursts of %d keys for one business key made 1 effect each.", c.rounds, c.copies)
}

// twoServers splits every kind of burst between the servers. Each kind is stopped
// by a different guard, and any of the guards could be in one process's memory.
func (c *checker) twoServers() result {
	r := c.newRequest(c.body)
	r.url = c.also
	c.mustWork(r, "-also") // If the second server had other data, its duplicates would not show in the count.

	f := c.repeat(c.rounds, func() *fault {
		// A burst that has already failed on one server would only show the same fault again.
		f := c.raceCopies(c.target, c.also)
		if f == nil && c.faults["many_keys"] == nil {
			f = c.racePurchases(twoServerPurchases, c.target, c.also)
		}
		if f == nil && c.businessKey && c.uses(uniqueMark) && c.faults["two_tabs"] == nil {
			f = c.raceTabs(c.target, c.also)
		}
		return f
	})
	if f != nil && f.cause == keyNotLocked && c.selected("at_once") && c.faults["at_once"] == nil {
		f.cause = lockInMemory // The same burst was safe on one server.
	}
	return verdict(f, "%d rounds of bursts and resends on two servers made 1 effect for each purchase.", c.rounds)
}

// raceCopies sends one request many times at once.
func (c *checker) raceCopies(servers ...string) *fault {
	before, r := c.count(nil), c.newRequest(c.body)
	sent := c.burst(c.copies, servers, func() request { return r })
	return c.resendAndJudge(trial{
		description: describeBurst(c.copies, "copies of one request", servers),
		before:      before, purchases: 1, sent: sent, ifDoubled: keyNotLocked,
	})
}

// racePurchases sends different purchases at once. The target may refuse some of
// them, but the count must show one effect for each success.
func (c *checker) racePurchases(n int, servers ...string) *fault {
	before := c.count(nil)
	sent := c.burst(n, servers, func() request { return c.newRequest(c.body) })

	// The target may have stored a 409 or a 500, and resending those would take all of
	// -patience. So they are resent only if the count disagrees with the responses.
	successes := c.settleEach(sent, http.StatusConflict, http.StatusInternalServerError)
	effects := c.effectsSince(before, nil, successes)
	if effects != successes {
		successes = c.settleEach(sent)
		effects = c.effectsSince(before, nil, successes)
	}
	if effects == 0 && successes == 0 {
		c.purchase() // This ends the run if the account is empty.
	}
	f := c.compare(effects, successes, failureCommits, lostUpdate)
	if f != nil {
		f.sent, f.received = describeBurst(n, "different purchases", servers), tally(sent)
	}
	return f
}

// raceTabs sends one business key under many idempotency keys at once. When they have
// all ended, it sends one more. One of them must make an effect, and the rest may get any response.
func (c *checker) raceTabs(servers ...string) *fault {
	before, r := c.count(nil), c.newRequest(c.body)
	newTab := func() request { r.key = newUUID(); return r }
	sent := c.burst(c.copies, servers, newTab)
	sent = append(sent, exchange{request: newTab()})
	c.settleEach(sent, http.StatusConflict, http.StatusInternalServerError)
	f := c.compare(c.effectsSince(before, nil, 1), 1, noUniqueIndex, successTooEarly)
	if f != nil {
		f.sent = describeBurst(c.copies, "requests with different keys and one business key", servers) + ", and then one more"
		f.received = tally(sent)
	}
	return f
}

// burst sends n requests, and alternates between the servers. The first half arrive
// together. The others arrive at different moments of the work, because some races
// need a copy that comes just as the first one ends.
func (c *checker) burst(n int, servers []string, next func() request) []exchange {
	sent := make([]exchange, n)
	start := time.Now().Add(c.latency() + 2*pollPause) // This gives every copy time to connect.
	for i := range sent {
		r := next()
		r.url, r.lastByteAt = servers[i%len(servers)], start
		if i >= max(2, n/2) {
			r.lastByteAt = start.Add(c.nextMoment())
		}
		sent[i].request = r
	}
	var clients sync.WaitGroup
	for i := range sent {
		clients.Go(func() { sent[i].response = c.send(sent[i].request) })
	}
	clients.Wait()
	return sent
}

// settleEach resends the requests that have no final response, and counts the successes.
func (c *checker) settleEach(sent []exchange, alsoFinal ...int) (successes float64) {
	deadline := time.Now().Add(c.patience)
	for i := range sent {
		if !sent[i].final() {
			sent[i].response = c.settleBy(deadline, sent[i].request, alsoFinal)
		}
		if sent[i].ok() {
			successes++
		}
	}
	if i := slices.IndexFunc(sent, func(e exchange) bool { return e.err != nil }); i >= 0 {
		c.giveUpAsDown(fmt.Sprintf("A request and its resends got %s for %s.", sent[i].response, c.patience))
	}
	return successes
}

func describeBurst(n int, what string, servers []string) string {
	if len(servers) > 1 {
		return fmt.Sprintf("%d %s, at once, to two servers", n, what)
	}
	return fmt.Sprintf("%d %s, at once", n, what)
}
