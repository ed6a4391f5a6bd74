package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/pointshop/internal/auth"
)

// There are few members and products, so that the clients often need the same locks.
const (
	clients  = 160
	members  = 200
	products = 20
	vouchers = 3 // the last of the products
)

var operator = auth.Caller{Role: auth.Admin, ID: "chaos"}

func member(i int) auth.Caller { return auth.Caller{Role: auth.Member, ID: fmt.Sprint("member-", i)} }

// An effect is something that happened to a member's points or orders.
type effect struct {
	kind    string // one of requestKinds
	member  string
	id      string // This is empty if the response was cleared before the client got it.
	created int64  // This time, in microseconds, tells orders apart when a promoted standby reuses an id.
	points  int64
}

// A load is the clients, and what they choose to do.
type load struct {
	*client
	intents atomic.Int64
	placed  []effect // guarded by mu
	resends errgroup.Group
}

// lateBy is longer than server1's IDEMPOTENCY_TTL plus the wait for its next round of
// clearing.
const lateBy = 25 * time.Second

// setUp creates the products and addresses. Members start with no points. They earn a little
// less than they try to spend, so some orders are refused throughout the run.
func (l *load) setUp(ctx context.Context) error {
	var puts []intent
	for i := range products {
		supply := 1_000_000
		if i == 1 {
			supply = 50 // This product sells out, and each cancellation returns some stock.
		}
		sku := "null"
		if i >= products-vouchers {
			sku = `"coffee"`
		}
		puts = append(puts, intent{caller: operator, path: fmt.Sprint("/v1/admin/products/product-", i), body: fmt.Sprintf(
			`{"name": "Product", "price": %d, "supply": %d, "once_per_member": %t, "voucher_sku": %s, "active": true}`, 10+i, supply, i == 0, sku)})
	}
	for i := range members {
		puts = append(puts, intent{caller: member(i), path: "/v1/addresses/home",
			body: `{"recipient": "Test member", "phone": "000-0000", "line1": "1 Test Street", "postal_code": "00000"}`})
	}
	for _, put := range puts {
		put.method = http.MethodPut
		a, err := l.settle(ctx, put, false)
		if err != nil {
			return err
		}
		if a.status >= 300 {
			return fmt.Errorf("PUT %s got %s", put.path, a.body)
		}
	}
	l.requests.Store(0)
	clear(l.heard)
	l.holds = nil
	return nil
}

func (l *load) run(ctx context.Context, enough func() bool) error {
	var group errgroup.Group // a client fails only when ctx ends
	for c := range clients {
		random := rand.New(rand.NewPCG(*seed, uint64(c+1)))
		group.Go(func() error {
			for n := 0; !enough(); n++ {
				if err := l.pursue(ctx, random, fmt.Sprint(c, "-", n)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return cmp.Or(group.Wait(), l.resends.Wait())
}

// pursue creates one intent, and sends it until it has a final response. One in ten loses its
// first response, one in five is sent twice at once, and one in ten is sent again much later.
func (l *load) pursue(ctx context.Context, random *rand.Rand, key string) error {
	in, did := l.choose(random)
	in.method, in.key = http.MethodPost, key
	lose := random.IntN(10) == 0
	responses := make([]response, 1+random.IntN(5)/4)

	began := time.Now()
	var copies errgroup.Group
	for i := range responses {
		copies.Go(func() (err error) {
			responses[i], err = l.settle(ctx, in, lose)
			return err
		})
	}
	if err := copies.Wait(); err != nil {
		return err
	}
	if random.IntN(10) == 0 {
		l.resends.Go(func() error { return l.resendLate(ctx, in) })
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.intents.Add(1)
	l.waits = append(l.waits, span{began, slices.MinFunc(responses, func(a, b response) int { return a.since.Compare(b.since) }).since})
	switch a := responses[0]; {
	case a.status >= 400:
	case a.cleared:
		l.told = append(l.told, did)
	default:
		did.id, did.created, did.points = a.ID, a.CreatedAt.UnixMicro(), a.Total+a.Amount
		l.told = append(l.told, did)
		if in.path == "/v1/orders" {
			l.placed = append(l.placed, did)
		}
	}
	return nil
}

func (l *load) resendLate(ctx context.Context, in intent) error {
	if err := pause(ctx, lateBy); err != nil {
		return err
	}
	a, err := l.settle(ctx, in, false)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.late[in.key] = a
	return err
}

// choose returns an intent, and the effect that it has if it succeeds.
func (l *load) choose(random *rand.Rand) (intent, effect) {
	l.mu.Lock()
	defer l.mu.Unlock()
	who, roll := member(random.IntN(members)), random.IntN(100)

	switch {
	case roll < 15:
		body := fmt.Sprintf(`{"reference": "event-%d", "amount": 120}`, random.IntN(5000))
		return intent{caller: operator, path: "/v1/admin/members/" + who.ID + "/grants", body: body}, effect{kind: "grant", member: who.ID}

	case roll < 30 && len(l.placed) > 0:
		// Take one of the latest orders. Another client may choose it too. If it is a voucher, the
		// shop must refuse.
		order := l.placed[len(l.placed)-1-random.IntN(min(len(l.placed), 50))]
		if who.ID = order.member; roll < 25 {
			return intent{caller: who, path: "/v1/orders/" + order.id + "/cancel"}, effect{kind: "cancel", member: who.ID}
		}
		return intent{caller: operator, path: "/v1/admin/members/" + who.ID + "/orders/" + order.id + "/ship"}, effect{kind: "ship", member: who.ID}
	}

	checkout := "null" // Most orders are one-click orders, which only the key protects.
	if roll >= 85 {
		checkout = fmt.Sprintf(`"cart-%d"`, random.IntN(500))
	}
	product := random.IntN(products)
	kind, terms := "parcel", fmt.Sprintf(`"quantity": %d, "address_id": "home"`, 1+random.IntN(2))
	if product >= products-vouchers {
		kind, terms = "voucher", `"quantity": 1`
	}
	body := fmt.Sprintf(`{"product_id": "product-%d", %s, "checkout_id": %s}`, product, terms, checkout)
	return intent{caller: who, path: "/v1/orders", body: body}, effect{kind: kind, member: who.ID}
}
