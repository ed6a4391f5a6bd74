package comparison

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/demo/design"
	"example.com/pointshop/internal/demo/tokens"
	"example.com/pointshop/internal/demo/trace"
	"example.com/pointshop/internal/problem"
)

// A trial plays one mishap against one design, with fresh members.
type trial struct {
	*lab
	design        design.Design
	prefix        string // The trial's members and keys start with this, so no other trial shares them.
	member, other string
	trace         trace.Trace
	exchanges     []*exchange
}

// An exchange is a request as the design saw it, and the response.
type exchange struct {
	Step     string         `json:"step"`
	Member   string         `json:"member"`
	Key      string         `json:"key,omitzero"` // This is empty if the design ignores the key.
	Request  object         `json:"request"`
	Status   int            `json:"status"` // This is 0 after a crash.
	Replayed bool           `json:"replayed"`
	Lost     bool           `json:"lost"`
	Response jsontext.Value `json:"answer"`

	attempt attempt
	lane    *trace.Lane
	body    responseBody
}

// responseBody has the fields that judge reads. The body is either an order or an error.
type responseBody struct {
	ID            string `json:"id"`
	MemberID      string `json:"member_id"`
	Quantity      int    `json:"quantity"`
	Code          string `json:"code"`
	OrderID       string `json:"order_id"`
	FirstLocation string `json:"first_location"`
}

func newTrial(l *lab, d design.Design, name string) *trial {
	t := &trial{lab: l, design: d, prefix: name + "-", member: name + "-a", other: name + "-b"}
	l.addMember(t.member)
	return t
}

func (t *trial) send(a attempt) {
	t.deliver(t.prepare(a))
}

// sendTogether makes n copies overlap. Each copy runs until it has its response or is about
// to lock the account, and then the next copy starts. The paused copies then finish one after
// another, so every run has the same steps. Last, it resends the copies that were told to wait.
func (t *trial) sendTogether(n int, a attempt) {
	var finish []func()
	for i := range n {
		numbered := a
		numbered.step += " " + strconv.Itoa(i+1)
		e := t.prepare(numbered)

		paused, resume, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
		e.lane.Pause = sync.OnceFunc(func() {
			close(paused)
			<-resume
		})
		go func() {
			defer close(done)
			t.deliver(e)
		}()
		select {
		case <-paused:
		case <-done:
		}
		finish = append(finish, func() {
			close(resume)
			<-done
		})
	}
	for _, finishCopy := range finish {
		finishCopy()
	}
	for _, e := range t.exchanges {
		if e.body.Code == problem.RequestInProgress.Name {
			resent := e.attempt
			resent.step += ", resent"
			t.send(resent)
		}
	}
}

func (t *trial) passDay(key string) {
	result, err := design.PassDay(t.ctx, t.pool, auth.Caller{Role: auth.Member, ID: t.member}, t.prefix+key)
	t.check(err)
	t.trace.Lane(0).Add("a day passes", "", result)
}

// prepare makes the next copy, and leaves out the parts that the design ignores. The unique
// index of a once-per-member product cannot be switched off. So a design with no business
// key buys an ordinary product in place of the coupon.
func (t *trial) prepare(a attempt) *exchange {
	a.quantity = cmp.Or(a.quantity, 1)
	e := &exchange{Step: a.step, Member: t.member, Lost: a.lost || a.crash != 0, attempt: a, Request: object{
		"product_id": t.productID(a.coupon && t.design.BusinessKey), "quantity": a.quantity, "address_id": "home",
	}}
	if a.other {
		e.Member = t.other
	}
	if a.checkout != "" && t.design.BusinessKey {
		e.Request["checkout_id"] = a.checkout
	}
	if t.design.Keyed {
		e.Key = a.key
	}
	t.exchanges = append(t.exchanges, e)
	e.lane = t.trace.Lane(len(t.exchanges))
	e.lane.Crash = a.crash
	return e
}

func (t *trial) deliver(e *exchange) {
	path := "/demo/designs/" + t.design.Name + "/orders"
	response := t.call(e.lane.In(t.ctx), http.MethodPost, path, tokens.MemberPrefix+e.Member, t.prefix+e.attempt.key, e.Request)
	if e.lane.Crashed {
		return
	}
	t.checkAvailable(path, response)
	e.Status, e.Replayed, e.Response = response.Status, response.Replayed, response.Body
	t.check(json.Unmarshal(response.Body, &e.body))
}

// keyRows returns the rows that the trial left, under the short names that its story uses.
func (t *trial) keyRows() []design.KeyRow {
	rows, err := design.ReadKeyRows(t.ctx, t.pool, []string{"member:" + t.member, "member:" + t.other, design.Everyone}, []string{t.prefix + "K1", t.prefix + "K2"})
	t.check(err)
	for i, row := range rows {
		rows[i].Caller, rows[i].Key = strings.Replace(row.Caller, t.prefix, "", 1), strings.TrimPrefix(row.Key, t.prefix)
	}
	return rows
}
