package web

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/go-chi/cors"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/problem"
)

var methods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodDelete}

// NewRouter returns a router that sends every failure as a problem, even a panic or
// an unknown route. The middlewares run first, in the order given.
func NewRouter(middlewares ...func(http.Handler) http.Handler) *chi.Mux {
	router := chi.NewRouter()
	router.Use(middlewares...)
	router.Use(recoverPanic, keepPrivate, routeOnEscapedPath, middleware.GetHead)

	router.NotFound(noRoute(router))
	router.MethodNotAllowed(noRoute(router))
	return router
}

type callerKey struct{}

// Require lets in the callers that have one of the roles.
func Require(verify auth.Verifier, roles ...auth.Role) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			caller, err := verify.Caller(r.Header)
			if err != nil {
				w.Header().Set("WWW-Authenticate", `Bearer realm="pointshop"`)
				WriteError(w, r, problem.Unauthenticated.New("%s", sentence(err)))
				return
			}
			recordOf(r.Context()).Caller = caller
			if !slices.Contains(roles, caller.Role) {
				WriteError(w, r, problem.Forbidden.New("This route is not for the role %s.", caller.Role))
				return
			}
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
		})
	}
}

// CORS lets pages on the origins send a key, and read the headers that a
// correct client needs.
func CORS(origins []string) func(http.Handler) http.Handler {
	if len(origins) == 0 { // The library would allow every origin.
		return func(next http.Handler) http.Handler { return next }
	}
	return cors.Handler(cors.Options{
		AllowedOrigins: origins,
		AllowedMethods: methods,
		AllowedHeaders: []string{"*"}, // Tracing libraries add headers of their own.
		ExposedHeaders: []string{idempotency.ReplayedHeader, "ETag", "Location", "Retry-After", RequestIDHeader},
		MaxAge:         600,
	})
}

func recoverPanic(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if cause := recover(); cause != nil {
				WriteError(w, r, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
			}
		}()
		next.ServeHTTP(w, r)
	})
}

// keepPrivate keeps responses out of caches. It also stops browsers from reading them as HTML.
func keepPrivate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(w, r)
	})
}

// routeOnEscapedPath makes path parameters always arrive escaped, so that [Input.Path]
// can decode them once. By default, chi escapes them for some URLs and not for others.
func routeOnEscapedPath(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		chi.RouteContext(r.Context()).RoutePath = r.URL.EscapedPath()
		next.ServeHTTP(w, r)
	})
}

// noRoute responds with 405 if another method would have matched, and otherwise 404.
func noRoute(router *chi.Mux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		allowed := methodsFor(router, r.URL.EscapedPath())
		if len(allowed) == 0 {
			WriteError(w, r, problem.NotFound.New("There is no such route; /openapi.yaml lists the exact paths."))
			return
		}
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		WriteError(w, r, problem.MethodNotAllowed.New("This path does not take that method."))
	}
}

func methodsFor(router *chi.Mux, path string) (allowed []string) {
	for _, method := range methods {
		asRouted := strings.Replace(method, http.MethodHead, http.MethodGet, 1)
		if router.Match(chi.NewRouteContext(), asRouted, path) {
			allowed = append(allowed, method)
		}
	}
	return allowed
}
