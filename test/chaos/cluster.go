package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A cluster is the Compose project of one run.
type cluster struct {
	project    string
	secret     string
	composeCmd []string
	containers map[string]string // by service
	url        string

	primary, standby string // These are db1 and db2. They change places at each promotion.
}

func newCluster(ctx context.Context) *cluster {
	c := &cluster{
		project:    "pointshop-chaos-" + strings.ToLower(rand.Text()[:6]),
		secret:     rand.Text() + rand.Text(),
		composeCmd: []string{"docker", "compose"},
		containers: map[string]string{},
		primary:    "db1",
		standby:    "db2",
	}
	if _, err := c.compose(ctx, "version"); err != nil {
		c.composeCmd = []string{"docker-compose"}
	}
	return c
}

func (c *cluster) start(ctx context.Context) error {
	// The binaries are built outside Docker, because Go's build cache saves minutes.
	build := []string{"env", "GOOS=linux", "CGO_ENABLED=0", "go", "build", "-o", "test/chaos/bin/", "./cmd/server", "./test/chaos/supplier"}
	if _, err := c.command(ctx, build); err != nil {
		return err
	}
	if _, err := c.compose(ctx, "build"); err != nil {
		return err
	}
	if err := c.up(ctx, "db1", "db2", "pgbouncer", "supplier-db"); err != nil {
		return err
	}
	if err := c.awaitStandby(ctx); err != nil {
		return err
	}
	if err := c.await(ctx, "supplier-db", "pg_isready --host=127.0.0.1"); err != nil {
		return err
	}
	if err := c.up(ctx, "supplier", "server1", "server2", "server3", "balancer"); err != nil {
		return err
	}
	address, err := c.docker(ctx, "port", c.containers["balancer"], "8080")
	c.url = "http://" + address
	return err
}

func (c *cluster) up(ctx context.Context, services ...string) error {
	if _, err := c.compose(ctx, append([]string{"up", "--detach"}, services...)...); err != nil {
		return err
	}
	for _, service := range services {
		id, err := c.docker(ctx, "ps", "--all", "--quiet",
			"--filter", "label=com.docker.compose.project="+c.project, "--filter", "label=com.docker.compose.service="+service)
		if err != nil {
			return err
		}
		c.containers[service] = id
	}
	return nil
}

// await repeats a script in a container until it succeeds, for two minutes at most.
func (c *cluster) await(ctx context.Context, service, script string) error {
	for deadline := time.Now().Add(2 * time.Minute); ; {
		err := c.shell(ctx, service, script)
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) || pause(ctx, 200*time.Millisecond) != nil {
			logs, _ := c.compose(ctx, "logs", "--tail=20", service)
			return fmt.Errorf("%s is not ready: %w\n%s", service, err, logs)
		}
	}
}

func (c *cluster) remove() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for _, id := range c.containers {
		_, _ = c.docker(ctx, "unpause", id) // The run may have been interrupted during a pause.
	}
	if _, err := c.compose(ctx, "down", "--volumes", "--timeout=1"); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
	}
}

var residentMemory = regexp.MustCompile(`(?m)^process_resident_memory_bytes (.+)$`)

// memory returns server1's resident memory in MiB. It fails while a fault affects that server.
func (c *cluster) memory(ctx context.Context) (float64, bool) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, c.url+"/metrics", nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, false
	}
	defer response.Body.Close()

	text, _ := io.ReadAll(response.Body)
	match := residentMemory.FindSubmatch(text)
	if match == nil {
		return 0, false
	}
	bytes, err := strconv.ParseFloat(string(match[1]), 64)
	return bytes / (1 << 20), err == nil
}

func (c *cluster) compose(ctx context.Context, args ...string) (string, error) {
	return c.command(ctx, slices.Concat(c.composeCmd, []string{"--project-name", c.project, "--file", "test/chaos/docker-compose.yml"}, args))
}

func (c *cluster) shell(ctx context.Context, service, script string) error {
	_, err := c.docker(ctx, "exec", c.containers[service], "sh", "-c", script)
	return err
}

func (c *cluster) docker(ctx context.Context, args ...string) (string, error) {
	return c.command(ctx, append([]string{"docker"}, args...))
}

func (c *cluster) command(ctx context.Context, words []string) (string, error) {
	synchronous := "standby"
	if *asyncStandby {
		synchronous = ""
	}
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Env = append(os.Environ(), "CHAOS_JWT_SECRET="+c.secret, "CHAOS_REQUEST_TIMEOUT="+requestTimeout.String(),
		"CHAOS_SYNCHRONOUS_STANDBY="+synchronous, fmt.Sprint("CHAOS_FALSE_VOIDS=", *falseVoids))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(words, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
