// Package page serves the demo's page and the docs. The page's files are in this folder.
package page

import (
	"embed"
	"errors"
	"io/fs"
	"net/http"

	"github.com/go-chi/chi/v5"
)

//go:embed *.html *.css *.js *.svg
var files embed.FS

// policy lets the page load only its own files, and call only its own server.
// Its last rule makes the browser refuse to parse a script's string as HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Add serves index.html at /, the other files under /demo/page/, and the docs under /demo/docs/.
func Add(router *chi.Mux) error {
	names, err := fs.Glob(files, "*")
	for _, name := range names {
		path := "/demo/page/" + name
		if name == "index.html" {
			path = "/"
		}
		router.Get(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", policy)
			http.ServeFileFS(w, r, files, name)
		})
	}
	return errors.Join(err, addDocs(router))
}
