package test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// Each frozen transaction that gets the product's lock keeps it for half of the timeout.
// One after another, six would take three timeouts. But a statement waits for at most
// one timeout, so every key is free after one and a half.
func TestFrozenServerFreesAllItsKeysWithinOneAndAHalfTimeouts(t *testing.T) {
	const orders, timeout = 6, 4 * time.Second
	s := newShop(t)
	frozen := s.startImpatient(timeout, 16)
	for i := range orders {
		s.join(numbered("member", i), 100)
	}
	release := s.hold(`SELECT FROM products FOR NO KEY UPDATE`)
	for i := range orders {
		frozen.sendAsync(order(numbered("member", i), "K", "mug", 1))
	}
	s.awaitWaiting(orders)
	frozen.freeze()
	start := time.Now()
	release()

	await(t, "the keys", func() bool {
		return s.count(`SELECT count(*) FROM pg_locks JOIN pg_database ON oid = database
			WHERE locktype = 'advisory' AND datname = current_database()`) == 0
	})
	t.Log("the last key was free after", time.Since(start))
	assert.Less(t, time.Since(start), timeout*3/2+3*time.Second, "the bound, and some time for a busy machine")
	for i := range orders {
		s.expect(order(numbered("member", i), "K", "mug", 1), "201")
	}
}
