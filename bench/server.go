package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// A server is one contender's process. Its log, at the default level, is discarded.
type server struct {
	addr       string
	cmd        *exec.Cmd
	peakMemory float64 // resident, in MiB
}

func startServer(ctx context.Context, contender, databaseURL string) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	free.Close()

	srv := &server{addr: free.Addr().String(), cmd: exec.Command(self, "-baseline", contender)}
	if contender == service {
		srv.cmd = exec.Command(filepath.Join(filepath.Dir(self), "server"))
	}
	srv.cmd.Env = []string{"DATABASE_URL=" + databaseURL, "ADDR=" + srv.addr, "JWT_SECRET=" + secret}
	if err := srv.cmd.Start(); err != nil {
		return nil, err
	}

	for range 200 {
		if conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", srv.addr); err == nil {
			return srv, conn.Close()
		}
		time.Sleep(50 * time.Millisecond)
	}
	srv.stop()
	return nil, fmt.Errorf("the %s server did not start", contender)
}

func (srv *server) stop() {
	_ = srv.cmd.Process.Kill()
	_ = srv.cmd.Wait()
}

func (srv *server) noteMemory() error {
	out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(srv.cmd.Process.Pid)).Output()
	if err != nil {
		return fmt.Errorf("ps: %w", err)
	}
	kib, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	srv.peakMemory = max(srv.peakMemory, kib/1024)
	return err
}
