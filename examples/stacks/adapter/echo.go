package adapter

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"example.com/pointshop/pkg/idempotency"
)

// Echo is [idempotency.Store.Middleware] for echo v4. Do not use echo.WrapMiddleware: it
// turns a returned error into a response only after the transaction has ended.
//
// The error is still returned, for loggers. So if you have your own HTTPErrorHandler, it
// must write nothing when the response is already Committed. echo's own does that.
func Echo(keys *idempotency.Store, caller func(echo.Context) string) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) (err error) {
			client, request := c.Response(), c.Request()
			once := keys.Middleware(func(*http.Request) string { return caller(c) })

			once(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r == request { // The middleware has passed the request through, as it does a GET.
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
				case err != nil && held.Status < http.StatusBadRequest: // The handler wrote a success, and then failed.
					w.WriteHeader(http.StatusInternalServerError)
				}
			})).ServeHTTP(client, request)
			return err
		}
	}
}
