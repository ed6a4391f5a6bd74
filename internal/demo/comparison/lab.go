package comparison

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/demo/proxy"
	"example.com/pointshop/internal/demo/tokens"
	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/web"
)

// Each product of a comparison costs labPrice points, and each member gets labGrant points.
const (
	labPrice = 1000
	labGrant = 5000
)

type object = map[string]any

// A lab is one run of a comparison. It calls the shop's handlers directly. It
// remembers the first error, so that the code of a mishap needs no error checks.
type lab struct {
	ctx  context.Context
	pool *pgxpool.Pool
	shop http.Handler
	name string

	mu  sync.Mutex
	err error
}

// openLab gives the run its own pool, and a random prefix for the ids of its products
// and members. So other visitors of the demo cannot change the result.
func openLab(ctx context.Context, config Config) (*lab, error) {
	pool, err := database.Sibling(ctx, config.Pool, 3) // The overlap mishap runs three copies at once.
	if err != nil {
		return nil, err
	}
	return &lab{ctx: ctx, pool: pool, shop: config.ShopOn(pool), name: "comparison-" + strings.ToLower(rand.Text()[:8])}, nil
}

func (l *lab) check(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = cmp.Or(l.err, err)
}

func (l *lab) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *lab) call(ctx context.Context, method, path, token, key string, body object) web.Response {
	encoded, err := json.Marshal(body)
	l.check(err)

	request := httptest.NewRequestWithContext(proxy.Unrouted(ctx), method, path, bytes.NewReader(encoded))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set(idempotency.KeyHeader, key)
	response := proxy.Ask(l.shop, request)
	return web.Response{Status: response.Code, Body: response.Body.Bytes(), Replayed: response.Header().Get(idempotency.ReplayedHeader) != ""}
}

func (l *lab) checkAvailable(path string, response web.Response) {
	if response.Status >= http.StatusInternalServerError {
		l.check(stopped.New("The comparison stopped, because %s responded with %d.", path, response.Status))
	}
}

// mustCall sends a set-up request. If that request does not succeed, the whole run fails.
func (l *lab) mustCall(method, path, token string, body object) {
	response := l.call(l.ctx, method, path, token, rand.Text(), body)
	l.checkAvailable(path, response)
	if response.Status >= http.StatusBadRequest {
		l.check(fmt.Errorf("%s %s responded with %s", method, path, response.Body))
	}
}

// offer starts or ends the sale of a product. The fields in more replace the defaults.
func (l *lab) offer(id string, active bool, more object) {
	product := object{"name": "Comparison item", "price": labPrice, "supply": 1000, "once_per_member": false, "active": active}
	maps.Copy(product, more)
	l.mustCall(http.MethodPut, "/v1/admin/products/"+id, tokens.Admin, product)
}

func (l *lab) voucherID() string { return l.name + "-voucher" }

func (l *lab) productID(oncePerMember bool) string {
	if oncePerMember {
		return l.name + "-once"
	}
	return l.name + "-item"
}

func (l *lab) addMember(member string) {
	l.grant(member, "welcome")
	l.mustCall(http.MethodPut, "/v1/addresses/home", tokens.MemberPrefix+member, object{
		"recipient": "Demo member", "phone": "000-0000", "line1": "1 Demo Street", "postal_code": "00000",
	})
}

func (l *lab) grant(member, reference string) {
	l.mustCall(http.MethodPost, "/v1/admin/members/"+member+"/grants", tokens.Admin, object{"reference": reference, "amount": labGrant})
}
