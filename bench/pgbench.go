package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A pgbench is one process that is frozen between its turns. Its connections
// then stay as warm as the servers' pools; started afresh for each turn, it
// would measure up to a third lower and flatter the service.
type pgbench struct {
	cmd    *exec.Cmd
	output strings.Builder
	read   int // bytes of its log
}

func (s *shop) pgbench(clients int, choose, key string, statements []statement) *pgbench {
	text, defines := script(key, statements)
	p := &pgbench{cmd: exec.Command("pgbench", append(defines,
		"--no-vacuum", "--protocol=prepared", "--file=-", "--log", "--time=3600", fmt.Sprint("--client=", clients), s.url)...)}
	p.cmd.Stdin, p.cmd.Stderr = strings.NewReader(choose+text), &p.output
	s.floors = append(s.floors, p)
	return p
}

func (p *pgbench) run(ctx context.Context, length time.Duration) (_ sample, err error) {
	start := time.Now()
	if p.cmd.Process != nil {
		err = p.cmd.Process.Signal(syscall.SIGCONT)
	} else if p.cmd.Dir, err = os.MkdirTemp("", "pointshop-bench-"); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return sample{}, fmt.Errorf("pgbench, which comes with PostgreSQL and must be on the PATH: %w", err)
	}
	select {
	case <-ctx.Done():
		return sample{}, ctx.Err()
	case <-time.After(length):
	}
	if err := p.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		return sample{}, err
	}
	time.Sleep(200 * time.Millisecond) // for the flights that it has sent to finish

	latencies, last := p.transactionsSince(start)
	if len(latencies) == 0 {
		p.stop()
		return sample{}, fmt.Errorf("pgbench finished nothing:\n%s", &p.output)
	}
	return newSample(latencies, last.Sub(start)), nil
}

// transactionsSince reads the log for those that began after start, and says when the last ended.
func (p *pgbench) transactionsSince(start time.Time) (latencies []time.Duration, last time.Time) {
	log, _ := os.ReadFile(filepath.Join(p.cmd.Dir, fmt.Sprint("pgbench_log.", p.cmd.Process.Pid)))
	for line := range strings.Lines(string(log[p.read:])) {
		if !strings.HasSuffix(line, "\n") {
			break // the rest is still in pgbench's buffer
		}
		p.read += len(line)

		var client, number, micros, script, endSeconds, endMicros int64
		_, err := fmt.Sscan(line, &client, &number, &micros, &script, &endSeconds, &endMicros)
		latency, end := time.Duration(micros)*time.Microsecond, time.Unix(endSeconds, endMicros*1000)
		if err == nil && end.Add(-latency).After(start) {
			latencies, last = append(latencies, latency), end
		}
	}
	return latencies, last
}

func (p *pgbench) stop() {
	if p.cmd.Process != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
	}
	_ = os.RemoveAll(p.cmd.Dir)
}
