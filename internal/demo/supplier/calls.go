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

// Describe puts a request to the supplier, and its response, into words.
func Describe(r *http.Request, response *httptest.ResponseRecorder) Call {
	reference, void := strings.CutPrefix(r.Header.Get(idempotency.KeyHeader), "void-")
	c := Call{Label: trace.AskSupplier + " for the voucher", Reference: reference}
	if void {
		c.Label = trace.AskSupplier + " never to issue it"
	}
	var body struct {
		State  string `json:"state"`
		Reason string `json:"reason"`
	}
	_ = json.Unmarshal(response.Body.Bytes(), &body) // After a network failure, there is no body.

	switch {
	case response.Code == http.StatusBadGateway:
		c.Result = "unknown: the response is lost"
	case response.Code == http.StatusGatewayTimeout:
		c.Result = "unknown: no response in time"
	case body.Reason != "":
		c.Result = "refused: " + body.Reason
	case response.Code >= http.StatusBadRequest:
		c.Result = "unknown: " + strings.ToLower(http.StatusText(response.Code))
	case body.State == "void":
		c.Result = "void: none was issued, and none will be"
	case response.Code == http.StatusOK || response.Header().Get(idempotency.ReplayedHeader) != "":
		c.Result = "issued before"
	default:
		c.Result = "issued"
	}
	return c
}
