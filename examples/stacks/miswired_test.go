package stacks

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/jmoiron/sqlx"
	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"example.com/pointshop/examples/stacks/adapter"
	"example.com/pointshop/pkg/idempotency"
)

// Its handlers write to c.Writer, past the middleware.
func TestUsualGinAdapterIsCaught(t *testing.T) {
	tr := newTrial(t, "", func(s Shop, h handles) http.Handler {
		return s.Gin(func(c *gin.Context) {
			h.keys.Middleware(Member)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				c.Request = r
				c.Next()
			})).ServeHTTP(c.Writer, c.Request)
			c.Abort()
		}, openGORM(h.own))
	})
	assert.Contains(t, []int{0, 500}, tr.serve(failing).order("K", 10).status)
	tr.requireBooks(0, 100)

	s := tr.serve(healthy())
	for range 3 {
		assert.Contains(t, []int{0, 500}, s.order("K", 10).status, "not even the first request seems to work")
	}
	assert.Contains(t, s.order("K", 10).body, "use the adapter for your framework")
	tr.requireBooks(1, 91) // a long response might have reached the client, so its writes stay
}

// It responds to a returned error only after the middleware has finished.
func TestUsualEchoAdapterIsCaught(t *testing.T) {
	tr := newTrial(t, "", func(s Shop, h handles) http.Handler {
		return s.Echo(echo.WrapMiddleware(h.keys.Middleware(Member)), sqlx.NewDb(h.own, "pgx"))
	})
	assert.Equal(t, 500, tr.serve(failing).order("K", 10).status)
	assert.Equal(t, 500, tr.serve(panicking).order("K", 10).status)
	assert.Equal(t, 500, tr.serve(healthy()).order("K", 500).status, "a refusal")
	tr.requireUnusedKey()
}

func TestHandlerThatKeepsItsOwnPoolIsCaught(t *testing.T) {
	tr := newTrial(t, "", func(s Shop, h handles) http.Handler {
		return s.Chi(h.keys, func(context.Context) *sql.DB { return h.own })
	})
	s := tr.serve(healthy())
	first := s.order("K", 10)
	assert.Equal(t, 500, first.status)
	assert.Contains(t, first.body, "outside_transaction")
	assert.Contains(t, first.body, "SQLDB")

	assert.Equal(t, first.replay(), s.order("K", 10))
	tr.requireBooks(1, 91) // nothing can undo the first write, but there is no second
}

func TestGinsOwnContextIsNamedInTheLog(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))

	c, _ := gin.CreateTestContext(httptest.NewRecorder())
	c.Request = httptest.NewRequest(http.MethodPost, "/", nil)
	idempotency.Tx(c)
	idempotency.SQLDB(c)
	idempotency.NoWrites(c)
	idempotency.AfterCommit(c, func() {})
	assert.Equal(t, 4, strings.Count(log.String(), "c.Request.Context()"))

	idempotency.Tx(c.Request.Context())
	assert.Equal(t, 4, strings.Count(log.String(), "\n"), "the right context is no mistake")
}

func TestGORMRefusesAPoolThatReadsTimesDifferently(t *testing.T) {
	var dsn string
	tr := newTrial(t, "", func(_ Shop, h handles) http.Handler {
		orm, _ := gorm.Open(postgres.Open(dsn))
		t.Cleanup(func() { own, _ := orm.DB(); own.Close() })
		return h.keys.Middleware(Member)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer func() { http.Error(w, fmt.Sprint(recover()), http.StatusInternalServerError) }()
			adapter.GORM(r.Context(), orm)
		}))
	})
	address := with(tr.address(), "TimeZone=Asia/Tokyo")
	dsn = address.String()
	assert.Contains(t, tr.serve(Shop{}).order("K", 1).body, "adapter.GORMPool")
}

func TestLateUseOfGORMFailsAndNamesAfterCommit(t *testing.T) {
	kept := make(chan *gorm.DB, 1)
	tr := newTrial(t, "", func(_ Shop, h handles) http.Handler {
		return h.keys.Middleware(Member)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			idempotency.NoWrites(r.Context())
			kept <- adapter.GORM(r.Context(), openGORM(h.own))
			w.WriteHeader(http.StatusCreated)
		}))
	})
	assert.Equal(t, 201, tr.serve(Shop{}).order("K", 1).status)
	assert.ErrorContains(t, (<-kept).Create(&bonus{"alice"}).Error, "AfterCommit")
}
