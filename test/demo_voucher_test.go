package test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func supplierMishap(mishap string) request {
	return newRequest("", "PUT", "/demo/supplier").with("mishap", mishap)
}

func coffee(member, key string) request {
	return post(member, key, "/v1/orders").with("product_id", "coffee-voucher").with("quantity", 1)
}

// Each cell has the supplier's vouchers, the points spent, and the verdict.
const wantedVoucherComparison = `
lost_answer      | 2 1000 wrong | 2 1000 wrong | 1 0 wrong | 1 1000 right
crash_after_call | 2 1000 wrong | 2 1000 wrong | 1 1000 right | 1 1000 right
refusal          | 0 0 right | 0 0 right | 0 0 right | 0 0 right
late_request     | 2 1000 wrong | 2 1000 wrong | 1 0 wrong | 0 0 right
`

func TestVoucherComparisonIgnoresTheVisitorsSwitch(t *testing.T) {
	s := newShop(t, "DEMO=true")
	small := s.start("DEMO=true", "DATABASE_URL="+withParams(s.databaseURL, "pool_max_conns", "1", "default_query_exec_mode", "exec"))
	s.expect(supplierMishap("down"), "200")
	runs := race(2, func(int) request { return newRequest("", "POST", "/demo/comparison/vouchers") }, s.server, small)
	require.Equal(t, "200", runs[0].String(), "%s", runs[0].body)
	assertSameAnswer(t, runs[0], runs[1])

	var table struct {
		Rows []struct {
			Mishap string
			Cells  map[string]struct {
				comparisonCell
				Vouchers int
			}
		}
	}
	require.NoError(t, json.Unmarshal(runs[0].body, &table))
	got, vouchers := "\n", 0
	for _, row := range table.Rows {
		got += fmt.Sprintf("%-16s", row.Mishap)
		for _, design := range []string{"call_in_transaction", "new_reference", "refund_on_timeout", "ours"} {
			cell := row.Cells[design]
			got += fmt.Sprintf(" | %d %d %s", cell.Vouchers, cell.PointsSpent, cell.Verdict)
			vouchers += cell.Vouchers
			assert.Empty(t, cell.Steps.only("another statement"))
		}
		got += "\n"
	}
	assert.Equal(t, wantedVoucherComparison, got)
	assert.Equal(t, 2*vouchers, s.count(`SELECT count(code) FROM demo_supplier.vouchers`))
	assert.Zero(t, s.count(`SELECT count(*) FROM orders WHERE status = 'pending'`))
	assert.Equal(t, 2*12, s.count(`SELECT count(*) FROM orders WHERE next_try_at > created_at + '30 s'`), "orders kept from the shop's worker")
	assert.NotContains(t, string(runs[0].body), "DEMO-", "a voucher's code")

	const ask, void = "ask the supplier for the voucher (reference R1)", "ask the supplier never to issue it (reference R1)"
	assert.Equal(t, []string{
		"1 debit", "2 " + ask + ": unknown: no response in time",
		"3 " + void + ": void: none was issued, and none will be", "3 refund", "4 " + ask + ": refused: the reference is void",
	}, table.Rows[3].Cells["ours"].Steps.only("debit", ask, void, "refund"))
	assert.Equal(t, "down", s.expect(get("ann", "/demo/supplier"), "200").text("mishap"))
}

func TestOnlyItsMemberSeesTheCallsForAVoucher(t *testing.T) {
	s := newShop(t, "DEMO=true")
	s.expect(supplierMishap("lose_answer"), "200")
	id := s.expect(traced("T.1", coffee("alice", "K")), "201").text("id")
	await(t, "the voucher", func() bool { return s.expect(get("alice", "/v1/orders/"+id), "200").text("status") == "delivered" })

	assert.JSONEq(t, `{"mishap": "lose_answer", "orders": {"`+id+`": {"vouchers": 1, "calls": [
		{"label": "ask the supplier for the voucher", "result": "unknown: the response is lost"},
		{"label": "ask the supplier for the voucher", "result": "issued before"}
	]}}}`, string(s.expect(get("alice", "/demo/supplier"), "200").body))
	assert.Empty(t, s.expect(get("ann", "/demo/supplier"), "200").json["orders"])
	assert.Equal(t, []string{"1 insert the order", "1 COMMIT"}, s.trace("alice", "T").Steps.only("insert the order", "COMMIT", "another statement"))
}

func TestWeakDesignsSellNoVoucher(t *testing.T) {
	s := newShop(t, "DEMO=true")
	for _, design := range []string{"none", "business_key", "lookup_then_save", "processing_first", "processing_first"} {
		s.expectFault(under(design, coffee("alice", "K")), "product_id", "voucher")
	}
	s.expectBooks("alice", 0, 10000)
}
