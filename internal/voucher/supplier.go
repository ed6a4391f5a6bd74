package voucher

// This file and response.go hold the supplier's protocol. Adapt them to your supplier.

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// Outcome is what the shop has learned from one call to the supplier.
type Outcome string

// The outcome is Unknown unless the response clearly means one of the other three.
const (
	Issued  Outcome = "issued"  // The voucher exists.
	Refused Outcome = "refused" // The supplier said no to this request.
	Voided  Outcome = "void"    // No voucher exists, and the supplier promises never to issue it.
	Unknown Outcome = "unknown"
)

// Decision is the result of one call, or what the supplier has told an operator.
type Decision struct {
	Outcome Outcome
	Code    string // The voucher's code is worth money, so keep it out of logs and errors.
	Summary string // Operators see this one-line summary of the response.

	Operator, Note string // These are set only if an operator settles the order.
}

// Supplier is the shop's HTTP client for the supplier.
type Supplier struct {
	url, token string
	client     *http.Client
}

// NewSupplier returns a client that gives up on a call after timeout.
func NewSupplier(url, token string, timeout time.Duration) *Supplier {
	return &Supplier{url: strings.TrimRight(url, "/"), token: token, client: &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: maxSlots, IdleConnTimeout: time.Minute,
			// With HTTP/2, all calls share one connection. Pings detect when it is dead.
			HTTP2: &http.HTTP2Config{SendPingTimeout: timeout, PingTimeout: timeout},
		},
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Issue asks for the voucher with this reference. If the outcome is [Unknown], it
// also returns an error that says why.
func (s *Supplier) Issue(ctx context.Context, reference, sku string) (Decision, error) {
	r := s.post(ctx, "/vouchers", reference, map[string]string{"reference": reference, "sku": sku})
	switch {
	case r.status == http.StatusOK || r.status == http.StatusCreated:
		return r.decide("issue", Issued)
	case r.status == http.StatusUnprocessableEntity && r.reason != "":
		return r.decide("issue", Refused)
	}
	return r.decide("issue", Unknown)
}

// Void asks the supplier never to issue the voucher with this reference. If the
// supplier has already issued it, the response holds the code.
func (s *Supplier) Void(ctx context.Context, reference string) (Decision, error) {
	r := s.post(ctx, "/vouchers/"+reference+"/void", "void-"+reference, struct{}{})
	switch {
	case r.status == http.StatusOK && r.state == "issued":
		return r.decide("void", Issued)
	case r.status == http.StatusOK && r.state == "void":
		return r.decide("void", Voided)
	}
	return r.decide("void", Unknown)
}

func (s *Supplier) post(ctx context.Context, path, key string, body any) response {
	encoded, err := json.Marshal(body)
	if err != nil {
		return response{err: err}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+path, bytes.NewReader(encoded))
	if err != nil {
		return response{err: err}
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", key)
	// When a connection breaks, net/http may resend a request that has an Idempotency-Key. The
	// shop would not know of that extra attempt. So GetBody is set to nil, which stops net/http
	// from resending.
	request.GetBody = nil

	received, err := s.client.Do(request)
	if err != nil {
		return response{err: safeToLog(err)}
	}
	defer received.Body.Close()
	r := readResponse(received)
	r.requestBody = string(encoded)
	return r
}

// safeToLog returns an error that cannot contain a voucher's code. The original error might
// contain a code. When net/http cannot parse a response, it copies a part of that response
// into its error.
func safeToLog(err error) error {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return errors.New("no response in time")
	}
	return errors.New("the connection broke, or the response was not valid HTTP")
}
