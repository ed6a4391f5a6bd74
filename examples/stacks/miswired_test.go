package stacks

import (
	"context"
	"database/sql"
	"net/http"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/jmoiron/sqlx"
	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"

	"example.com/pointshop/pkg/idempotency"
)

// Its handlers write to c.Writer, past the middleware.
func TestUsualGinAdapterIsCaught(t *testing.T) {
	tr := newTrial(t, "", func(s Shop, keys *idempotency.Store, own *sql.DB) http.Handler {
		return s.Gin(func(c *gin.Context) {
			keys.Middleware(Member)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				c.Request = r
				c.Next()
			})).ServeHTTP(c.Writer, c.Request)
			c.Abort()
		}, openGORM(own))
	})
	assert.Contains(t, []int{0, 500}, tr.serve(failing).order("K", 10).status)
	tr.requireBooks(0, 100)

	s := tr.serve(healthy())
	for range 3 {
		assert.Contains(t, []int{0, 500}, s.order("K", 10).status, "not even the first request seems to work")
	}
	assert.Contains(t, s.order("K", 10).body, "use the adapter for your framework")
	tr.requireBooks(1, 91) // a long answer might have reached the client, so its writes stay
}

// It answers a returned error only after the middleware has finished.
func TestUsualEchoAdapterIsCaught(t *testing.T) {
	tr := newTrial(t, "", func(s Shop, keys *idempotency.Store, own *sql.DB) http.Handler {
		return s.Echo(echo.WrapMiddleware(keys.Middleware(Member)), sqlx.NewDb(own, "pgx"))
	})
	assert.Equal(t, 500, tr.serve(failing).order("K", 10).status)
	assert.Equal(t, 500, tr.serve(panicking).order("K", 10).status)
	assert.Equal(t, 500, tr.serve(healthy()).order("K", 500).status, "a refusal")
	tr.requireUnusedKey()
}

func TestHandlerThatKeepsItsOwnPoolIsCaught(t *testing.T) {
	tr := newTrial(t, "", func(s Shop, keys *idempotency.Store, own *sql.DB) http.Handler {
		return s.Chi(keys, func(context.Context) *sql.DB { return own })
	})
	s := tr.serve(healthy())
	first := s.order("K", 10)
	assert.Equal(t, 500, first.status)
	assert.Contains(t, first.body, "outside_transaction")
	assert.Contains(t, first.body, "SQLDB")

	assert.Equal(t, first.replay(), s.order("K", 10))
	tr.requireBooks(1, 91) // nothing can undo the first write, but there is no second
}
