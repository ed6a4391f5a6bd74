// Package queue makes requests that need the same row wait in memory, instead of each
// holding a database connection. Without it, one locked account or one popular product
// would take the whole pool, and every member would wait.
//
// Each row has a semaphore with a few slots, and a request needs a slot to run. The
// queue only shares out connections. PostgreSQL's locks keep the data correct, so each
// server can have a queue of its own.
package queue

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// One request holds the account's lock, and the next is ready behind it.
	memberSlots = 2

	// Requests that have no slot share this many connections, to look up their keys.
	readerSlots = 2

	// maxWaiting limits the memory that waiting takes, at about 100 KiB for each request.
	// It leaves room for a sale with a few thousand buyers.
	maxWaiting = 4096

	// maxPerMember keeps one member from filling the queue.
	maxPerMember = maxWaiting / 32
)

// The errors of a request that gets no slot.
var (
	ErrFull    = errors.New("too many requests are waiting")
	ErrTimeout = errors.New("no slot became free in time")
)

// Rows names the rows that a request will lock. Either field may be empty.
type Rows struct {
	Member  string
	Product string
}

// Queue has a semaphore for each member and each product that is in use now.
type Queue struct {
	MaxWait time.Duration // the longest that a request should wait

	productSlots int
	waiting      atomic.Int64

	mu         sync.Mutex
	semaphores map[name]*semaphore
}

type name struct{ kind, id string }

type semaphore struct {
	slots chan struct{} // It holds one element for each request that is running.
	users int           // These requests are running or waiting. Queue.mu guards the count.
}

// New returns a queue for a pool of this size.
func New(poolSize int, maxWait time.Duration) *Queue {
	// With a pool of 16, a product gets 6 slots. That keeps its row busy, and two busy
	// products still leave a quarter of the pool for everybody else.
	return &Queue{MaxWait: maxWait, productSlots: max(memberSlots+1, poolSize*3/8), semaphores: map[name]*semaphore{}}
}

// Admit counts a request against its member's limit, and never waits. Like Wait and
// WaitToRead, it returns a function that the caller must call when it has finished.
func (q *Queue) Admit(ctx context.Context, member string) (leave func(), err error) {
	return q.acquire(ctx, name{"admitted", member}, maxPerMember, time.Time{})
}

// Wait takes a slot for the member, and then one for the product. It gives up at the deadline.
func (q *Queue) Wait(ctx context.Context, rows Rows, deadline time.Time) (leave func(), err error) {
	leaveMember, err := q.acquire(ctx, name{"member", rows.Member}, memberSlots, deadline)
	if err != nil {
		return nil, err
	}
	leaveProduct, err := q.acquire(ctx, name{"product", rows.Product}, q.productSlots, deadline)
	if err != nil {
		leaveMember()
		return nil, err
	}
	return func() { leaveProduct(); leaveMember() }, nil
}

// WaitToRead takes a slot for a read that locks no row.
func (q *Queue) WaitToRead(ctx context.Context, deadline time.Time) (leave func(), err error) {
	return q.acquire(ctx, name{"readers", "all"}, readerSlots, deadline)
}

// Waiting returns the number of requests that have no slot yet.
func (q *Queue) Waiting() int64 { return q.waiting.Load() }

// acquire takes a slot of the named semaphore, which exists only while it has users.
func (q *Queue) acquire(ctx context.Context, n name, slots int, deadline time.Time) (leave func(), err error) {
	if n.id == "" {
		return func() {}, nil
	}
	q.mu.Lock()
	s := q.semaphores[n]
	if s == nil {
		s = &semaphore{slots: make(chan struct{}, slots)}
		q.semaphores[n] = s
	}
	s.users++
	q.mu.Unlock()

	forget := func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if s.users--; s.users == 0 {
			delete(q.semaphores, n)
		}
	}
	if err := q.takeSlot(ctx, s, deadline); err != nil {
		forget()
		return nil, err
	}
	return func() { <-s.slots; forget() }, nil
}

// takeSlot waits for a slot, unless the deadline is zero. A channel serves its senders
// in the order in which they arrived.
func (q *Queue) takeSlot(ctx context.Context, s *semaphore, deadline time.Time) error {
	select {
	case s.slots <- struct{}{}:
		return nil
	default:
	}
	defer q.waiting.Add(-1)
	if q.waiting.Add(1) > maxWaiting || deadline.IsZero() {
		return ErrFull
	}
	select {
	case s.slots <- struct{}{}:
		return nil
	case <-time.After(time.Until(deadline)):
		return ErrTimeout
	case <-ctx.Done():
		return ctx.Err()
	}
}
