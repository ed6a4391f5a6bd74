package main

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/pointshop/internal/auth"
)

const (
	connections = 32
	members     = 10_000 // Only the storm uses the last member, so no other order waits for that account.
	products    = 1_000
	price       = 10
	secret      = "a secret for the benchmark, and nothing else"
)

// A scenario is what a client does in one run. It returns the figures of a row.
type scenario func(context.Context, *client) ([]float64, error)

var steadyColumns = []string{"Per second", "p50, ms", "p99, ms"}

// steady sends a request on each connection as soon as the previous one has its response.
func steady(next func() request, length time.Duration) scenario {
	return func(ctx context.Context, c *client) ([]float64, error) {
		start := time.Now()
		err := together(connections, func(int) error {
			for {
				req, sent := next(), time.Now()
				_, err := c.send(ctx, req)
				if c.noteTime(sent); err != nil || time.Since(start) > length {
					return err
				}
			}
		})
		return []float64{float64(len(c.times)) / time.Since(start).Seconds(), median(c.times), p99(c.times)}, err
	}
}

func newOrders(amongProducts int) func() request {
	return func() request { return newOrder(1+rand.IntN(members-1), 1+rand.IntN(amongProducts)) }
}

// newOrder returns an order whose key is as long and as random as a UUID.
func newOrder(member int, product any) request {
	return orderRequest(member, product, fmt.Sprintf("%018x%018x", rand.Uint64(), rand.Uint64()))
}

func orderRequest(member int, product any, key string) request {
	body := fmt.Sprintf(`{"product_id":"%v","quantity":1,"address_id":"home"}`, product)
	text := fmt.Appendf(nil, "POST /v1/orders HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer %s\r\nIdempotency-Key: %s\r\nContent-Length: %d\r\n\r\n%s",
		tokens()[member], key, len(body), body)
	return request{text, func(r reply) bool {
		return r.status == http.StatusCreated && r.has(`"member_id":"%d"`, member) && r.has(`"product_id":"%v"`, product)
	}}
}

// replays resends the orders of seed.sql.
func replays(seeded int) func() request {
	return func() request {
		i := 1 + rand.IntN(seeded)
		member := 1 + i%members
		if i%10 == 0 {
			member = 1
		}
		req := orderRequest(member, 1+i%products, fmt.Sprintf("%x", md5.Sum([]byte(strconv.Itoa(i)))))
		return request{req.text, func(r reply) bool { return r.replayed && req.right(r) }}
	}
}

// pages reads three lists: member 1's orders, member 1's statement, and the operator's queue.
// It reads either the first page, or a random page in the older half.
func pages(seeded int, deep bool) func() request {
	lists := []struct {
		path, cursorPrefix string
		caller, firstID    int
	}{
		{"/v1/orders", "orders:ord_", 1, 1},
		{"/v1/points/entries", "entries:ent_", 1, members + 1},
		{"/v1/admin/orders", "queue:ord_", 0, 1},
	}
	return func() request {
		list := lists[rand.IntN(len(lists))]
		if deep {
			id := list.firstID + 300 + rand.IntN(seeded/2)
			list.path += "?cursor=" + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%s%012d;", list.cursorPrefix, id))
		}
		return get(list.caller, list.path, 20)
	}
}

// get returns a GET request whose response must hold this many orders or entries.
func get(caller int, path string, items int) request {
	text := fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer %s\r\n\r\n", path, tokens()[caller])
	return request{text, func(r reply) bool { return r.status == http.StatusOK && bytes.Count(r.body, []byte(`{"id":`)) == items }}
}

// tokens[0] is the operator's, and the rest are the members'.
var tokens = sync.OnceValue(func() []string {
	all := make([]string, members+1)
	for i := range all {
		caller := auth.Caller{Role: auth.Member, ID: strconv.Itoa(i)}
		if i == 0 {
			caller.Role = auth.Admin
		}
		all[i], _ = auth.Issue([]byte(secret), caller, 24*time.Hour)
	}
	return all
})

// storms measures the spread workload during storms of twins. Twice a second, 64 copies of one
// order arrive, and a lock blocks that order for 250 ms.
func storms(ctx context.Context, c *client) ([]float64, error) {
	var twins errgroup.Group
	for wait := time.Duration(0); wait < *duration; wait += 500 * time.Millisecond {
		twins.Go(func() error { time.Sleep(wait); return storm(ctx, c) })
	}
	figures, err := steady(newOrders(products), *duration)(ctx, c)
	return figures, errors.Join(err, twins.Wait())
}

func storm(ctx context.Context, c *client) error {
	hold, err := c.db.Begin(ctx)
	if err != nil {
		return err
	}
	_, err = hold.Exec(ctx, `SELECT FROM point_accounts WHERE member_id = $1 FOR UPDATE`, strconv.Itoa(members))
	time.AfterFunc(250*time.Millisecond, func() { _ = hold.Rollback(ctx) })

	twin, safe := newOrder(members, 1), c.name == service || c.name == processingFirst
	var charged atomic.Int64
	return errors.Join(err, together(64, func(int) error {
		response, err := c.attempt(twin)
		if safe && response.status == http.StatusCreated && !response.replayed && charged.Add(1) > 1 {
			return errors.New("two twins were charged")
		}
		return err
	}))
}

var saleColumns = []string{"Until all have a response, s", "Other members' p50, ms", "Their p99, ms"}

// sale has 3,000 members order a product with 100 units, all at once. Meanwhile, other members
// place 100 orders a second for other products.
func sale(ctx context.Context, c *client) ([]float64, error) {
	const buyers, units = 3000, 100
	product := fmt.Sprint("sale-", rand.Uint32())
	if _, err := c.db.Exec(ctx, `INSERT INTO products VALUES ($1, 'On sale', $2, $3, 0, false, true)`, product, price, units); err != nil {
		return nil, err
	}
	during, end := context.WithCancel(ctx)
	var others errgroup.Group
	others.Go(func() error {
		return offer(during, 100, func(due time.Time) error {
			defer c.noteTime(due)
			_, err := c.send(ctx, newOrder(buyers+1+rand.IntN(members-buyers), 1+rand.IntN(products)))
			return err
		})
	})

	var winners atomic.Int64
	start := time.Now()
	err := together(buyers, func(i int) error {
		req := newOrder(1+i, product)
		response, err := c.send(ctx, request{req.text, func(r reply) bool { return req.right(r) || r.has("out_of_stock") }})
		if response.status == http.StatusCreated {
			winners.Add(1)
		}
		return err
	})
	elapsed := time.Since(start)
	end()
	if err := errors.Join(err, others.Wait()); err != nil || winners.Load() != units {
		return nil, errors.Join(err, fmt.Errorf("%d buyers got one of %d units", winners.Load(), units))
	}
	return []float64{elapsed.Seconds(), median(c.times), p99(c.times)}, nil
}
