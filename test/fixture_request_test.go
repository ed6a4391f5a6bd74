package test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop"
	"example.com/pointshop/internal/auth"
)

// operator stands for the admin wherever a test names a caller.
const operator = "operator"

type object = map[string]any

// A request is a value, so that a test can send the very same one again.
type request struct {
	method, path, body string
	header             http.Header
}

func order(member, key, product string, quantity int) request {
	return post(member, key, "/v1/orders").with("product_id", product).with("quantity", quantity).with("address_id", "home")
}

func cancel(member, key, order string) request {
	return post(member, key, "/v1/orders/"+order+"/cancel")
}

func ship(member, key, order string) request {
	return post(operator, key, "/v1/admin/members/"+member+"/orders/"+order+"/ship")
}

func grant(member, key, reference string, amount int) request {
	return post(operator, key, "/v1/admin/members/"+member+"/grants").with("reference", reference).with("amount", amount)
}

func putProduct(id string, price, supply int) request {
	return newRequest(operator, "PUT", "/v1/admin/products/"+id).
		with("name", "The "+id).with("price", price).with("supply", supply).with("once_per_member", false).with("active", true)
}

func putAddress(member, id string) request {
	return newRequest(member, "PUT", "/v1/addresses/"+id).
		with("recipient", "Test recipient").with("phone", "555-0100").with("line1", "1 Test Street").with("postal_code", "00000")
}

func get(caller, path string) request {
	return newRequest(caller, "GET", path)
}

func post(caller, key, path string) request {
	return newRequest(caller, "POST", path).withHeader("Idempotency-Key", key)
}

// newRequest is signed by caller, or by nobody if that is empty.
func newRequest(caller, method, path string) request {
	r := request{method: method, path: path, header: http.Header{}}
	switch caller {
	case "":
		return r
	case operator:
		return r.as(auth.Caller{Role: auth.Admin, ID: caller}, time.Hour)
	default:
		return r.as(auth.Caller{Role: auth.Member, ID: caller}, time.Hour)
	}
}

func (r request) as(caller auth.Caller, ttl time.Duration) request {
	token, _ := auth.Issue([]byte(secret), caller, ttl)
	return r.withHeader("Authorization", "Bearer "+token)
}

// with sets a field of the JSON body.
func (r request) with(field string, value any) request {
	fields := map[string]json.RawMessage{}
	json.Unmarshal([]byte(r.body), &fields)
	fields[field], _ = json.Marshal(value)
	body, _ := json.Marshal(fields)
	return r.withBody(string(body))
}

func (r request) withBody(body string) request {
	r.body = body
	return r
}

// withHeader replaces a header; with no values, it removes it.
func (r request) withHeader(name string, values ...string) request {
	r.header = r.header.Clone()
	r.header[name] = values
	return r
}

func (r request) build(ctx context.Context, baseURL string) *http.Request {
	built, err := http.NewRequestWithContext(ctx, r.method, baseURL+r.path, strings.NewReader(r.body))
	if err != nil {
		panic(err)
	}
	built.Header = r.header.Clone()
	return built
}

type answer struct {
	status int // 0 if no answer came
	header http.Header
	body   []byte
	json   object
}

// String is what tests expect: "STATUS [code] [replayed]", or "no answer".
func (a answer) String() string {
	if a.status == 0 {
		return "no answer"
	}
	summary := fmt.Sprint(a.status)
	if a.status >= 400 && a.text("code") != "" {
		summary += " " + a.text("code")
	}
	if a.replayed() {
		summary += " replayed"
	}
	return summary
}

// outcome is String without the mark of a replay.
func (a answer) outcome() string { return strings.TrimSuffix(a.String(), " replayed") }

func (a answer) replayed() bool { return a.header.Get("Idempotent-Replayed") == "true" }

// final reports whether a correct client stops resending.
func (a answer) final() bool {
	return a.status != 0 && a.status < 500 && a.json["retryable"] != true
}

func (a answer) text(field string) string {
	text, _ := a.json[field].(string)
	return text
}

