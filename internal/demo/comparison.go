package demo

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5/pgxpool"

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

// comparisonHandler plays every mishap against every design. It answers with
// the whole table, which is the same each time. A client that accepts
// application/x-ndjson instead gets each row as it is done, with its requests
// and answers.
func comparisonHandler(config Config) http.HandlerFunc {
	turn := make(chan struct{}, 1) // one run at a time, since each opens connections

	return func(w http.ResponseWriter, r *http.Request) {
		// This is some five hundred requests, so the deadline for one does not fit.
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

		stream := strings.Contains(r.Header.Get("Accept"), streamType)
		var rows []row
		err := compare(ctx, config, stream, func(done row) {
			rows = append(rows, done)
			if stream {
				w.Header().Set("Content-Type", streamType)
				_ = json.MarshalWrite(w, done) // a reader that has left misses the rest
				fmt.Fprintln(w)
				_ = control.Flush()
			}
		})
		if stream && err == nil {
			return
		}
		var response web.Response
		if err == nil {
			response, err = web.JSON(http.StatusOK, map[string][]row{"rows": rows})
		}
		if err != nil {
			web.WriteError(w, r, err) // in a stream, the problem is the last line
			return
		}
		response.Write(w)
	}
}

func compare(ctx context.Context, config Config, withExchanges bool, report func(row)) error {
	poolConfig := config.Pool.Config()
	poolConfig.MinConns, poolConfig.MinIdleConns, poolConfig.MaxConns = 0, 0, 3 // the overlap's three copies
	pool, err := pgxpool.NewWithConfig(ctx, poolConfig)
	if err != nil {
		return err
	}
	defer pool.Close()

	shop := config.ShopOn(pool)
	addDesigns(shop, pool, config)

	// Each run sells products of its own, so that no visitor can change its result.
	lab := &lab{ctx: ctx, pool: pool, shop: shop, name: "comparison-" + strings.ToLower(rand.Text()[:8])}
	lab.offerProducts(true)
	defer lab.offerProducts(false)

	for i, m := range mishaps {
		done := row{Mishap: m.name, Story: m.story, Staged: m.staged, WantedOrders: m.wanted, Cells: map[string]cell{}}
		for j, d := range designs {
			t := newTrial(lab, d, fmt.Sprintf("%s-%d-%d", lab.name, i, j))
			m.play(t)
			result := t.judge(m.wanted)
			if withExchanges {
				result.Exchanges, result.Keys = t.exchanges, t.keyRows()
			}
			done.Cells[d.name] = result
		}
		if err := lab.failure(); err != nil {
			return fmt.Errorf("play %s: %w", m.name, err)
		}
		report(done)
	}
	return nil
}
