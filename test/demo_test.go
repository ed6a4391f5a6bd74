package test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/testdb"
)

func TestWithoutDemoNoneOfItIsReachable(t *testing.T) {
	s := newShop(t)
	for _, r := range []request{
		get("", "/"), get("", "/demo/page/client.js"), newRequest("", "POST", "/demo/comparison"), newRequest("ann", "DELETE", "/demo/keys/K"),
	} {
		s.expect(r, "404 not_found")
	}
	s.expect(order("ann", "K", "mug", 1).withHeader("Demo-Mishap", "lose-response"), "201")
	s.expect(get("ann", "/v1/products/tumbler"), "404 not_found")
	s.expectBooks("alice", 0, 0)
}

func TestDemoWithoutASecretRefusesEveryJWT(t *testing.T) {
	srv := newDatabase(t, testdb.New).start("DEMO=true", "JWT_SECRET=")
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": "alice", "aud": "pointshop", "exp": 1 << 33}).SignedString([]byte{})
	require.NoError(t, err)

	srv.expect(get("", "/v1/points").withHeader("Authorization", "Bearer "+token), "401 unauthenticated")
	srv.expect(get("", "/v1/points").withHeader("Authorization", "Bearer demo-member-"), "401 unauthenticated")
	srv.expect(get("", "/v1/points").withHeader("Authorization", "Bearer demo-member-alice"), "200")
	assert.Contains(t, srv.expect(get("", "/"), "200").header.Get("Content-Security-Policy"), "default-src 'none'")
}

func TestDemoExpiresOnlyTheCallersKey(t *testing.T) {
	s := newShop(t, "DEMO=true")
	mug := order("ann", "a/b 100%", "mug", 1)
	s.expect(mug, "201")

	s.expect(newRequest("bob", "DELETE", "/demo/keys/a%2Fb%20100%25"), "204")
	s.expect(newRequest("ann", "DELETE", "/demo/keys/%00"), "204")
	s.expect(mug, "201 replayed")
	s.expect(newRequest("ann", "DELETE", "/demo/keys/a%2Fb%20100%25"), "204")
	s.expect(mug, "201")
}

func TestDemoGatewayHoldsFewRequestsAndLetsThemFinish(t *testing.T) {
	s := newShop(t, "DEMO=true") // a pool of 8, so two may be held
	late := func(r request) request { return r.withHeader("Demo-Mishap", "timeout") }
	mug, bonus := order("ann", "K", "mug", 1), grant("newcomer", "K", "bonus", 5)

	s.expectFault(mug.withHeader("Demo-Mishap", "flood"), "Demo-Mishap", "lose-response or timeout")
	s.expect(late(mug.with("quantity", 0)), "400 invalid_request")
	assert.Empty(t, s.expect(late(mug), "504").body)
	s.expect(late(bonus), "504")
	s.expect(late(mug), "409 request_in_progress")
	s.expect(late(order("alice", "K", "tumbler", 1)), "503 unavailable")

	s.signal(syscall.SIGTERM)
	<-s.exited
	s.server = s.start("DEMO=true")
	s.expect(late(mug), "201 replayed")
	s.expect(bonus, "201 replayed")
	s.expectBooks("ann", 1, 70)
}

const wantedComparison = `
| ~lost_answer~ | 1 | **2** | 1 | **2** | 1 | 1 |
| ~overlap~ | 1 | **3** | 1 | **3** | **3** | 1 |
| ~crash_after_commit~ | 1 | **2** | 1 | **2** | **2** | 1 |
| ~lost_checkout_answer~ | 1 | **2** | 1 | 1, safe | 1 | 1 |
| ~late_copy_after_refusal~ | 0 | **1** | 0 | **1** | **1** | 0 |
| ~changed_body~ | 1 | **2** | 1 | **2** | **1, false success** | 1 |
| ~second_tab~ | 1 | **2** | **2** | 1 | **2** | 1 |
| ~coupon_twice~ | 1 | **2** | **2** | 1 | **2** | 1 |
| ~expired_key~ | 1 | **2** | **2** | 1, safe | 1 | 1, safe |
| ~shared_key~ | 2 | 2 | 2 | 2 | **1, the other's order shown** | 2 |
| ~second_purchase~ | 2 | 2 | 2 | 2 | 2 | 2 |
| ~key_per_attempt~ | 1 | **2** | **2** | **2** | **2** | **2** |
`

type comparisonRow struct {
	Mishap, Story string
	Wanted        int `json:"wanted_orders"`
	Cells         map[string]struct {
		Orders             int
		PointsSpent        int `json:"points_spent"`
		Told, Verdict, Lie string
		Exchanges          []object
	}
}

func TestComparisonGivesTheTableInTheGuideEveryTime(t *testing.T) {
	s := newShop(t, "DEMO=true")
	catalogue := s.expect(get("ann", "/v1/products"), "200")
	runs := race(2, func(int) request { return newRequest("", "POST", "/demo/comparison") }, s.server, s.start("DEMO=true"))
	assertSameAnswer(t, runs[0], runs[1])
	assertSameAnswer(t, catalogue, s.expect(get("ann", "/v1/products"), "200"))

	var table struct{ Rows []comparisonRow }
	require.NoError(t, json.Unmarshal(runs[0].body, &table))
	got, forGuide := "\n", ""
	for _, row := range table.Rows {
		cells := fmt.Sprintf(" | %d |", row.Wanted)
		for _, design := range []string{"none", "key", "business_key", "lookup_then_save", "both"} {
			cell := row.Cells[design]
			text := strings.TrimSuffix(fmt.Sprint(cell.Orders, ", ", cell.Lie), ", ")
			cells += fmt.Sprintf(map[string]string{"right": " %s |", "safe": " %s, safe |", "wrong": " **%s** |"}[cell.Verdict], text)

			assert.Equal(t, cell.Orders > 0, cell.PointsSpent > 0, row.Mishap, design)
			if cell.Verdict == "safe" {
				assert.Equal(t, "409 duplicate_order", cell.Told)
			}
		}
		got += "| ~" + row.Mishap + "~" + cells + "\n"
		forGuide += "| " + row.Story + cells + "\n"
	}
	assert.Equal(t, wantedComparison, got)

	guide, err := os.ReadFile("../docs/guide.md")
	require.NoError(t, err)
	assert.True(t, strings.Contains(string(guide), forGuide), "docs/guide.md should have these rows:\n%s", forGuide)
}

func TestComparisonStreamsItsRowsWithTheirExchanges(t *testing.T) {
	s := newShop(t, "DEMO=true")
	stream := s.expect(newRequest("", "POST", "/demo/comparison").withHeader("Accept", "application/x-ndjson"), "200")
	lines := strings.Split(strings.TrimSpace(string(stream.body)), "\n")
	require.Len(t, lines, 12)

	var lostAnswer comparisonRow
	require.NoError(t, json.Unmarshal([]byte(lines[0]), &lostAnswer))
	exchanges := lostAnswer.Cells["both"].Exchanges
	require.Len(t, exchanges, 2)
	assert.Equal(t, true, exchanges[1]["replayed"])
	assert.Equal(t, 1000, lostAnswer.Cells["both"].PointsSpent)
	s.expectBooks(exchanges[0]["member"].(string), 1, 4000)
}
