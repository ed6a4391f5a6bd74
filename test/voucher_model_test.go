package test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"example.com/pointshop/internal/testdb"
)

// The habits of real suppliers. A SKU is a number whose bits say which it has.
const (
	lacksVoid = 1 << iota
	rejectsRepeats
	limitsRate
	hangs
	issuesLate
	everyMix
)

// Two servers buy from suppliers with every mix of habits, and are killed as they
// work. An operator settles whatever the shop lets them, as early as it lets them.
func TestEveryOrderEndsWithOneVoucherOrItsPointsWhateverTheSupplier(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s, random := newDatabase(t, testdb.New), rand.New(rand.NewPCG(seed, 0))
			model := &modelSupplier{seed: seed, rate: rate.NewLimiter(10, 5)}
			front := httptest.NewServer(model)
			t.Cleanup(front.Close)
			settings := []string{"SUPPLIER_URL=" + front.URL, "SUPPLIER_TOKEN=" + supplierToken, "SUPPLIER_TIMEOUT=1s", "SUPPLIER_PATIENCE=2s"}
			s.server = s.start(settings...)
			other := s.start(settings...)

			const orders = 2 * everyMix
			s.join("ann", orders)
			for i, sku := range random.Perm(orders) {
				product := numbered("voucher", sku)
				s.expect(putProduct(product, 1, 1).with("voucher_sku", strconv.Itoa(sku)), "201")
				s.expect(buyVoucher("ann", product).with("product_id", product), "201")
				if i%20 == 19 {
					s.kill()
					// Orders that a worker has taken become due again, even those of the living server.
					s.exec(`UPDATE orders SET next_try_at = now() WHERE status = 'pending' AND next_try_at > now() + interval '5 s'`)
					s.server, other = other, s.start(settings...)
				}
			}

			settled := map[string]int{}
			await(t, "every order to end", func() bool {
				stuck := s.expect(get(operator, "/v1/admin/orders?status=pending&limit=100"), "200").json["items"].([]any)
				for _, item := range stuck {
					order := item.(object)
					if sku, _ := strconv.Atoi(strings.TrimPrefix(order["product_id"].(string), "voucher-")); sku&lacksVoid != 0 {
						model.tell(order["supplier"].(object)["reference"].(string), func(code string) {
							a := s.send(settleOrder("ann", numbered("S", random.Int()), order["id"].(string), code))
							settled[a.String()+" "+a.text("status")]++
						})
					}
				}
				time.Sleep(300 * time.Millisecond)
				return len(stuck) == 0
			})
			model.late.Wait()

			endings, refunds := map[string]int{}, 0
			for _, id := range s.expect(get("ann", "/v1/orders?limit=100"), "200").column("id") {
				order := s.awaitSettled("ann", id)
				endings[ending(order)]++
				reference := s.expect(atDesk("ann", "/orders/"+id), "200").json["supplier"].(object)["reference"].(string)
				if e := model.entry(reference); e.code == "" {
					refunds++
					require.Equal(t, "cancelled", order.text("status"), "%s has no voucher", order.body)
				} else {
					require.Equal(t, object{"code": e.code}, order.json["voucher"], "%s has a voucher", order.body)
				}
			}
			s.expectBooks("ann", orders, refunds)
			t.Log(endings, settled)
			for _, end := range []string{"delivered", "cancelled supplier_refused", "cancelled operator"} {
				assert.NotZero(t, endings[end], end)
			}
			assert.NotZero(t, settled["200 delivered"])
			assert.NotZero(t, settled["409 still_asking "])
		})
	}
}

// A modelSupplier keeps its books in memory, and shares no code with the demo's.
type modelSupplier struct {
	seed  uint64
	rate  *rate.Limiter
	late  sync.WaitGroup
	books sync.Map // of *modelEntry, by reference
}

type modelEntry struct {
	sync.Mutex
	reference string
	habits    int
	luck      *rand.Rand
	delayed   int  // requests that have yet to land
	decided   bool // by the first request that landed, or by a void
	code      string
}

func (m *modelSupplier) entry(reference string) *modelEntry {
	e, _ := m.books.LoadOrStore(reference, &modelEntry{reference: reference})
	return e.(*modelEntry)
}

func (m *modelSupplier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var order struct {
		SKU int `json:"sku,string"`
	}
	body, _ := io.ReadAll(r.Body)
	if reference, isVoid := strings.CutPrefix(r.Header.Get("Idempotency-Key"), "void-"); isVoid {
		m.entry(reference).void()(w, r)
	} else if json.Unmarshal(body, &order) == nil {
		m.issue(m.entry(reference), order.SKU)(w, r)
	}
}

func (m *modelSupplier) issue(e *modelEntry, sku int) http.HandlerFunc {
	e.Lock()
	defer e.Unlock()
	if e.luck == nil {
		e.habits, e.luck = sku, rand.New(rand.NewPCG(m.seed, uint64(sku)))
	}
	switch roll := e.luck.IntN(10); {
	case e.habits&limitsRate != 0 && !m.rate.Allow():
		return says(429, `{"reason": "slow down"}`)
	case e.habits&hangs != 0 && roll < 6: // and never lands
		return func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	case e.habits&issuesLate != 0 && roll < 8:
		e.delayed++
		delay := time.Duration(e.luck.IntN(4000)) * time.Millisecond
		m.late.Go(func() {
			time.Sleep(delay)
			e.Lock()
			defer e.Unlock()
			e.land()
			e.delayed--
		})
		return says(504, ``)
	case e.habits&rejectsRepeats != 0 && (e.decided || e.delayed > 0):
		return duplicateReference
	case roll%3 == 0:
		e.land()
		return func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	}
	if e.land(); e.code == "" {
		return says(422, `{"reason": "sold out"}`)
	}
	return says(201, `{"code": "`+e.code+`"}`)
}

func (e *modelEntry) land() {
	if !e.decided && e.luck.IntN(4) > 0 {
		e.code = "CODE-" + e.reference
	}
	e.decided = true
}

func (e *modelEntry) void() http.HandlerFunc {
	e.Lock()
	defer e.Unlock()
	switch {
	case e.habits&lacksVoid != 0:
		return says(404, `{"reason": "not found"}`)
	case e.code != "":
		return says(200, `{"state": "issued", "code": "`+e.code+`"}`)
	}
	e.decided = true
	return says(200, `{"state": "void"}`)
}

// tell gives a person the code, or "" if there is none so far. It knows of requests
// that have reached the supplier, and not of any that the shop may yet send.
func (m *modelSupplier) tell(reference string, hear func(code string)) {
	e := m.entry(reference)
	e.Lock()
	defer e.Unlock()
	if e.delayed == 0 {
		hear(e.code)
	}
}
