package comparison

import (
	"fmt"

	"example.com/pointshop/internal/demo/design"
	"example.com/pointshop/internal/demo/trace"
)

type row struct {
	Mishap       string          `json:"mishap"`
	Story        string          `json:"story"`
	Staged       string          `json:"staged"`
	WantedOrders int             `json:"wanted_orders"`
	Cells        map[string]cell `json:"cells"`
}

type cell struct {
	Orders      int          `json:"orders"`
	PointsSpent int64        `json:"points_spent"`
	Told        string       `json:"told"`         // This describes the last response.
	Verdict     string       `json:"verdict"`      // This is right, safe or wrong.
	Lie         string       `json:"lie,omitzero"` // This says how a response misled the client.
	Why         string       `json:"why"`
	Steps       []trace.Step `json:"steps"`

	// These fields are sent only in a stream.
	Exchanges []*exchange     `json:"exchanges,omitzero"`
	Keys      []design.KeyRow `json:"keys,omitzero"`
}

// compareOrders plays every mishap against every design.
func compareOrders(lab *lab, streaming bool, report func(any) error) error {
	for _, once := range []bool{false, true} {
		lab.offer(lab.productID(once), true, object{"once_per_member": once})
		defer lab.offer(lab.productID(once), false, object{"once_per_member": once})
	}
	for i, m := range mishaps {
		done := row{Mishap: m.name, Story: m.story, Staged: m.staged, WantedOrders: m.wanted, Cells: map[string]cell{}}
		for j, d := range design.All {
			t := newTrial(lab, d, fmt.Sprintf("%s-%d-%d", lab.name, i, j))
			m.play(t)
			result := t.judge(m.wanted)
			if streaming {
				result.Exchanges, result.Keys = t.exchanges, t.keyRows()
			}
			done.Cells[d.Name] = result
		}
		if err := report(done); err != nil {
			return fmt.Errorf("play %s: %w", m.name, err)
		}
	}
	return nil
}
