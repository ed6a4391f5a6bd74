package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

// A server is one contender's process. Its log, at the default level, is discarded.
type server struct {
	*shop
	name, addr string
	cmd        *exec.Cmd
}

func (s *shop) start(name, link string, env ...string) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	free.Close()

	srv := &server{s, name, free.Addr().String(), exec.Command(self, "-baseline", name)}
	if binary, ok := map[string]string{service: filepath.Join(filepath.Dir(self), "server"), other: *otherBinary}[name]; ok {
		srv.cmd = exec.Command(binary)
	}
	srv.cmd.Env = append(env, "DATABASE_URL="+s.urls[link], "ADDR="+srv.addr, "JWT_SECRET="+secret)
	if err := srv.cmd.Start(); err != nil {
		return nil, err
	}
	s.servers = append(s.servers, srv)
	for range 1000 {
		if conn, err := net.Dial("tcp", srv.addr); err == nil {
			return srv, conn.Close()
		}
		time.Sleep(20 * time.Millisecond)
	}
	return nil, fmt.Errorf("%s did not start", name)
}

// startWarm also sends orders for a while. A new PostgreSQL connection is slow until it has
// used the shared buffers that it needs.
func (s *shop) startWarm(ctx context.Context, name, link string, length time.Duration) (*server, error) {
	srv, err := s.start(name, link)
	if err == nil {
		_, err = srv.job(steady(newOrders(products), length))(ctx)
	}
	return srv, err
}

func (srv *server) stop() {
	_ = srv.cmd.Process.Kill()
	_ = srv.cmd.Wait()
}

// job runs the scenario with a new client. It then checks that the database has exactly the
// orders that got a 201.
func (srv *server) job(play scenario) job {
	return func(ctx context.Context) ([]float64, error) {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Minute+20**duration)
		defer cancel()
		c := &client{server: srv, orders: map[string]bool{}}
		if err := srv.db.QueryRow(ctx, `SELECT 'ord_' || lpad(last_value::text, 12, '0') FROM order_numbers`).Scan(&c.lastOld); err != nil {
			return nil, err
		}
		figures, played := play(ctx, c)
		for _, conn := range c.idle {
			conn.Close()
		}

		rows, _ := srv.db.Query(ctx, `
			SELECT id FROM orders WHERE status IN ('placed', 'pending', 'delivered', 'cancelled') AND id > $1 ORDER BY id`, c.lastOld)
		written, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err = errors.Join(played, err); err == nil && !slices.Equal(written, slices.Sorted(maps.Keys(c.orders))) {
			err = fmt.Errorf("the %d orders written are not the %d that got a 201", len(written), len(c.orders))
		}
		return figures, err
	}
}

// peakMemory reads the server's resident size twice a second until ctx ends, and returns the largest, in MiB.
func (srv *server) peakMemory(ctx context.Context) (peak float64, err error) {
	for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		var kib float64
		out, err := exec.Command("ps", "-o", "rss=", "-p", fmt.Sprint(srv.cmd.Process.Pid)).Output()
		if err == nil {
			_, err = fmt.Sscan(string(out), &kib)
		}
		if err != nil {
			return 0, err
		}
		peak = max(peak, kib/1024)
	}
	return peak, nil
}

// A relay simulates a network. It delays what a server sends by 1 ms, and forwards the
// database's responses at once. It also measures the real delay, because a sleep lasts longer
// on a busy machine.
type relay struct {
	net.Listener
	held, flights atomic.Int64
}

// serve relays to the database until the listener is closed.
func (r *relay) serve(database string) {
	for {
		server, err := r.Accept()
		if err != nil {
			return
		}
		go func() {
			defer server.Close()
			db, err := net.Dial("tcp", database)
			if err != nil {
				return
			}
			go r.delay(db, server)
			_, _ = io.Copy(server, db)
		}()
	}
}

func (r *relay) delay(db, server net.Conn) {
	defer db.Close()
	flight := make([]byte, 64<<10)
	for {
		n, err := server.Read(flight)
		if err != nil {
			return
		}
		arrived := time.Now()
		time.Sleep(time.Millisecond)
		r.held.Add(int64(time.Since(arrived)))
		r.flights.Add(1)
		_, _ = db.Write(flight[:n]) // If the database is gone, serve closes both connections.
	}
}
