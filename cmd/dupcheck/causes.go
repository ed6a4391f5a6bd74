package main

import "strings"

// A cause is the likeliest reason for a fault. dupcheck sees the target only from
// outside, so a cause is a guess.
type cause struct {
	text string
	cure string // This is a section of the docs.
}

const (
	claimStep      = "docs/port.md#2-claim-the-key"
	replayStep     = "docs/port.md#3-replay-a-used-key"
	workStep       = "docs/port.md#4-do-the-work"
	storeStep      = "docs/port.md#5-store-the-response-and-commit"
	beforeSteps    = "docs/port.md#before-the-transaction"
	refusals       = "docs/port.md#when-the-work-refuses"
	otherFailures  = "docs/port.md#when-anything-else-fails"
	oneTransaction = "docs/guide.md#one-transaction"
	clientsHalf    = "docs/guide.md#the-clients-half"
	businessKeys   = "docs/guide.md#what-the-key-cannot-stop"
)

var (
	bodyUsedAsKey = cause{"The endpoint recognises a duplicate by its body, or it reads the key from another header.", clientsHalf}
	keyIgnored    = cause{"The endpoint does not store the key, or it reads the key from another header (see -key-header).", claimStep}
	keyNotLocked  = cause{"The endpoint looks the key up first and saves it later, so copies that overlap all run the work.", claimStep}
	keyShared     = cause{"The endpoint finds a key without checking whose key it is. The caller must be part of the key.", beforeSteps}
	lockInMemory  = cause{"A lock or a list of keys is in one server's memory. It must be in the database.", oneTransaction}

	keySavedFirst = cause{"The key commits before the work does, and nothing frees it when the work stops. " +
		"If a key frees itself after some time, make -patience longer than that time.", oneTransaction}
	separateCommits = cause{"A write commits separately from the key. Either the key is saved in a transaction of its own, " +
		"or the work makes a write on another connection.", workStep}
	stopsWithClient = cause{"When the client leaves, the work commits, but the key is not saved or its lock is released early.", oneTransaction}
	successTooEarly = cause{"The endpoint reports a success before COMMIT is on the disk, or it hides a failed COMMIT.", storeStep}

	noReplay           = cause{"The endpoint notices the duplicate, but does not send the first response again.", replayStep}
	partialReplay      = cause{"The endpoint does not store and replay the whole response: its status, Location and body.", storeStep}
	expiresAtOnce      = cause{"The response is stored without expires_at, so it looks as if it had been cleared.", storeStep}
	fingerprintIgnored = cause{"The endpoint does not compare the request's fingerprint with the one stored under the key.", replayStep}
	fingerprintDiffers = cause{"The stored fingerprint does not match the same request. Bytes may be compared with text, " +
		"or the hash may cover something that changes, such as the time.", beforeSteps}
	twinNotToldToWait = cause{"The endpoint treats a key that is still in use as if its request had finished. " +
		"A copy that arrives while another is running must get 409, so that its client resends.", replayStep}

	lostUpdate           = cause{"This is a lost update: two requests read the same balance, and one overwrites the other's change.", workStep}
	noUniqueIndex        = cause{"The business key has no unique index, or the request that the index rejects keeps its debit.", businessKeys}
	failureCommits       = cause{"The transaction commits although the response is an error. Any 4xx or 5xx must roll the work back.", refusals}
	failureWithoutStatus = cause{"The endpoint stores a failure without its status, so the replay looks like a success.", refusals}
	failureStored        = cause{"The endpoint stores a transient error as the key's final response.", otherFailures}
)

// whyResendFailed guesses why the resend of a successful request got an error.
func whyResendFailed(got response) cause {
	switch code := strings.ToLower(got.code); {
	case strings.Contains(code, "expired"):
		return expiresAtOnce
	case strings.Contains(code, "progress"):
		return keySavedFirst
	case strings.Contains(code, "reuse"), got.status == 422 && !strings.Contains(code, "duplicate"):
		return fingerprintDiffers
	}
	return noReplay
}

// whyDoubled guesses why copies of one request made several effects. The check's usual
// cause does not fit if the target has no key, or has already ignored it in a plain resend.
func (c *checker) whyDoubled(usual cause) cause {
	if !c.keyed() {
		return noUniqueIndex
	}
	if f := c.faults["resend"]; f != nil && f.cause == keyIgnored {
		return keyIgnored
	}
	return usual
}
