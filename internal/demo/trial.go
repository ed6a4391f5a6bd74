package demo

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/web"
)

// A trial plays one mishap against one design, with two fresh members.
type trial struct {
	*lab
	design        design
	member, other string
	exchanges     []exchange
}

// An exchange is a request as the design saw it, and the answer.
type exchange struct {
	Step     string         `json:"step"`
	Member   string         `json:"member"`
	Key      string         `json:"key,omitzero"` // absent if the design ignores it
	Request  object         `json:"request"`
	Status   int            `json:"status"`
	Replayed bool           `json:"replayed"`
	Lost     bool           `json:"lost"`
	Answer   jsontext.Value `json:"answer"`

	attempt attempt
	said    said
}

// said is what the judge reads in an answer, whether an order or a problem.
type said struct {
	ID       string `json:"id"`
	MemberID string `json:"member_id"`
	Quantity int    `json:"quantity"`
	Code     string `json:"code"`
	OrderID  string `json:"order_id"`
}

func newTrial(l *lab, d design, name string) *trial {
	t := &trial{lab: l, design: d, member: name + "-a", other: name + "-b"}
	l.addMember(t.member)
	l.addMember(t.other)
	return t
}

func (t *trial) send(a attempt) {
	t.exchanges = append(t.exchanges, t.order(a))
}

// sendTogether starts n copies while the account is held, each once the last is
// queued or answered. Those told to wait are resent afterwards, as a client would.
func (t *trial) sendTogether(n int, a attempt) {
	account, err := holdAccount(t.ctx, t.pool, t.member)
	if err != nil {
		t.check(err)
		return
	}
	copies := make([]exchange, n)
	var running sync.WaitGroup
	queued := 0
	for i := range copies {
		numbered, done := a, make(chan struct{})
		numbered.step += " " + strconv.Itoa(i+1)
		running.Go(func() {
			defer close(done)
			copies[i] = t.order(numbered)
		})
		joined, err := account.await(t.ctx, queued+1, done)
		t.check(err)
		if joined {
			queued++
		}
	}
	account.release()
	running.Wait()

	t.exchanges = append(t.exchanges, copies...)
	for _, e := range copies {
		if e.said.Code == problem.RequestInProgress.Name {
			e.attempt.step += ", resent"
			t.send(e.attempt)
		}
	}
}

func (t *trial) expire(key string) {
	t.check(expireKey(t.ctx, t.pool, auth.Caller{Role: auth.Member, ID: t.member}, key))
}

// order takes from the attempt what the design lacks, and sends the rest to the shop.
func (t *trial) order(a attempt) exchange {
	a.quantity = cmp.Or(a.quantity, 1)
	e := exchange{Step: a.step, Member: t.member, Lost: a.lost, attempt: a, Request: object{
		"product_id": t.productID(a.coupon && t.design.businessKey), "quantity": a.quantity, "address_id": "home",
	}}
	if a.other {
		e.Member = t.other
	}
	if a.checkout != "" && t.design.businessKey {
		e.Request["checkout_id"] = a.checkout
	}
	place := func(key string) web.Response {
		return t.call(http.MethodPost, "/v1/orders", memberTokenPrefix+e.Member, key, e.Request)
	}

	var answer web.Response
	switch {
	case t.design.keepsKey:
		e.Key, answer = a.key, place(a.key)
	case t.design.looksUp:
		e.Key, answer = a.key, t.lookUpThenSave(a, func() web.Response { return place(rand.Text()) })
	default:
		answer = place(rand.Text())
	}
	e.Status, e.Replayed, e.Answer = answer.Status, answer.Replayed, answer.Body
	t.check(json.Unmarshal(answer.Body, &e.said))
	return e
}

// lookUpThenSave is the common first attempt at idempotency. DO NOT COPY IT. It
// has no lock, no fingerprint, no member scope and no expiry, and it saves after
// the order's transaction instead of in it.
func (t *trial) lookUpThenSave(a attempt, place func() web.Response) web.Response {
	everyone := "demo:" + t.member // one scope for all of this trial's members

	saved := web.Response{Replayed: true}
	err := t.pool.QueryRow(t.ctx, `SELECT status, body FROM idempotency_keys WHERE caller = $1 AND key = $2`, everyone, a.key).
		Scan(&saved.Status, &saved.Body)
	if !errors.Is(err, pgx.ErrNoRows) {
		t.check(err)
		return saved
	}

	answer := place()
	if answer.Status == http.StatusCreated && !a.crash {
		_, err := t.pool.Exec(t.ctx, `
			INSERT INTO idempotency_keys (caller, key, fingerprint, state, status, body, expires_at, reap_after)
			VALUES ($1, $2, '', 'completed', $3, $4, now() + '1 hour', now() + '1 hour')
			ON CONFLICT DO NOTHING`,
			everyone, a.key, answer.Status, answer.Body)
		t.check(err)
	}
	return answer
}

// judge compares the orders in the database with what was wanted, and with what
// the client was told.
func (t *trial) judge(wanted int) (c cell) {
	t.check(t.pool.QueryRow(t.ctx, `
		SELECT (SELECT count(*) FROM orders WHERE member_id IN ($1, $2)),
		       (SELECT coalesce(-sum(amount), 0)::bigint FROM point_entries WHERE member_id IN ($1, $2) AND kind = 'debit')`,
		t.member, t.other).Scan(&c.Orders, &c.PointsSpent))

	c.Verdict = "right"
	madeUnder := map[string]string{} // the client's key for each order
	for _, e := range t.exchanges {
		c.Told = strconv.Itoa(e.Status)
		if e.said.Code != "" {
			c.Told += " " + e.said.Code
		}
		if e.Replayed {
			c.Told += " replayed"
		}

		switch {
		case e.Status != http.StatusCreated:
			if madeUnder[e.said.OrderID] == e.attempt.key {
				c.Verdict = "safe" // refused because of its own success
			}
		case e.said.MemberID != e.Member:
			c.Lie = "the other's order shown"
		case e.said.Quantity != e.attempt.quantity:
			c.Lie = "false success"
		default:
			madeUnder[e.said.ID] = e.attempt.key
		}
	}
	if c.Orders != wanted || c.Lie != "" {
		c.Verdict = "wrong"
	}
	return c
}
