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
}

func newCluster(ctx context.Context) *cluster {
	c := &cluster{
		project:    "pointshop-chaos-" + strings.ToLower(rand.Text()[:6]),
		secret:     rand.Text() + rand.Text(),
		composeCmd: []string{"docker", "compose"},
		containers: map[string]string{},
	}
	if _, err := c.compose(ctx, "version"); err != nil {
		c.composeCmd = []string{"docker-compose"}
	}
	return c
}

func (c *cluster) start(ctx context.Context) error {
	for _, args := range [][]string{{"build"}, {"up", "--detach"}} {
		if _, err := c.compose(ctx, args...); err != nil {
			return err
		}
	}
	for _, service := range []string{"balancer", "server1", "server2", "server3", "db"} {
		id, err := c.compose(ctx, "ps", "--quiet", service)
		if err != nil || id == "" {
			logs, _ := c.compose(ctx, "logs", "--tail=20", service)
			return fmt.Errorf("%s did not start:\n%s", service, logs)
		}
		c.containers[service] = id
	}
	address, err := c.docker(ctx, "port", c.containers["balancer"], "8080")
	c.url = "http://" + address
	return err
}

func (c *cluster) remove() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for _, id := range c.containers {
		_, _ = c.docker(ctx, "unpause", id) // in case the run was interrupted in a pause
	}
	if _, err := c.compose(ctx, "down", "--volumes", "--timeout=1", "--rmi=local"); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
	}
}

var residentMemory = regexp.MustCompile(`(?m)^process_resident_memory_bytes (.+)$`)

// memory returns server1's resident memory in MiB, unless a fault has it.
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

func (c *cluster) docker(ctx context.Context, args ...string) (string, error) {
	return c.command(ctx, append([]string{"docker"}, args...))
}

func (c *cluster) command(ctx context.Context, words []string) (string, error) {
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Env = append(os.Environ(), "CHAOS_JWT_SECRET="+c.secret, "CHAOS_REQUEST_TIMEOUT="+requestTimeout.String())
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(words, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
