package stacks

import (
	"errors"
	"net/http"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/jmoiron/sqlx"
	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"gorm.io/gorm"
	"gorm.io/plugin/dbresolver"

	"example.com/pointshop/examples/stacks/adapter"
)

func TestGinAndGORMKeepTheirHabits(t *testing.T) {
	for name, c := range map[string]struct {
		handler         func(*gin.Context, *gorm.DB)
		status, balance int
	}{
		"a status alone": {func(c *gin.Context, _ *gorm.DB) { c.Status(204) }, 204, 50},
		"a redirect":     {func(c *gin.Context, _ *gorm.DB) { c.Redirect(303, "/orders") }, 303, 50},
		"a changed mind": {func(c *gin.Context, _ *gorm.DB) { c.Status(201); c.String(422, "no") }, 422, 100},
		"an error alone": {func(c *gin.Context, _ *gorm.DB) { c.Error(errors.New("failed")) }, 500, 100},
		"a late panic":   {func(c *gin.Context, _ *gorm.DB) { c.String(201, "done"); panic("a bug") }, 500, 100},
		"a reused query": {func(c *gin.Context, db *gorm.DB) {
			query := db.Table("bonuses")
			query.Create(map[string]any{"member": "first"})
			query.Exec(`INSERT INTO orders (member, points) VALUES ('second', 1)`)
			c.Status(422)
		}, 422, 100},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, "", func(_ Shop, h handles) http.Handler {
				router, pool := gin.New(), openGORM(h.own)
				router.Use(adapter.Gin(h.keys, ginMember), gin.Recovery())
				router.POST("/orders", func(ctx *gin.Context) {
					db := adapter.GORM(ctx.Request.Context(), pool)
					db.Save(&account{"alice", 50})
					c.handler(ctx, db)
				})
				return router
			})
			assert.Equal(t, c.status, tr.serve(Shop{}).order("K", 1).status)
			tr.requireBooks(0, c.balance)
		})
	}
}

func TestGORMRefusesAPluginThatChoosesItsOwnPool(t *testing.T) {
	tr := newTrial(t, "", func(s Shop, h handles) http.Handler {
		pool := openGORM(h.own)
		assert.NoError(t, pool.Use(dbresolver.Register(dbresolver.Config{})))
		return s.Gin(adapter.Gin(h.keys, ginMember), pool)
	})
	assert.Equal(t, 500, tr.serve(healthy()).order("K", 10).status)
	tr.requireBooks(0, 100)
}

func TestEchoRollsBackASuccessThatThenFails(t *testing.T) {
	tr := newTrial(t, "", func(_ Shop, h handles) http.Handler {
		router := echo.New()
		router.POST("/orders", func(c echo.Context) error {
			adapter.SQLX(c.Request().Context(), sqlx.NewDb(h.own, "pgx")).MustExec(debit, "alice", 10)
			c.String(201, "done")
			return echo.ErrConflict
		}, adapter.Echo(h.keys, echoMember))
		return router
	})
	assert.Equal(t, 500, tr.serve(Shop{}).order("K", 1).status)
	tr.requireBooks(0, 100)
}

func TestGETPassesThroughAndGetsNoTransaction(t *testing.T) {
	for name, wire := range map[string]stack{
		"gin": func(_ Shop, h handles) http.Handler {
			router := gin.New()
			router.GET("/", adapter.Gin(h.keys, ginMember), func(c *gin.Context) {
				assert.Panics(t, func() { adapter.GORM(c.Request.Context(), openGORM(h.own)) })
				c.String(200, "read")
			})
			return router
		},
		"echo": func(_ Shop, h handles) http.Handler {
			router := echo.New()
			router.GET("/", func(c echo.Context) error {
				assert.Panics(t, func() { adapter.SQLX(c.Request().Context(), sqlx.NewDb(h.own, "pgx")) })
				return c.String(200, "read")
			}, adapter.Echo(h.keys, echoMember))
			return router
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, "read", newTrial(t, "", wire).serve(Shop{}).send(http.MethodGet, "/", "", "").body)
		})
	}
}
