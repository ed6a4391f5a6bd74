package voucher

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
)

// This file speaks the supplier's protocol. Replace it for a real supplier.

// Outcome is what one call to the supplier established.
type Outcome string

// The outcomes. Every answer that is not plainly one of the first three is Unknown.
const (
	Issued  Outcome = "issued"  // now or before
	Refused Outcome = "refused" // for good
	Voided  Outcome = "void"    // none was issued, and none will be
	Unknown Outcome = "unknown"
)

// Decision is the result of one call.
type Decision struct {
	Outcome Outcome
	Code    string // if Issued. It is money: keep it out of logs and errors
}

// Supplier is the shop's client for the supplier.
type Supplier struct {
	url, token string
	client     *http.Client
}

// NewSupplier returns a client whose calls take at most timeout each.
func NewSupplier(url, token string, timeout time.Duration) *Supplier {
	return &Supplier{url: strings.TrimRight(url, "/"), token: token, client: &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: maxCalls, IdleConnTimeout: time.Minute},
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Issue asks for the voucher with this reference. It returns an error exactly
// when the outcome is [Unknown].
func (s *Supplier) Issue(ctx context.Context, reference, sku string) (Decision, error) {
	a, err := s.post(ctx, "/vouchers", reference, map[string]string{"reference": reference, "sku": sku})
	switch {
	case err != nil:
		return Decision{Outcome: Unknown}, err
	case (a.status == http.StatusOK || a.status == http.StatusCreated) && readable(a.code):
		return Decision{Outcome: Issued, Code: a.code}, nil
	case a.status == http.StatusUnprocessableEntity && strings.TrimSpace(a.reason) != "":
		return Decision{Outcome: Refused}, nil
	}
	return Decision{Outcome: Unknown}, a.undecided
}

// Void asks the supplier never to issue this reference, unless it already has.
func (s *Supplier) Void(ctx context.Context, reference string) (Decision, error) {
	a, err := s.post(ctx, "/vouchers/"+reference+"/void", "void-"+reference, struct{}{})
	switch {
	case err != nil:
		return Decision{Outcome: Unknown}, err
	case a.status == http.StatusOK && a.state == "issued" && readable(a.code):
		return Decision{Outcome: Issued, Code: a.code}, nil
	case a.status == http.StatusOK && a.state == "void":
		return Decision{Outcome: Voided}, nil
	}
	return Decision{Outcome: Unknown}, a.undecided
}

type answer struct {
	code, reason, state string // each empty unless the body has it as text
	undecided
}

// undecided is the error for an answer that says nothing certain. It leaves out
// the body, which may hold a code.
type undecided struct {
	status     int
	retryAfter time.Duration
}

func (u undecided) Error() string {
	return fmt.Sprintf("the answer had status %d and no decision", u.status)
}

func (s *Supplier) post(ctx context.Context, path, key string, body any) (answer, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return answer{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+path, bytes.NewReader(encoded))
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", key)

	response, err := s.client.Do(request)
	if err != nil {
		return answer{}, withoutAnswer(err)
	}
	defer response.Body.Close()

	var fields map[string]any
	if err := json.UnmarshalRead(io.LimitReader(response.Body, 64<<10), &fields); err != nil {
		fields = nil // half an answer is none
	}
	a := answer{undecided: undecided{response.StatusCode, retryAfter(response.Header.Get("Retry-After"))}}
	a.code, _ = fields["code"].(string)
	a.reason, _ = fields["reason"].(string)
	a.state, _ = fields["state"].(string)
	return a, nil
}

// withoutAnswer returns an error that is safe to log. net/http quotes an answer
// that it cannot parse, and that may hold a code.
func withoutAnswer(err error) error {
	_, network := errors.AsType[*net.OpError](err)
	_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
	if network || certificate || errors.Is(err, io.EOF) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return err
	}
	return errors.New("the answer was not valid HTTP")
}

func readable(code string) bool {
	return strings.TrimSpace(code) != "" && !strings.ContainsFunc(code, unicode.IsControl)
}

// retryAfter reads either form of the header, seconds or a date.
func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseUint(header, 10, 32)
	return time.Duration(seconds) * time.Second
}
