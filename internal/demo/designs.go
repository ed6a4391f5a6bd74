package demo

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/order"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/web"
)

// A design is one way to guard an order. All of them run the shop's real order.Place.
type design struct {
	name string

	// weak stands in place of the shop's key. If it is nil, the shop's own route runs.
	weak func(weakOrder, context.Context) (web.Response, error)

	keyed       bool // it reads the Idempotency-Key header
	businessKey bool // otherwise checkout_id is dropped
}

var designs = []design{
	{name: "none", weak: weakOrder.place},
	{name: "key", keyed: true},
	{name: "business_key", weak: weakOrder.place, businessKey: true},
	{name: "lookup_then_save", weak: weakOrder.lookUpThenSave, keyed: true},
	{name: "processing_first", weak: weakOrder.processingFirst, keyed: true},
	{name: "both", keyed: true, businessKey: true},
}

// addDesigns gives each design a route that takes what POST /v1/orders takes.
// The comparison uses these routes too.
func addDesigns(shop *chi.Mux, pool *pgxpool.Pool, config Config) {
	shop.With(web.Require(config.Verify, auth.Member)).Post("/demo/designs/{design}/orders", func(w http.ResponseWriter, r *http.Request) {
		var names []string
		for _, d := range designs {
			switch {
			case d.name != r.PathValue("design"):
				names = append(names, d.name)
				continue
			case d.weak == nil:
				d.forward(w, r, shop)
			default:
				d.weakHandler(r.Header, pool, config.Timeout).ServeHTTP(w, r)
			}
			return
		}
		web.WriteError(w, r, problem.NotFound.New("The designs are %s.", strings.Join(names, ", ")))
	})
}

// forward hands the request to the shop's own route.
func (d design) forward(w http.ResponseWriter, r *http.Request, shop http.Handler) {
	body, err := web.ReadBody(w, r)
	if err != nil {
		web.WriteError(w, r, err)
		return
	}
	var fields map[string]jsontext.Value
	if !d.businessKey && json.Unmarshal(body, &fields) == nil && fields["checkout_id"] != nil { // the shop explains a bad body
		delete(fields, "checkout_id")
		body, _ = json.Marshal(fields) // what was just decoded always encodes
	}
	r = r.Clone(unrouted(r.Context()))
	r.URL.Path, r.URL.RawPath, r.Body = "/v1/orders", "", io.NopCloser(bytes.NewReader(body))
	shop.ServeHTTP(w, r)
}

func (d design) weakHandler(header http.Header, pool *pgxpool.Pool, timeout time.Duration) web.Handler {
	return func(ctx context.Context, in *web.Input) (_ web.Response, err error) {
		o := weakOrder{pool: pool, caller: in.Caller.String(), request: order.ReadRequest(in)}
		if d.keyed {
			if o.key, err = readKey(header); err != nil {
				return web.Response{}, err
			}
		}
		if err := in.Err(); err != nil {
			return web.Response{}, err
		}
		if !d.businessKey {
			o.request.CheckoutID = nil
		}
		// As in the shop, a client that hangs up does not stop its order.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		defer cancel()
		return d.weak(o, ctx)
	}
}

// unrouted lets chi route a new request under the context of one that it has routed.
func unrouted(ctx context.Context) context.Context {
	return context.WithValue(ctx, chi.RouteCtxKey, nil)
}
