package demo

import (
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/go-json-experiment/json"

	"example.com/pointshop/internal/idempotency"
)

// A call is one request from the shop to the supplier. It never holds the voucher's code.
type call struct {
	Label  string `json:"label"`
	Result string `json:"result"`

	reference string
}

// serveCall hands r to the supplier, and returns its answer with a note of the call.
func serveCall(supplier http.Handler, r *http.Request) (*httptest.ResponseRecorder, call) {
	answer := httptest.NewRecorder()
	supplier.ServeHTTP(answer, r)

	reference, void := strings.CutPrefix(r.Header.Get(idempotency.KeyHeader), "void-")
	c := call{Label: askSupplier + " for the voucher", reference: reference}
	if void {
		c.Label = askSupplier + " never to issue it"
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
		c.Result = "unknown: the request is delayed"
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
	return answer, c
}

// pass sends on an answer that was recorded.
func pass(w http.ResponseWriter, answer *httptest.ResponseRecorder) {
	idempotency.Response{Status: answer.Code, Header: answer.Header(), Body: answer.Body.Bytes()}.Write(w)
}
