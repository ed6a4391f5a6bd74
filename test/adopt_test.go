package test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/address"
	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/web"
	"example.com/pointshop/pkg/idempotency"
)

// startHelpDesk runs the example of docs/adopt.md on an empty database.
func startHelpDesk(t *testing.T) *shop {
	s := newDatabase(t, emptyDatabase)
	s.unaudited = true
	s.exec(idempotency.Schema)

	binary := built(t, "../examples/helpdesk")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	free.Close()

	desk := exec.CommandContext(t.Context(), binary)
	desk.Env = []string{"DATABASE_URL=" + s.databaseURL, "ADDR=" + free.Addr().String()}
	require.NoError(t, desk.Start())
	t.Cleanup(func() { desk.Wait() })
	await(t, "the help desk", func() bool {
		conn, err := net.Dial("tcp", free.Addr().String())
		return err == nil && conn.Close() == nil
	})
	s.server = &server{t: t, url: "http://" + free.Addr().String()}
	return s
}

func TestExampleInTheDocsOpensOneTicketForFiftyCopies(t *testing.T) {
	s := startHelpDesk(t)
	anonymous := post("", "K", "/tickets").withBody("subject=No+paper").withHeader("Content-Type", "application/x-www-form-urlencoded")
	s.expect(anonymous, "401 unauthenticated")
	ticket := anonymous.withHeader("Authorization", "Basic ZGVtbzo=") // the user demo

	assert.Equal(t, 1, tally(race(50, func(int) request { return ticket }, s.server))["201"])
	assert.Equal(t, "/tickets/1", s.expect(ticket, "201 replayed").header.Get("Location"))
	s.expect(ticket.withBody("subject=No+ink"), "422 idempotency_key_reused")
	assert.Equal(t, 1, s.count(`SELECT count(*) FROM tickets`))
}

// Whoever imports the middleware gets these modules, and none of the shop's others.
func TestMiddlewareNeedsNoneOfTheShopsDependencies(t *testing.T) {
	modules, err := exec.Command("go", "list", "-deps", "-f", `{{with .Module}}{{.Path}}{{end}}`, "../pkg/idempotency").Output()
	require.NoError(t, err)
	for module := range strings.FieldsSeq(string(modules)) {
		assert.Regexp(t, `^(example.com/pointshop|github.com/(jackc|dunglas|go-json-experiment)/.*|golang.org/x/.*)$`, module)
	}
}

// Somebody who copies the router may leave middleware out.
func TestRouterWithLessMiddlewareNeverMixesMembersUp(t *testing.T) {
	s := newShop(t)
	serve := func(middlewares ...func(http.Handler) http.Handler) *server {
		router := web.NewRouter(middlewares...)
		router.Handle("GET /v1/addresses", web.Handler(address.API{Pool: s.db}.List))
		copied := httptest.NewServer(router)
		t.Cleanup(copied.Close)
		return &server{t: t, url: copied.URL}
	}
	unobserved := serve(web.Require(auth.JWT([]byte(secret)), auth.Member))
	assert.Len(t, unobserved.expect(get("ann", "/v1/addresses"), "200").column("id"), 1)
	assert.Empty(t, unobserved.expect(get("bob", "/v1/addresses"), "200").column("id"))

	serve().expect(get("ann", "/v1/addresses"), "500 internal_error")
}
