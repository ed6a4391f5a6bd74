package test

import (
	"bytes"
	"net"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

// A fate is what the relay does with one round trip.
type fate int

const (
	pass      fate = iota
	cutBefore      // PostgreSQL never gets the statements
	cutAfter       // PostgreSQL runs them, and its reply is lost
)

// A relay stands between a server and PostgreSQL. It sees each round trip, and
// can pause it, cut it, or pretend that the database is away.
type relay struct {
	mu     sync.Mutex
	decide func(n int) fate
	trips  int
	away   bool
	open   map[net.Conn]bool
}

// startRelayed starts a server with one connection, which goes through a relay.
func (s *shop) startRelayed(settings ...string) (*server, *relay) {
	address, r := s.newRelay()
	return s.start(append([]string{"DATABASE_URL=" + address}, settings...)...), r
}

// newRelay returns a URL for the shop's database that leads through a relay.
func (s *shop) newRelay() (string, *relay) {
	config, err := pgconn.ParseConfig(s.databaseURL)
	require.NoError(s.t, err)
	network, upstream := pgconn.NetworkAddress(config.Host, config.Port)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)

	r := &relay{open: map[net.Conn]bool{}}
	s.t.Cleanup(func() {
		listener.Close()
		r.setAway(true)
	})
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			go r.carry(front, network, upstream)
		}
	}()

	through := url.URL{Scheme: "postgres", User: url.UserPassword(config.User, config.Password),
		Host: listener.Addr().String(), Path: config.Database, RawQuery: "sslmode=disable&pool_max_conns=1"}
	return through.String(), r
}

// watch numbers the round trips from now on, from 1, and asks decide about
// each. A decide that blocks pauses the server at that point.
func (r *relay) watch(decide func(n int) fate) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.decide, r.trips = decide, 0
}

// pauseAt holds back round trip number n until resume is called.
func (r *relay) pauseAt(n int) (reached <-chan struct{}, resume func()) {
	arrived, resumed := make(chan struct{}), make(chan struct{})
	r.watch(func(trip int) fate {
		if trip == n {
			close(arrived)
			<-resumed
		}
		return pass
	})
	return arrived, func() { close(resumed) }
}

// count returns the number of round trips that do makes.
func (r *relay) count(do func()) int {
	r.watch(nil)
	do()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.trips
}

func (r *relay) setAway(away bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.away = away
	for conn := range r.open {
		conn.Close()
	}
	clear(r.open)
}

func (r *relay) carry(front net.Conn, network, upstream string) {
	defer front.Close()
	r.mu.Lock()
	away := r.away
	r.open[front] = true
	r.mu.Unlock()
	if away {
		return
	}
	back, err := net.Dial(network, upstream)
	if err != nil {
		return
	}
	defer back.Close()

	// PostgreSQL ends each reply with ReadyForQuery. The next bytes from the
	// server begin a round trip.
	var ready, dropReply atomic.Bool
	go pump(back, func(chunk []byte) bool {
		ends := len(chunk) >= 6 && bytes.HasPrefix(chunk[len(chunk)-6:], []byte("Z\x00\x00\x00\x05"))
		if dropReply.Load() {
			return !ends
		}
		ready.Store(ends)
		_, err := front.Write(chunk)
		return err == nil
	}, front)

	pump(front, func(chunk []byte) bool {
		// The pool pings a connection that has been idle, which is no part of a request.
		if ready.Swap(false) && !bytes.Contains(chunk, []byte("-- ping")) {
			switch r.nextFate() {
			case cutBefore:
				return false
			case cutAfter:
				dropReply.Store(true)
			case pass:
			}
		}
		_, err := back.Write(chunk)
		return err == nil
	}, back)
}

func (r *relay) nextFate() fate {
	r.mu.Lock()
	r.trips++
	n, decide := r.trips, r.decide
	r.mu.Unlock()
	if decide == nil {
		return pass
	}
	return decide(n)
}

// pump hands what it reads to forward until either ends, and then closes other.
func pump(from net.Conn, forward func([]byte) bool, other net.Conn) {
	defer other.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !forward(buffer[:n]) {
			return
		}
	}
}