func (a answer) number(field string) int {
	return int(a.json[field].(float64))
}

// column returns one field of each item of a page.
func (a answer) column(field string) (values []string) {
	for _, item := range a.json["items"].([]any) {
		values = append(values, fmt.Sprint(item.(object)[field]))
	}
	return values
}

// A new connection each time, since on a reused one net/http may resend by itself.
// DisableKeepAlives would also have the server close on a body that it has not read.
var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: -1}, Timeout: patience}

func (srv *server) send(r request) answer {
	return srv.sendContext(context.Background(), r)
}

func (srv *server) sendContext(ctx context.Context, r request) answer {
	response, err := client.Do(r.build(ctx, srv.url))
	if err != nil {
		return answer{}
	}
	return srv.read(response)
}

func (srv *server) read(response *http.Response) answer {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{}
	}
	a := answer{status: response.StatusCode, header: response.Header, body: body}
	json.Unmarshal(body, &a.json)
	assert.NoError(srv.t, matchSpec(response.Request, a), "%s %s answered %s", response.Request.Method, response.Request.URL, body)
	return a
}

func (srv *server) expect(r request, want string) answer {
	srv.t.Helper()
	a := srv.send(r)
	require.Equal(srv.t, want, a.String(), "%s %s answered %s", r.method, r.path, a.body)
	return a
}

// expectElse is expect for the guide's exercises: lesson says what a failure means.
func (srv *server) expectElse(r request, want, lesson string) answer {
	srv.t.Helper()
	a := srv.send(r)
	if a.String() != want {
		srv.t.Fatalf("%s (the answer was %s, and should be %s)", lesson, a, want)
	}
	return a
}

// sendAsync starts a request, and returns a function that waits for its answer.
func (srv *server) sendAsync(r request) func() answer {
	done := make(chan answer, 1)
	go func() { done <- srv.send(r) }()
	return sync.OnceValue(func() answer { return <-done })
}

// settle is the correct client: it resends until the answer is final.
func (srv *server) settle(r request) answer {
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		if a := srv.send(r); a.final() || !assert.True(srv.t, time.Now().Before(deadline), "%s never settled: %s", r.path, a) {
			return a
		}
	}
}

// race releases n requests from one gate, dealing them out to the servers.
func race(n int, requestAt func(i int) request, servers ...*server) []answer {
	answers := make([]answer, n)
	gate := make(chan struct{})
	var running sync.WaitGroup
	for i := range n {
		r := requestAt(i)
		running.Go(func() {
			<-gate
			answers[i] = servers[i%len(servers)].send(r)
		})
	}
	close(gate)
	running.Wait()
	return answers
}

func tally(answers []answer) map[string]int {
	counts := map[string]int{}
	for _, a := range answers {
		counts[a.String()]++
	}
	return counts
}

func numbered(prefix string, i int) string { return fmt.Sprint(prefix, "-", i) }

var spec, specRouter = loadSpec()

func loadSpec() (*openapi3.T, routers.Router) {
	doc, err := openapi3.NewLoader().LoadFromData(pointshop.OpenAPI)
	if err == nil {
		err = doc.Validate(context.Background())
	}
	if err != nil {
		panic(err)
	}
	router, err := gorillamux.NewRouter(doc)
	if err != nil {
		panic(err)
	}
	return doc, router
}

// matchSpec checks the status, headers and body of an answer. An error from
// outside every route must still be a problem.
func matchSpec(r *http.Request, a answer) error {
	route, params, err := specRouter.FindRoute(r)
	if err != nil {
		if a.status >= 400 {
			return spec.Components.Schemas["Problem"].Value.VisitJSON(a.json)
		}
		if strings.HasPrefix(r.URL.Path, "/v1") && r.Method != "HEAD" && r.Method != "OPTIONS" {
			return err
		}
		return nil // the demo page
	}
	return openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: r, PathParams: params, Route: route},
		Status:                 a.status,
		Header:                 a.header,
		Body:                   io.NopCloser(bytes.NewReader(a.body)),
		Options:                &openapi3filter.Options{IncludeResponseStatus: true},
	})
}
