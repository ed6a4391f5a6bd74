package main

// These checks send one request at a time.

import (
	"fmt"
	"net/http"
)

// newKey checks that a customer can buy the same thing twice.
func (c *checker) newKey() result {
	r, sent := c.first.request, "The same body with a new key"
	r.key = newUUID()
	if c.businessKey && c.uses(uniqueMark) {
		r.unique, sent = newUUID(), "A new key with a new business key"
	}
	got, effects := c.measure(r, anyChange, http.StatusConflict)
	switch {
	case effects == 1:
		return found(right, "%s made a second effect (%+.10g on the count).", sent, c.unit)
	case effects != 0:
		c.giveUpAsUneven(effects)
	}
	outcome := found(notTested, "A new key got %s and made no effect. A business key may be the reason.", got)
	if c.uses(uniqueMark) && !c.businessKey {
		return outcome
	}
	// A refusal may be right. A copy of the first response is wrong, unless the count cannot change any more.
	if got.repeats(c.first.response) && got.body != "" && c.given["other-body"] {
		c.mustWork(c.newRequest(c.otherBody), "-other-body")
		outcome = wrongBy(&fault{
			summary:  "Nobody can buy the same thing twice.",
			sent:     "a purchase, and then the same body with a new key",
			received: fmt.Sprintf("%s both times, with the same body", got),
			count:    c.describeCount(1, 2),
			cause:    bodyUsedAsKey,
		})
	}
	c.stopped = true
	outcome.Detail += " The other checks must repeat the purchase, so the run stops here. If the body has a business key, write " +
		uniqueMark + " as its value. If it has none, check the account's balance, the count and -key-header."
	return outcome
}

// resend checks that a replay tells the client of its success. The replay must keep
// the id of the result. Its status and its other fields may differ from the first response.
func (c *checker) resend() result {
	f := c.repeat(1, func() *fault {
		r, first := c.purchase()
		for range 2 {
			got, effects := c.resendAndLearn(r, first)
			f := &fault{
				sent:     "a purchase, and then the same request with the same key",
				received: fmt.Sprintf("%s, and then %s", first, got),
				count:    c.describeCount(1+effects, 1),
			}
			switch loss := got.lossFrom(first); {
			case effects != 0:
				f.summary, f.cause = "A resend of the same request made another effect.", c.whyDoubled(keyIgnored)
			case !c.keyed() && got.status < 500 && (!got.ok() || loss != anotherID):
				continue // An endpoint with only a business key need not remember its response.
			case !got.ok() && !got.holdsResultOf(first):
				f.summary, f.cause = fmt.Sprintf("A resend got %s, so a success looks like a failure.", got), whyResendFailed(got)
			case loss != "":
				f.summary, f.cause = fmt.Sprintf("A resend got %s %s.", got, loss), partialReplay
			default:
				continue
			}
			return f
		}
		return nil
	})
	return verdict(f, "3 sends made 1 effect, and the resends got %d.", c.replayStatus)
}

// resendAndLearn resends a request that has succeeded, and notes how the target replays.
func (c *checker) resendAndLearn(r request, first response) (got response, effects float64) {
	if !c.keyed() && c.replayStatus == 0 {
		c.replayStatus = http.StatusConflict // This is the usual refusal of a duplicate, so do not wait for it to pass.
	}
	got, effects = c.measure(r, 0, c.replayStatus)
	c.replayStatus = got.status
	c.replaysKeepID = c.keyed() && effects == 0 && (got.ok() || got.holdsResultOf(first)) &&
		got.lossFrom(first) == "" && first.lossFrom(got) == ""
	return got, effects
}

