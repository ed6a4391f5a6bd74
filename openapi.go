// Package pointshop embeds the API's description and the docs. It is at the top of the
// repository because Go cannot embed files from a parent folder. The program starts in cmd/server.
package pointshop

import "embed"

// OpenAPI is the text of openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI []byte

// Docs holds the manual and its pictures. The demo serves them.
//
//go:embed docs/*.md docs/*.svg docs/*.png
var Docs embed.FS
