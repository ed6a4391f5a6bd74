package page

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer/html"

	"example.com/pointshop"
)

const docFrame = `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Point shop: %[1]s</title>
<link rel="icon" href="/demo/page/icon.svg"><link rel="stylesheet" href="/demo/page/base.css">
<main class="doc"><p><a href="/">Point shop</a> / %[1]s</p>%[2]s</main>`

// addDocs serves the docs and their pictures, so that the demo can link to the guide wherever it runs.
func addDocs(router *chi.Mux) error {
	markdown := goldmark.New(
		goldmark.WithExtensions(extension.Table),
		goldmark.WithParserOptions(parser.WithAutoHeadingID()),
		goldmark.WithRendererOptions(html.WithUnsafe()), // The files are our own, and they use <details>.
	)
	names, err := fs.Glob(pointshop.Docs, "docs/*")
	for _, name := range names {
		router.Get("/demo/"+name, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", policy)
			if path.Ext(name) != ".md" {
				http.ServeFileFS(w, r, pointshop.Docs, name)
				return
			}
			// Neither call can fail: the file is embedded, and the output goes to memory.
			var body bytes.Buffer
			source, _ := pointshop.Docs.ReadFile(name)
			_ = markdown.Convert(source, &body)

			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			fmt.Fprintf(w, docFrame, name, unlinkSource(body.String()))
		})
	}
	return err
}

// sourceLink matches a link that leaves the docs folder. Its groups are the path and the link's text.
var sourceLink = regexp.MustCompile(`(?s)<a href="\.\./([^"#]*)[^>]*>(.*?)</a>`)

// unlinkSource replaces each link to a source file or folder with its path in the
// repository. The binary does not contain the source, so such a link would lead nowhere.
func unlinkSource(page string) string {
	return sourceLink.ReplaceAllStringFunc(page, func(link string) string {
		parts := sourceLink.FindStringSubmatch(link)
		file, text := parts[1], parts[2]
		if name := strings.TrimSuffix(strings.TrimPrefix(text, "<code>"), "</code>"); strings.HasSuffix("/"+file, "/"+name) {
			return "<code>" + file + "</code>" // The text was only the end of the path.
		}
		return text + " (<code>" + file + "</code>)"
	})
}
