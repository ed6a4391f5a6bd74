// Package pointshop holds the API's description, which Go can embed only from
// the directory that it is in. The program starts in cmd/server.
package pointshop

import _ "embed"

// OpenAPI is openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI []byte
