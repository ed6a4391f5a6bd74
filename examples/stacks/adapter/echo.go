package adapter

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"example.com/pointshop/pkg/idempotency"
)

// Echo is [idempotency.Store.Middleware] for echo. echo.WrapMiddleware will not do:
// it turns a returned error into an answer only after the transaction has ended.
//
// The error is still returned, for loggers. So an HTTPErrorHandler of your own must
// write nothing if the response is Committed, as echo's does.
func Echo(keys *idempotency.Store, caller func(echo.Context) string) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) (err error) {
			client, request := c.Response(), c.Request()
			once := keys.Middleware(func(*http.Request) string { return caller(c) })

			once(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r == request { // passed through, as a GET is
					err = next(c)
					return
				}
				held := echo.NewResponse(w, c.Echo())
				c.SetResponse(held)
				c.SetRequest(r)
				defer func() { c.SetResponse(client); c.SetRequest(request) }()

				switch err = next(c); {
				case err != nil && !held.Committed:
					c.Error(err)
				case err != nil && held.Status < http.StatusBadRequest: // a success that then failed
					w.WriteHeader(http.StatusInternalServerError)
				}
			})).ServeHTTP(client, request)
			return err
		}
	}
}
