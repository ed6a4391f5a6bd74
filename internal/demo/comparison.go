package demo

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/web"
)

const (
	comparisonTimeout = 30 * time.Second
	streamType        = "application/x-ndjson"
)

type row struct {
	Mishap       string          `json:"mishap"`
	Story        string          `json:"story"`
	Staged       string          `json:"staged"`
	WantedOrders int             `json:"wanted_orders"`
	Cells        map[string]cell `json:"cells"`
}

type cell struct {
	Orders      int    `json:"orders"`
	PointsSpent int64  `json:"points_spent"`
	Told        string `json:"told"`         // the last answer
	Verdict     string `json:"verdict"`      // right, safe or wrong
	Lie         string `json:"lie,omitzero"` // how an answer misled the client
	Why         string `json:"why"`
	Steps       []step `json:"steps"`

	// Only in the stream.
	Exchanges []*exchange `json:"exchanges,omitzero"`
	Keys      []keyRow    `json:"keys,omitzero"`
}

// A comparison plays its mishaps in a lab, and reports each row when it is done.
type comparison func(l *lab, streaming bool, report func(row any) error) error

// comparisonHandler answers with the whole table, which is the same each time. A
// client that accepts application/x-ndjson instead gets each row as it is done.
func comparisonHandler(config Config, compare comparison) http.HandlerFunc {
	turn := make(chan struct{}, 1) // one run at a time, since each opens connections

	return func(w http.ResponseWriter, r *http.Request) {
		// This is hundreds of requests, so the deadline for one does not fit.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), comparisonTimeout)
		defer cancel()
		control := http.NewResponseController(w)
		_ = control.SetWriteDeadline(time.Now().Add(comparisonTimeout))

		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-r.Context().Done():
			web.WriteError(w, r, problem.Unavailable.New("Another comparison is running."))
			return
		}

		l, err := openLab(ctx, config)
		if err != nil {
			web.WriteError(w, r, err)
			return
		}
		defer l.pool.Close()

		stream := strings.Contains(r.Header.Get("Accept"), streamType)
		var rows []any
		err = compare(l, stream, func(row any) error {
			if err := l.failure(); err != nil {
				return err
			}
			rows = append(rows, row)
			if stream {
				w.Header().Set("Content-Type", streamType)
				_ = json.MarshalWrite(w, row) // a reader that has left misses the rest
				fmt.Fprintln(w)
				_ = control.Flush()
			}
			return nil
		})
		if stream && err == nil {
			return
		}
		var response web.Response
		if err == nil {
			response, err = web.JSON(http.StatusOK, object{"rows": rows})
		}
		if err != nil {
			web.WriteError(w, r, err) // in a stream, the problem is the last line
			return
		}
		response.Write(w)
	}
}

// compareOrders plays every mishap against every design.
func compareOrders(lab *lab, streaming bool, report func(any) error) error {
	for _, once := range []bool{false, true} {
		lab.offer(lab.productID(once), true, object{"once_per_member": once})
		defer lab.offer(lab.productID(once), false, object{"once_per_member": once})
	}
	for i, m := range mishaps {
		done := row{Mishap: m.name, Story: m.story, Staged: m.staged, WantedOrders: m.wanted, Cells: map[string]cell{}}
		for j, d := range designs {
			t := newTrial(lab, d, fmt.Sprintf("%s-%d-%d", lab.name, i, j))
			m.play(t)
			result := t.judge(m.wanted)
			if streaming {
				result.Exchanges, result.Keys = t.exchanges, t.keyRows()
			}
			done.Cells[d.name] = result
		}
		if err := report(done); err != nil {
			return fmt.Errorf("play %s: %w", m.name, err)
		}
	}
	return nil
}
