package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop"
	"example.com/pointshop/internal/web"
)

func TestSpecListsExactlyTheRoutes(t *testing.T) {
	spec, err := openapi3.NewLoader().LoadFromData(pointshop.OpenAPI)
	require.NoError(t, err)

	var described, routed []string
	for path, item := range spec.Paths.Map() {
		for method := range item.Operations() {
			if !strings.HasPrefix(path, "/demo/") {
				described = append(described, method+" "+path)
			}
		}
	}
	require.NoError(t, chi.Walk(routes(settings{}, nil, web.Keys{}, nil, nil), func(method, path string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		routed = append(routed, method+" "+path)
		return nil
	}))
	assert.ElementsMatch(t, described, routed)
}
