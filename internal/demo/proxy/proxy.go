// Package proxy has helpers that stand between a client and a handler. The demo uses
// them to lose or delay the requests and responses of the shop and of the supplier.
package proxy

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/go-chi/chi/v5"

	"example.com/pointshop/internal/web"
)

// Ask runs the request and returns its response. It sends nothing to the client.
func Ask(behind http.Handler, r *http.Request) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	behind.ServeHTTP(response, r)
	return response
}

// Pass sends the client a response that [Ask] returned.
func Pass(w http.ResponseWriter, response *httptest.ResponseRecorder) {
	web.Response{Status: response.Code, Header: response.Header(), Body: response.Body.Bytes()}.Write(w)
}

// LoseAnswer runs the request to its end, and then sends the client an empty 502.
func LoseAnswer(behind http.Handler, w http.ResponseWriter, r *http.Request) {
	Ask(behind, r.WithContext(context.WithoutCancel(r.Context())))
	w.WriteHeader(http.StatusBadGateway)
}

// Detach returns a copy of the request that can run after its connection has ended.
func Detach(w http.ResponseWriter, r *http.Request) (*http.Request, error) {
	body, err := web.ReadBody(w, r)
	detached := r.Clone(context.WithoutCancel(r.Context()))
	detached.Body = io.NopCloser(bytes.NewReader(body))
	return detached, err
}

// Unrouted removes chi's routing state from ctx, so that chi can route a new request with it.
func Unrouted(ctx context.Context) context.Context {
	return context.WithValue(ctx, chi.RouteCtxKey, nil)
}
