package demo

import (
	"embed"
	"io/fs"
	"net/http"

	"github.com/go-chi/chi/v5"
)

//go:embed page
var page embed.FS

// policy lets the page load its own files and call its own server, and nothing
// else. Trusted Types make the browser refuse to parse any string as HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// addPage serves index.html at / and the page's other files under /demo/page/.
func addPage(router *chi.Mux) error {
	names, err := fs.Glob(page, "page/*")
	for _, name := range names {
		path := "/demo/" + name
		if name == "page/index.html" {
			path = "/"
		}
		router.Get(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", policy)
			http.ServeFileFS(w, r, page, name)
		})
	}
	return err
}
