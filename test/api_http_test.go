package test

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/internal/testdb"
)

// If SHOP_URL is set, this test uses the demo that runs there, such as Compose's. That demo must be fresh.
func TestWalkInAPIHTTPGivesWhatItExpects(t *testing.T) {
	srv := &server{t: t, url: os.Getenv("SHOP_URL")}
	if srv.url == "" {
		srv = newDatabase(t, testdb.New).start("DEMO=true", "JWT_SECRET=")
	}
	for _, run := range []string{"1", "2"} {
		responses := map[string]answer{}
		for _, step := range readWalk(t, run) {
			a := srv.walk(step)
			require.Equal(t, step.expect, a.String(), "run %s, step %s: %s", run, step.number, a.body)
			responses[step.number] = a
		}
		assert.Equal(t, responses["2.2"].header.Get("Location"), responses["2.12"].text("first_location"))
		assert.Equal(t, responses["1.4"].column("id"), srv.expect(get("", "/v1/products").withHeader("Authorization", "Bearer demo-member-alice"), "200").column("id"),
			"the walk leaves nothing on sale")

		// The file's comments give these figures.
		assert.Len(t, responses["2.4"].column("id"), 1)
		assert.Equal(t, 7000, responses["2.5"].number("balance"))
		assert.Equal(t, 1000, responses["7.9"].number("balance"))
		assert.Equal(t, 1500, responses["6.15"].number("balance"))
		assert.Equal(t, strings.Fields("4500 5500 4000 7000 2000 3500 4000 7000 10000"), responses["5.14"].column("balance_after"))
	}
}

func TestWalkTellsASlowReaderHowToSeeThe409(t *testing.T) {
	srv := newDatabase(t, testdb.New).start("DEMO=true", "JWT_SECRET=")
	const resend = 10 // This is the index of step 2.7.

	slow := readWalk(t, "1")
	require.Equal(t, "2.7", slow[resend].number)
	for _, step := range slow[:resend] {
		srv.expect(step.request, step.expect)
	}
	srv.walk(slow[resend+1]) // Step 2.8 waits until the order has finished.
	late := srv.send(slow[resend].request)
	assert.Contains(t, slow[resend].text, "you get "+late.String())
	srv.expect(slow[resend-1].request, "201 replayed")

	assert.Contains(t, slow[resend].text, "add 1 to the variable run at the top, and start again from 1.1")
	for _, step := range readWalk(t, "2")[:resend+1] {
		srv.expect(step.request, step.expect)
	}
}

func TestWalkReachesEveryV1Route(t *testing.T) {
	reached := map[string]bool{}
	for _, step := range readWalk(t, "1") {
		route, _, err := specRouter.FindRoute(step.request.build(context.Background(), ""))
		require.NoError(t, err)
		reached[route.Method+" "+route.Path] = true
	}
	for path, item := range spec.Paths.Map() {
		for method := range item.Operations() {
			assert.True(t, reached[method+" "+path] || !strings.HasPrefix(path, "/v1"), "api.http never sends %s %s", method, path)
		}
	}
}

type walkStep struct {
	number, expect string
	text           string
	again          bool     // The step tells the reader to repeat it until it gives the expected response.
	until          []string // This holds the order's status, if the step tells the reader to wait for one.
	filled         []string // This holds a field's name, if the step tells the reader to wait for its value.
	request        request
}

func (srv *server) walk(step walkStep) (a answer) {
	await(srv.t, "step "+step.number, func() bool {
		a = srv.send(step.request)
		if step.filled != nil && !strings.Contains(string(a.body), `"`+step.filled[0]+`":"`) {
			return false
		}
		return !step.again || a.String() == step.expect && (step.until == nil || a.text("status") == step.until[0])
	})
	return a
}

// stepSyntax allows only the syntax that VS Code, JetBrains and httpyac all accept.
var stepSyntax = regexp.MustCompile(`^(\S+) .+\n(?:#.*\n)+# Expect: (.+)\n([A-Z]+) (/\S*)\n((?:[\w-]+: .+\n)*)(?s:\n(.*))?$`)

func readWalk(t *testing.T, run string) (steps []walkStep) {
	file, err := os.ReadFile("../api.http")
	require.NoError(t, err)
	text := strings.NewReplacer("{{host}}", "", "{{run}}", run).Replace(string(file))
	require.NotContains(t, text, "{{")

	for _, block := range strings.Split(text, "\n### ")[1:] {
		parts := stepSyntax.FindStringSubmatch(block)
		require.NotNil(t, parts, "cannot read this step:\n%s", block)

		r := newRequest("", parts[3], parts[4]).withBody(parts[6])
		for line := range strings.Lines(parts[5]) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
			r = r.withHeader(name, value)
		}
		steps = append(steps, walkStep{
			number: parts[1], expect: parts[2], text: block, request: r,
			again: strings.Contains(block, "Send it again until"), until: matches(`until the status is (\w+)`, block),
			filled: matches(`until (\w+) has a value`, block),
		})
	}
	require.Len(t, steps, strings.Count(text, "# Expect:"))
	return steps
}
