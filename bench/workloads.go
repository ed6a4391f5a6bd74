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
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/pointshop/internal/auth"
)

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

// The storm has a member to itself, so that no spread order waits for its lock.
const stormMember = members

func orderBody(product int) string {
	return fmt.Sprintf(`{"product_id":"%d","quantity":1,"address_id":"home"}`, product)
}

func orderRequest(member, product int, key string, replayed bool) ([]byte, func(reply) bool) {
	body := orderBody(product)
	request := fmt.Appendf(nil, "POST /v1/orders HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer %s\r\nIdempotency-Key: %s\r\nContent-Length: %d\r\n\r\n%s",
		tokens()[member], key, len(body), body)
	return request, func(r reply) bool {
		return r.status == http.StatusCreated && r.replayed == replayed &&
			bytes.Contains(r.body, fmt.Appendf(nil, `"member_id":"%d"`, member)) &&
			bytes.Contains(r.body, fmt.Appendf(nil, `"product_id":"%d"`, product))
	}
}

// newKey is as long and as scattered as a UUID.
func newKey() string { return fmt.Sprintf("%018x%018x", rand.Uint64(), rand.Uint64()) }

func newOrders(amongProducts int) workload {
	return func() ([]byte, func(reply) bool) {
		return orderRequest(1+rand.IntN(stormMember-1), 1+rand.IntN(amongProducts), newKey(), false)
	}
}

// replays resends the orders of seed.sql.
func replays(seeded int) workload {
	return func() ([]byte, func(reply) bool) {
		i := 1 + rand.IntN(seeded)
		member := 1 + i%members
		if i%10 == 0 {
			member = 1
		}
		return orderRequest(member, 1+i%products, fmt.Sprintf("%x", md5.Sum([]byte(strconv.Itoa(i)))), true)
	}
}

// pages reads member 1's orders and statement and the operator's queue: the
// first page, or one anywhere in the older half.
func pages(seeded int, deep bool) workload {
	lists := []struct {
		caller             int
		path, cursorPrefix string
		firstID            int
	}{
		{1, "/v1/orders", "orders:ord_", 1},
		{1, "/v1/points/entries", "entries:ent_", members + 1},
		{0, "/v1/admin/orders", "queue:ord_", 1},
	}
	return func() ([]byte, func(reply) bool) {
		list := lists[rand.IntN(len(lists))]
		if deep {
			id := list.firstID + 300 + rand.IntN(seeded/2)
			list.path += "?cursor=" + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%s%012d;", list.cursorPrefix, id))
		}
		request := fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer %s\r\n\r\n", list.path, tokens()[list.caller])
		return request, func(r reply) bool { return r.status == http.StatusOK && bytes.Count(r.body, []byte(`{"id":`)) == 20 }
	}
}

// A storm is this many copies of one order, which is slow for this long. Then
// there is calm for as long, and the next storm.
const (
	twins       = 64
	stormLength = 250 * time.Millisecond
)

// duringStorm runs storms against the contender for as long as run takes.
func (s *shop) duringStorm(contender string, run runner) runner {
	return func(ctx context.Context, length time.Duration) (sample, error) {
		var storms errgroup.Group
		most := 0
		storms.Go(func() error {
			for range length / (2 * stormLength) {
				next := time.After(2 * stormLength)
				orders, err := s.storm(ctx, s.servers[contender])
				if err != nil {
					return err
				}
				if contender == service && orders != 1 {
					return fmt.Errorf("a storm made %d orders", orders)
				}
				most = max(most, orders)
				<-next
			}
			return nil
		})
		result, err := run(ctx, length)
		err = errors.Join(err, storms.Wait())
		result.note = fmt.Sprintf("%d of %d twins charged", most, twins)
		return result, err
	}
}

// storm returns how many orders the twins made.
func (s *shop) storm(ctx context.Context, srv *server) (orders int, err error) {
	hold, err := s.db.Begin(ctx)
	if err != nil {
		return 0, err
	}
	const balance = `SELECT balance FROM point_accounts WHERE member_id = $1`
	var before, after int
	if err := hold.QueryRow(ctx, balance+` FOR UPDATE`, strconv.Itoa(stormMember)).Scan(&before); err != nil {
		return 0, errors.Join(err, hold.Rollback(ctx))
	}

	request, _ := orderRequest(stormMember, 1, newKey(), false)
	var copies errgroup.Group
	for range twins {
		copies.Go(func() error {
			conn, err := dial(srv.addr)
			if err != nil {
				return err
			}
			defer conn.Close()
			answer, err := conn.exchange(request)
			if err == nil && answer.status != http.StatusCreated && !bytes.Contains(answer.body, []byte("request_in_progress")) {
				err = fmt.Errorf("a twin got %s", answer.body)
			}
			return err
		})
	}
	time.Sleep(stormLength)
	if err := errors.Join(hold.Rollback(ctx), copies.Wait()); err != nil {
		return 0, err
	}
	err = s.db.QueryRow(ctx, balance, strconv.Itoa(stormMember)).Scan(&after)
	return (before - after) / price, err
}
