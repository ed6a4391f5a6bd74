package main

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests use real sockets and a real shell.

func runAgainst(t *testing.T, start func(http.Handler) *httptest.Server, e *endpoint, args ...string) (o outcome) {
	e.init()
	server := start((&process{endpoint: e}).handler())
	defer server.Close()

	var stdout, stderr bytes.Buffer
	args = append(args, server.URL+"/pay", "-d", `{"amount": 1}`, "-json", "-rounds", "1", "-copies", "2", "-patience", "1m")
	exitCode := run(args, &stdout, &stderr)
	o.text = stderr.String() + stdout.String()
	t.Log(o.text)
	require.NoError(t, json.Unmarshal(stdout.Bytes(), &o.report))
	o.exitCode = exitCode
	return o
}

func TestASoundEndpointPassesOverTLSWithEarlyHintsAndACountCommand(t *testing.T) {
	t.Parallel()
	journal := filepath.Join(t.TempDir(), "journal")
	require.NoError(t, os.WriteFile(journal, nil, 0o600))
	e := &endpoint{reply: func(w http.ResponseWriter, r record, replay bool) {
		if !replay {
			assert.NoError(t, os.WriteFile(journal, bytes.Repeat([]byte("paid\n"), r.id), 0o600))
		}
		w.WriteHeader(http.StatusEarlyHints)
		say(w, r.status, `{"id": %d}`, r.id)
	}}
	o := runAgainst(t, httptest.NewTLSServer, e, "-k", "-H", "Expect: 100-continue", "-count-cmd", "grep -c paid '"+journal+"'")
	assert.Equal(t, "new_key resend at_once hang_up many_keys", o.with(right))
	assert.Contains(t, o.text, "To test more, add -other-body")
	assert.Zero(t, o.exitCode)
}

func TestPastALimitTheRunEndsAndNamesIt(t *testing.T) {
	huge := func(w http.ResponseWriter, _ record, _ bool) { say(w, 201, "%s", strings.Repeat("x", 17_000_000)) }
	each(t, map[string]struct {
		endpoint *endpoint
		count    string
	}{
		"the limit of 1024 bytes": {&endpoint{}, "-count-cmd=yes"},
		"the limit of 16 MiB":     {&endpoint{reply: huge}, "-count=/count#/n"},
	}, func(t *testing.T, limit string, c struct {
		endpoint *endpoint
		count    string
	}) {
		o := runAgainst(t, httptest.NewServer, c.endpoint, c.count)
		assert.Contains(t, o.detail("new_key"), limit)
		assert.NotContains(t, o.text, "-patience")
		assert.Equal(t, 2, o.exitCode)
	})
}

func TestHelpListsEveryFlagThatACheckNeeds(t *testing.T) {
	var stdout bytes.Buffer
	assert.Zero(t, run([]string{"-h"}, &stdout, nil))
	for _, check := range checks {
		assert.Contains(t, stdout.String(), "\n  -"+check.flag)
	}
}
