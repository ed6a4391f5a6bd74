package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var designs = []string{"none", "key", "business_key", "lookup_then_save", "processing_first", "both"}

// Each row has the orders that were wanted, and then those of each design. Stars mark what is wrong.
const wantedComparison = `
lost_answer             1 | *2* | 1 | *2* | 1 | 1 | 1
overlap                 1 | *3* | 1 | *3* | *3* | 1 | 1
crash_before_commit     1 | 1 | 1 | 1 | 1 | *0, 409 for ever* | 1
crash_after_commit      1 | *2* | 1 | *2* | *2* | *1, 409 for ever* | 1
second_tab              1 | *2* | *2* | 1 | *2* | *2* | 1
key_per_attempt         1 | *2* | *2* | *2* | *2* | *2* | *2*
second_purchase         2 | 2 | 2 | 2 | 2 | 2 | 2
lost_checkout_answer    1 | *2* | 1 | 1, safe | 1 | 1 | 1
late_copy_after_refusal 0 | *1* | 0 | *1* | *1* | 0 | 0
changed_body            1 | *2* | 1 | *2* | *1, false success* | 1 | 1
coupon_twice            1 | *2* | *2* | 1 | *2* | *2* | 1
expired_key             1 | *2* | 1, safe | 1, safe | *2* | *2* | 1, safe
shared_key              2 | 2 | 2 | 2 | *1, the other's order shown* | 2 | 2
`

type comparisonRow struct {
	Mishap, Story string
	Wanted        int `json:"wanted_orders"`
	Cells         map[string]comparisonCell
}

type comparisonCell struct {
	Orders                  int
	PointsSpent             int `json:"points_spent"`
	Told, Verdict, Lie, Why string
	Steps                   steps
	Exchanges, Keys         []object
}

type steps []struct {
	Copy               int
	Label, SQL, Result string
}

// only returns the steps that have one of the labels, as "COPY label: result".
func (all steps) only(labels ...string) (found []string) {
	for _, s := range all {
		for _, label := range labels {
			if s.Label == label {
				found = append(found, strings.TrimSuffix(fmt.Sprintf("%d %s: %s", s.Copy, s.Label, s.Result), ": "))
			}
		}
	}
	return found
}

func TestComparisonGivesTheSameTableEveryTime(t *testing.T) {
	s := newShop(t, "DEMO=true")
	catalogue := s.expect(get("ann", "/v1/products"), "200")
	runs := race(2, func(int) request { return newRequest("", "POST", "/demo/comparison") }, s.server, s.start("DEMO=true"))
	assertSameAnswer(t, runs[0], runs[1])
	assertSameAnswer(t, catalogue, s.expect(get("ann", "/v1/products"), "200"))

	var table struct{ Rows []comparisonRow }
	require.NoError(t, json.Unmarshal(runs[0].body, &table))
	got := "\n"
	for _, row := range table.Rows {
		got += fmt.Sprintf("%-23s %d", row.Mishap, row.Wanted)
		for _, design := range designs {
			cell := row.Cells[design]
			text := strings.TrimSuffix(fmt.Sprint(cell.Orders, ", ", cell.Lie), ", ")
			got += fmt.Sprintf(map[string]string{"right": " | %s", "safe": " | %s, safe", "wrong": " | *%s*"}[cell.Verdict], text)

			assert.Equal(t, cell.Orders > 0, cell.PointsSpent > 0, "%s, %s", row.Mishap, design)
			if cell.Verdict == "safe" {
				told := "422 idempotency_key_expired"
				if design == "business_key" {
					told = "409 duplicate_order"
				}
				assert.Equal(t, told, cell.Told)
			}
		}
		got += "\n"
	}
	assert.Equal(t, wantedComparison, got)
}

func TestComparisonShowsTheStatementsThatRan(t *testing.T) {
	s := newShop(t, "DEMO=true")
	stream := s.expect(newRequest("", "POST", "/demo/comparison").withHeader("Accept", "application/x-ndjson"), "200")
	cells := map[string]comparisonCell{}
	for line := range strings.Lines(string(stream.body)) {
		var row comparisonRow
		require.NoError(t, json.Unmarshal([]byte(line), &row))
		for design, cell := range row.Cells {
			cells[row.Mishap+"/"+design] = cell
			assert.Empty(t, cell.Steps.only("another statement", "move the points"), "%s has a statement with no label", row.Mishap)
		}
	}
	require.Len(t, cells, 13*6)

	race := cells["overlap/lookup_then_save"]
	assert.Equal(t, []string{
		"1 look up the key: no row", "2 look up the key: no row", "3 look up the key: no row",
		"1 debit", "1 COMMIT", "2 debit", "2 COMMIT", "3 debit", "3 COMMIT",
	}, race.Steps.only("look up the key", "debit", "COMMIT"))
	assert.Contains(t, race.Steps[0].SQL, "FROM demo_keys WHERE caller = $1")
	assert.Contains(t, race.Why, "before any copy had saved it")

	resent := cells["lost_answer/both"]
	assert.Equal(t, []string{"1 BEGIN", "1 insert the order", "1 debit", "1 save the response", "1 COMMIT", "2 BEGIN", "2 look up the key: found", "2 COMMIT"},
		resent.Steps.only("BEGIN", "insert the order", "debit", "save the response", "COMMIT", "look up the key"))
	assert.Equal(t, []object{{"caller": "member:a", "key": "K1", "state": "completed", "status": 201.0, "expired": false}}, resent.Keys)
	require.Len(t, resent.Exchanges, 2)
	assert.Equal(t, true, resent.Exchanges[1]["replayed"])
	s.expectBooks(resent.Exchanges[0]["member"].(string), 1, 4000)

	assert.Equal(t, []string{"1 debit", "1 crash: the transaction is rolled back", "2 debit", "2 COMMIT"},
		cells["crash_before_commit/both"].Steps.only("debit", "crash", "COMMIT"))
	late := cells["expired_key/both"]
	assert.Equal(t, []string{"1 debit", "0 a day passes: the response is cleared, and the key stays", "2 look up the key: found"},
		late.Steps.only("debit", "a day passes", "look up the key"))
	assert.Equal(t, true, late.Keys[0]["expired"])
	assert.Equal(t, []string{"1 debit", "0 a day passes: the key is deleted", "2 debit"}, cells["expired_key/processing_first"].Steps.only("debit", "a day passes"))

	stuck := cells["crash_after_commit/processing_first"]
	assert.Equal(t, []string{"1 COMMIT", "1 crash: nothing more is sent"}, stuck.Steps.only("COMMIT", "crash", "save the response"))
	assert.Equal(t, "processing", stuck.Keys[0]["state"])
	assert.Equal(t, "409 request_in_progress", stuck.Told)
}
