// Package pointshop holds the API's description and the docs, which Go can embed
// only from this directory. The program starts in cmd/server.
package pointshop

import "embed"

// OpenAPI is openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI []byte

// Docs is the manual, which the demo serves.
//
//go:embed docs/*.md
var Docs embed.FS
