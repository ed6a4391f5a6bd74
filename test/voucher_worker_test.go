package test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/pointshop/internal/testdb"
)

func TestVoucherOrderTakesAtMostSevenRoundTrips(t *testing.T) {
	v := newVoucherShop(t)
	v.holdNewOrders()
	v.expect(grant("ann", "G", "top-up", 1000), "201")
	v.kill()

	// With this rate, the worker makes one call and then sleeps for 10 s. Its polls would be counted too.
	srv, relay := v.startRelayed(append(v.settings, "SUPPLIER_RATE=0.1")...)
	first := srv.expect(buyVoucher("ann", "K"), "201").text("id")
	v.hurry()
	srv.awaitLog(`"voucher order ended","order_id":"` + first)

	trips := make([]int, 3)
	for i := range trips {
		trips[i] = relay.count(func() { srv.expect(buyVoucher("ann", numbered("K", i)), "201") })
	}
	assert.LessOrEqual(t, slices.Min(trips), 7)

	v.server = v.start(v.settings...)
	await(t, "the vouchers", func() bool { v.hurry(); return v.pending() == 0 })
}

func TestEachOrderIsTakenByOneOfSeveralServers(t *testing.T) {
	v := newVoucherShop(t)
	v.holdNewOrders()
	v.start(v.settings...)
	v.start(v.settings...)
	ids := v.buyMany("bob", "coffee", 60)

	// The oldest order is due but locked. It must not hold up the others.
	v.exec(`UPDATE orders SET next_try_at = now() + interval '1 s' + (id > $1)::int * interval '1 ms'`, ids[0])
	release := v.hold(`SELECT FROM orders WHERE id = $1 FOR UPDATE`, ids[0])
	await(t, "the other vouchers", func() bool { return v.pending() <= 1 })
	release()
	await(t, "the last voucher", func() bool { return v.pending() == 0 })
	for _, id := range ids {
		assert.Equal(t, 1, v.callsUnder(v.reference(id)))
	}
}

func TestShutdownCancelsACallThatHangsAndAnotherServerRepeatsIt(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_TIMEOUT=5m")
	v.hang(nil)
	id := v.expect(buyVoucher("ann", "K"), "201").text("id")
	await(t, "the call", func() bool { return v.callsUnder(v.reference(id)) == 1 })
	v.signal(syscall.SIGTERM)
	await(t, "the server to stop", v.hasExited)
	assert.Zero(t, v.cmd.ProcessState.ExitCode())

	v.answerWith(nil)
	v.server = v.start(v.settings...)
	assert.Equal(t, "delivered", ending(v.awaitSettled("ann", id)))
}

func TestWorkerCommitsToDiskWhateverTheDatabaseIsSetTo(t *testing.T) {
	s := newDatabase(t, testdb.New)
	s.exec(`
		CREATE TABLE commits (setting text);
		CREATE FUNCTION note_commit() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN INSERT INTO commits VALUES (current_setting(''synchronous_commit'')); RETURN NULL; END';
		CREATE TRIGGER note_commit AFTER UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION note_commit()`)
	v := openVoucherShop(s, "DATABASE_URL="+withParams(s.databaseURL, "synchronous_commit", "off", "pool_max_conns", "4"))
	v.answerWith(says(422, `{"reason": "sold out"}`))
	v.awaitSettled("ann", v.expect(buyVoucher("ann", "K"), "201").text("id"))

	assert.Equal(t, 4, v.count(`SELECT count(*) FROM commits WHERE setting = 'on'`), "taking the order, the attempt, the response and the refund")
}

func TestWorkerStopsWhileTheDatabaseIsFrozen(t *testing.T) {
	v := newVoucherShop(t, "SUPPLIER_TIMEOUT=5m")
	v.kill()
	srv, relay := v.startRelayed(v.settings...)
	v.hang(nil)
	id := srv.expect(buyVoucher("ann", "K"), "201").text("id")
	await(t, "the call", func() bool { return v.callsUnder(v.reference(id)) == 1 })
	relay.watch(func(int) fate {
		<-t.Context().Done()
		return cutBefore
	})

	// The shutdown cancels the call, and the worker cannot schedule the next attempt.
	srv.signal(syscall.SIGTERM)
	await(t, "the server to stop", srv.hasExited)
	assert.Contains(t, srv.log.String(), "the voucher worker is still waiting for the database")
	assert.Zero(t, srv.cmd.ProcessState.ExitCode())

	v.answerWith(nil)
	v.server = v.start(v.settings...)
	v.hurry()
	assert.Equal(t, "delivered", ending(v.awaitSettled("ann", id)))
}

func TestDocsShowTheRealStatementThatTakesDueOrders(t *testing.T) {
	const doc, source = "../docs/outside-calls.md", "../internal/voucher/schedule.go"
	files := readFiles(t, doc, source)
	assert.Equal(t,
		strings.Fields(matches("/\\* take due orders \\*/([^`]+)`", files[source])[0]),
		strings.Fields(matches("```sql([^`]+)```", files[doc])[0]))
}
