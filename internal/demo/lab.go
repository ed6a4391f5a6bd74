package demo

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/web"
)

// What the comparison's products cost, and what its members are granted.
const (
	labPrice = 1000
	labGrant = 5000
)

type object = map[string]any

// A lab is one run of the comparison. It calls the shop's handlers directly, and
// remembers the first error so that the mishaps can read as plain stories.
type lab struct {
	ctx  context.Context
	pool *pgxpool.Pool
	shop http.Handler
	name string

	mu  sync.Mutex
	err error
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

	request := httptest.NewRequestWithContext(unrouted(ctx), method, path, bytes.NewReader(encoded))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set(idempotency.KeyHeader, key)
	answer := httptest.NewRecorder()
	l.shop.ServeHTTP(answer, request)
	return web.Response{Status: answer.Code, Body: answer.Body.Bytes(), Replayed: answer.Header().Get(idempotency.ReplayedHeader) != ""}
}

func (l *lab) checkAvailable(path string, answer web.Response) {
	if answer.Status >= http.StatusInternalServerError {
		l.check(problem.Unavailable.New("The comparison stopped, because %s answered %d.", path, answer.Status))
	}
}

// mustCall is for set-up, where anything but success spoils the run.
func (l *lab) mustCall(method, path, token string, body object) {
	answer := l.call(l.ctx, method, path, token, rand.Text(), body)
	l.checkAvailable(path, answer)
	if answer.Status >= http.StatusBadRequest {
		l.check(fmt.Errorf("%s %s answered %s", method, path, answer.Body))
	}
}

func (l *lab) offerProducts(active bool) {
	for _, once := range []bool{false, true} {
		l.mustCall(http.MethodPut, "/v1/admin/products/"+l.productID(once), adminToken, object{
			"name": "Comparison item", "price": labPrice, "supply": 1000, "once_per_member": once, "active": active,
		})
	}
}

func (l *lab) productID(oncePerMember bool) string {
	if oncePerMember {
		return l.name + "-once"
	}
	return l.name + "-item"
}

func (l *lab) addMember(member string) {
	l.grant(member, "welcome")
	l.mustCall(http.MethodPut, "/v1/addresses/home", memberTokenPrefix+member, object{
		"recipient": "Demo member", "phone": "000-0000", "line1": "1 Demo Street", "postal_code": "00000",
	})
}

func (l *lab) grant(member, reference string) {
	l.mustCall(http.MethodPost, "/v1/admin/members/"+member+"/grants", adminToken, object{"reference": reference, "amount": labGrant})
}
