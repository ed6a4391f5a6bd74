package idempotency_test

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/pointshop/pkg/idempotency"
)

func TestHeadersAndTrailersAreAsWithoutTheMiddleware(t *testing.T) {
	b := newBank(t, 1)
	outer := before(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Frame-Options", "DENY")
		w.Header().Set("Cache-Control", "no-store")
	})
	for name, handler := range map[string]http.HandlerFunc{
		"deletes a header": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Del("X-Frame-Options")
			w.Header()["Cache-Control"] = nil
			fmt.Fprint(w, "text")
		},
		"withholds the type": func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Content-Type"] = nil
			fmt.Fprint(w, "<html>")
		},
		"sends trailers": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Trailer", "X-Sum")
			fmt.Fprint(w, "text")
			w.Header().Set("X-Sum", "1")
			w.Header().Set(http.TrailerPrefix+"X-Late", "2")
		},
	} {
		plain := httptest.NewServer(outer(handler))
		b.url = plain.URL
		want := b.expect("200", "POST /pay", name, "")
		plain.Close()

		b.serve(handler, outer)
		for _, got := range []reply{b.expect("200", "POST /pay", name, ""), b.expect("200 replayed", "POST /pay", name, "")} {
			got.header.Del(idempotency.ReplayedHeader)
			got.header["Date"], got.summary = want.header["Date"], want.summary
			assert.Equal(t, want, got, name)
		}
	}
}

func TestCompressorFurtherInLeavesTheResponseReadable(t *testing.T) {
	b := newBank(t, 1)
	b.serve(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			fmt.Fprint(w, "paid")
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		defer packed.Close()
		fmt.Fprint(packed, "paid")
	})
	b.expect("200", "POST /pay", "K", "", "Accept-Encoding", "gzip")
	assert.Equal(t, "paid", b.expect("200 replayed", "POST /pay", "K", "").body)
}

func TestProblemsTypeIsNoLink(t *testing.T) {
	b := newBank(t, 1)
	b.serve(echo)
	assert.Contains(t, b.expect("400 idempotency_key_missing", "POST /pay", "", "").body, `"type":"about:blank"`)
}
