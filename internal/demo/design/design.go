// Package design has six ways to guard an order: the shop's own, and weaker ones.
package design

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/demo/proxy"
	"example.com/pointshop/internal/order"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/web"
)

// A Design is one way to guard an order. All of them run the shop's real order.Place.
type Design struct {
	Name string

	// weak runs the order without the shop's idempotency code. If it is nil, the shop's own route runs.
	weak func(weakOrder, context.Context) (web.Response, error)

	Keyed       bool // The design reads the Idempotency-Key header.
	BusinessKey bool // If this is false, checkout_id is removed from the request.
}

// All lists the designs. The last one is the shop's own.
var All = []Design{
	{Name: "none", weak: weakOrder.place},
	{Name: "key", Keyed: true},
	{Name: "business_key", weak: weakOrder.place, BusinessKey: true},
	{Name: "lookup_then_save", weak: weakOrder.lookUpThenSave, Keyed: true},
	{Name: "processing_first", weak: weakOrder.processingFirst, Keyed: true},
	{Name: "both", Keyed: true, BusinessKey: true},
}

// API gives each design a route that accepts the same request as POST /v1/orders. The
// comparison uses these routes too.
type API struct {
	Shop    http.Handler
	Pool    *pgxpool.Pool
	Timeout time.Duration // This is the time that the shop allows for one request.
}

func (api API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var names []string
	for _, d := range All {
		switch {
		case d.Name != r.PathValue("design"):
			names = append(names, d.Name)
			continue
		case d.weak == nil:
			d.forward(w, r, api.Shop)
		default:
			d.weakHandler(r.Header, api.Pool, api.Timeout).ServeHTTP(w, r)
		}
		return
	}
	web.WriteError(w, r, problem.NotFound.New("The designs are %s.", strings.Join(names, ", ")))
}

// forward hands the request to the shop's own route.
func (d Design) forward(w http.ResponseWriter, r *http.Request, shop http.Handler) {
	body, err := web.ReadBody(w, r)
	if err != nil {
		web.WriteError(w, r, err)
		return
	}
	var fields map[string]jsontext.Value
	if !d.BusinessKey && json.Unmarshal(body, &fields) == nil && fields["checkout_id"] != nil { // The shop reports a bad body.
		delete(fields, "checkout_id")
		body, _ = json.Marshal(fields) // This cannot fail, because the fields were just decoded.
	}
	r = r.Clone(proxy.Unrouted(r.Context()))
	r.URL.Path, r.URL.RawPath, r.Body = "/v1/orders", "", io.NopCloser(bytes.NewReader(body))
	shop.ServeHTTP(w, r)
}

func (d Design) weakHandler(header http.Header, pool *pgxpool.Pool, timeout time.Duration) web.Handler {
	return func(ctx context.Context, in *web.Input) (_ web.Response, err error) {
		o := weakOrder{pool: pool, caller: in.Caller.String(), request: order.ReadRequest(in)}
		if d.Keyed {
			if o.key, err = readKey(header); err != nil {
				return web.Response{}, err
			}
		}
		if err := in.Err(); err != nil {
			return web.Response{}, err
		}
		if !d.BusinessKey {
			o.request.CheckoutID = nil
		}
		// As in the shop, a client that hangs up does not stop its order.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		defer cancel()
		return d.weak(o, ctx)
	}
}
