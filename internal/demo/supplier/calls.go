package supplier

import (
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/go-json-experiment/json"

	"example.com/pointshop/internal/demo/trace"
	"example.com/pointshop/pkg/idempotency"
)

// A Call is one request from the shop to the supplier. It never holds the voucher's code.
type Call struct {
	Label  string `json:"label"`
	Result string `json:"result"`

	Reference string `json:"-"`
}

// Describe puts a request to the supplier, and its answer, into words.
func Describe(r *http.Request, answer *httptest.ResponseRecorder) Call {
	reference, void := strings.CutPrefix(r.Header.Get(idempotency.KeyHeader), "void-")
	c := Call{Label: trace.AskSupplier + " for the voucher", Reference: reference}
	if void {
		c.Label = trace.AskSupplier + " never to issue it"
	}
	var said struct {
		State  string `json:"state"`
		Reason string `json:"reason"`
	}
	_ = json.Unmarshal(answer.Body.Bytes(), &said) // a failure of the network has no body

	switch {
	case answer.Code == http.StatusBadGateway:
		c.Result = "unknown: the answer is lost"
	case answer.Code == http.StatusGatewayTimeout:
		c.Result = "unknown: no answer in time"
	case said.Reason != "":
		c.Result = "refused: " + said.Reason
	case answer.Code >= http.StatusBadRequest:
		c.Result = "unknown: " + strings.ToLower(http.StatusText(answer.Code))
	case said.State == "void":
		c.Result = "void: none was issued, and none will be"
	case answer.Code == http.StatusOK || answer.Header().Get(idempotency.ReplayedHeader) != "":
		c.Result = "issued before"
	default:
		c.Result = "issued"
	}
	return c
}
