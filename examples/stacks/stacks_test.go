package stacks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/jmoiron/sqlx"
	"github.com/labstack/echo/v4"
	echo5 "github.com/labstack/echo/v5"
	middleware5 "github.com/labstack/echo/v5/middleware"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/examples/stacks/adapter"
	"example.com/pointshop/pkg/idempotency"
)

func ginMember(c *gin.Context) string  { return Member(c.Request) }
func echoMember(c echo.Context) string { return Member(c.Request()) }

var stacks = map[string]stack{
	"gin with GORM": func(s Shop, h handles) http.Handler {
		return s.Gin(adapter.Gin(h.keys, ginMember), openGORM(h.own))
	},
	"echo with sqlx": func(s Shop, h handles) http.Handler {
		return s.Echo(adapter.Echo(h.keys, echoMember), sqlx.NewDb(h.own, "pgx"))
	},
	"echo v5 with sqlx": func(s Shop, h handles) http.Handler {
		router := echo5.New()
		router.Use(middleware5.Recover(), middleware5.ContextTimeout(s.Timeout))
		router.POST("/orders", func(c *echo5.Context) error {
			return s.orderInEcho5(c, adapter.SQLX(c.Request().Context(), sqlx.NewDb(h.own, "pgx")))
		}, adapter.Echo5(h.keys, func(c *echo5.Context) string { return Member(c.Request()) }))
		return router
	},
	"chi with sql": func(s Shop, h handles) http.Handler {
		return s.Chi(h.keys, idempotency.SQLDB)
	},
	"mux with pgx": func(s Shop, h handles) http.Handler {
		return s.PGX(h.keys, h.pool, func(Order) {})
	},
}

// orderInEcho5 returns its errors, as handlers of echo do.
func (s Shop) orderInEcho5(c *echo5.Context, db *sqlx.DB) error {
	order, member := Order{}, Member(c.Request())
	if c.Bind(&order) != nil || order.Points <= 0 {
		return echo5.NewHTTPError(http.StatusBadRequest, "points must be positive")
	}
	if err := errors.Join(db.Get(&order, insertOrder, member, order.Points), s.FraudCheck(c.Request().Context())); err != nil {
		return err
	}
	if debited, _ := db.MustExec(debit, member, order.Points).RowsAffected(); debited == 0 {
		return echo5.NewHTTPError(http.StatusUnprocessableEntity, "not enough points")
	}
	sqlxBonus(db, member)
	c.Response().Header().Set("Location", fmt.Sprint("/orders/", order.ID))
	return c.JSON(http.StatusCreated, order)
}

var (
	failing   = checking(func(context.Context) error { return errors.New("the check is down") })
	panicking = checking(func(context.Context) error { panic("the check has a bug") })
)

// The member starts with 100 points, and the first order earns 1.
var cases = map[string]func(*trial){
	"50 copies at once make one order": func(t *trial) {
		s, gate := t.serve(healthy()), make(chan struct{})
		var replies [50]reply
		var copies sync.WaitGroup
		for i := range replies {
			copies.Go(func() { <-gate; replies[i] = s.order("K", 10) })
		}
		close(gate)
		copies.Wait()

		replay, ran := s.order("K", 10), 0
		assert.Equal(t, reply{201, true, replay.contentType, "/orders/1", replay.body}, replay)
		assert.Contains(t, replay.contentType, "application/json")
		for _, got := range replies {
			if got.status != http.StatusConflict {
				assert.Equal(t, replay, got.replay())
			}
			if got.status == http.StatusCreated && !got.replayed {
				ran++
			}
		}
		assert.Equal(t, 1, ran)
		assert.Contains(t, s.order("K", 20).body, "idempotency_key_reused")
		t.requireBooks(1, 91)
	},
	"a 400 leaves the key unused": func(t *trial) {
		got := t.serve(healthy()).order("K", -1)
		assert.Equal(t, 400, got.status)
		assert.Contains(t, got.body, "points must be positive")
		t.requireUnusedKey()
	},
	"an unknown route leaves the key unused": func(t *trial) {
		s := t.serve(healthy())
		assert.Equal(t, 404, s.send(http.MethodPost, "/odrers", "K", "{}").status)
		assert.Equal(t, 404, s.send(http.MethodGet, "/odrers", "K", "").status)
		t.requireUnusedKey()
	},
	"a 500 after a write rolls back": func(t *trial) {
		assert.Equal(t, 500, t.serve(failing).order("K", 10).status)
		t.requireUnusedKey()
	},
	"a panic rolls back": func(t *trial) {
		assert.Equal(t, 500, t.serve(panicking).order("K", 10).status)
		t.requireUnusedKey()
	},
	"a timeout rolls back": func(t *trial) {
		var wrote atomic.Bool
		slow := Shop{Timeout: 2 * time.Second, FraudCheck: func(ctx context.Context) error {
			wrote.Store(true)
			<-ctx.Done()
			return nil // the handler goes on as if all were well
		}}
		assert.Contains(t, []int{500, 503}, t.serve(slow).order("K", 10).status)
		assert.True(t, wrote.Load())
		t.requireUnusedKey()
	},
	"a refusal loses its writes, and stays a refusal": func(t *trial) {
		s := t.serve(healthy())
		refusal := s.order("K", 500)
		assert.Equal(t, 422, refusal.status)
		assert.Contains(t, refusal.body, "not enough points")
		t.exec(`UPDATE accounts SET balance = 1000`)
		assert.Equal(t, refusal.replay(), s.order("K", 500))
		t.requireBooks(0, 1000)
	},
	"a nested transaction commits or rolls back by itself": func(t *trial) {
		s := t.serve(healthy())
		assert.Equal(t, 201, s.order("with a bonus", 10).status)
		t.requireBooks(1, 91)
		assert.Equal(t, 201, s.order("without", 10).status)
		t.requireBooks(2, 81)
	},
	"a kill before COMMIT leaves nothing": func(t *trial) {
		// Saving the response is the last statement before COMMIT. Make it wait.
		t.exec(`
			CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); RETURN NEW; END';
			CREATE TRIGGER pause BEFORE UPDATE ON idempotency_keys FOR EACH ROW EXECUTE FUNCTION pause()`)
		s, process := t.serveApart()
		heard := make(chan reply, 1)
		go func() { heard <- s.order("K", 10) }()
		require.Eventually(t, func() bool {
			paused, _ := t.pool.Exec(t.Context(), `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`)
			return paused.RowsAffected() == 1
		}, time.Minute, 10*time.Millisecond)

		require.NoError(t, process.Process.Kill())
		process.Wait()
		assert.Zero(t, <-heard)
		t.exec(`DROP TRIGGER pause ON idempotency_keys`)
		t.requireUnusedKey()
	},
}

// requireUnusedKey checks that nothing has committed, and that a resend makes the order.
func (t *trial) requireUnusedKey() {
	t.Helper()
	t.requireBooks(0, 100)
	resend := t.serve(healthy()).settle(t, "K", 10)
	require.Equal(t, http.StatusCreated, resend.status, resend.body)
	require.False(t, resend.replayed)
	t.requireBooks(1, 91)
}

func TestEveryStackPassesEveryCase(t *testing.T) {
	for name, wire := range stacks {
		for guarantee, run := range cases {
			t.Run(name+"/"+guarantee, func(t *testing.T) { run(newTrial(t, name, wire)) })
		}
	}
}