func (c *checker) changedBody() result {
	var got response
	f := c.repeat(1, func() *fault {
		used, first := c.purchase()
		for _, r := range c.changesOf(used) {
			var effects float64
			got, effects = c.measure(r, 0, http.StatusConflict, http.StatusInternalServerError)
			f := &fault{
				sent:     "a purchase, and then -other-body with the same key",
				received: fmt.Sprintf("%s, and then %s", first, got),
				count:    "the second request did not change it",
				cause:    c.whyDoubled(fingerprintIgnored),
			}
			switch {
			case effects != 0:
				f.summary = "A used key with another body made a second effect."
				f.count = fmt.Sprintf("the second request changed it by %+.10g. There should be no change", effects*c.unit)
				return f
			case got.status == http.StatusCreated || got.status/100 == 2 && got.repeats(c.settle(used)):
				f.summary = "A used key with another body got a success, although nothing was done."
				return f
			case got.ok(): // Some servers send their errors with 200 or 303.
				c.giveUp("A used key with another body got %s and made no effect. Only you can tell whether that response is an error.", got)
			}
		}
		c.mustWork(c.newRequest(c.otherBody), "-other-body") // If it fails with a new key too, the error was not about the key.
		return nil
	})
	return verdict(f, "A used key with another body got %s, and made no effect.", got)
}

// changesOf returns requests that have the other body and a used key. One keeps the
// business key and one has a new business key, because either could hide a fault.
// The URL never changes, because a server may keep separate keys for each path.
func (c *checker) changesOf(used request) []request {
	same := used
	same.body = c.otherBody
	renewed := same
	renewed.unique = newUUID()
	if renewed.fill(c.otherBody) == same.fill(c.otherBody) || renewed.fill(c.target) != same.fill(c.target) {
		return []request{same}
	}
	return []request{same, renewed}
}

func (c *checker) anotherUser() result {
	f := c.repeat(1, func() *fault {
		used, first := c.purchase()
		r := c.newRequest(c.body)
		r.user, r.key = c.otherUser, used.key
		before, got := c.count(r.user), c.settle(r)
		awaited := anyChange
		if !got.ok() || got.repeats(first) && len(got.ids()) > 0 {
			awaited = 0 // No effect is likely to follow a refusal or a replay.
		}
		effects := c.effectsSince(before, r.user, awaited)
		if got.ok() && effects != 0 {
			return nil
		}
		r.key, r.unique = newUUID(), newUUID()
		c.mustWork(r, "-other-user")
		return &fault{
			summary:  "One caller's key blocked another caller's purchase.",
			sent:     "a purchase, and then a purchase by -other-user with the same key",
			received: fmt.Sprintf("%s, and then %s", first, got),
			count:    "for the other user, " + c.describeCount(effects, 1),
			cause:    keyShared,
		}
	})
	return verdict(f, "Another caller with a used key had an effect of their own.")
}

func (c *checker) failedRequest() result {
	var first response
	f := c.repeat(1, func() *fault {
		before, r := c.count(nil), c.newRequest(c.badBody)
		var got [3]response
		for i := range got {
			got[i] = c.settle(r, 409, 500, 501, 502, 503, 504) // Any of these may be how this request fails.
		}
		if first = got[0]; first.ok() {
			c.giveUp("-bad-body got %s. It must get an error status.", first)
		}

		// The target may debit first and refund later, so it gets all of -patience to undo its work.
		effects := c.watchCount(before, nil, func(effects float64) bool { return effects == 0 })
		f := &fault{
			summary:  "A request that failed still changed the count.",
			sent:     "-bad-body, 3 times with one key",
			received: fmt.Sprintf("%s, then %s, then %s", first, got[1], got[2]),
			count:    c.describeCount(effects, 0),
			cause:    failureCommits,
		}
		switch {
		case effects > 1 && !first.down():
			// A large debit may leave too little in the account to show the fault again.
			// The count has just stayed the same for all of -patience, so once is enough.
			endCheck(wrongBy(f))
		case effects != 0:
			return f
		case got[1].ok() || got[2].ok():
			f.summary, f.cause = "The resend of a failed request got a success, although nothing was done.", failureWithoutStatus
			return f
		case !first.final() || first.status == http.StatusUnauthorized:
			c.purchase() // If a good body fails too, the failure was not about the body.
		}
		return nil
	})
	return verdict(f, "-bad-body got %s, and 3 sends made no success and no effect.", first)
}

// mustWork ends the run unless r has an effect. r has a new key, and was made from the named flag.
func (c *checker) mustWork(r request, flag string) {
	if got, effects := c.measure(r, anyChange); !got.ok() || effects == 0 {
		c.giveUp("%s does not change the count even with a new key. It got %s.", flag, got)
	}
}
