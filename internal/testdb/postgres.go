package testdb

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	container "github.com/testcontainers/testcontainers-go/modules/postgres"
)

// maxConnections leaves room for about a dozen tests at once.
const maxConnections = "max_connections=400"

// start returns the URL of the first PostgreSQL that can be had.
func start() (string, error) {
	if url := os.Getenv("TEST_DATABASE_URL"); url != "" {
		announce("using TEST_DATABASE_URL")
		return url, nil
	}
	return startOwn()
}

func startOwn() (string, error) {
	image := cmp.Or(os.Getenv("POSTGRES_IMAGE"), "postgres:17")
	url, dockerErr := startContainer(image)
	if dockerErr == nil {
		announce("using " + image + " through testcontainers")
		return url, nil
	}

	url, err := startEmbedded()
	if err != nil {
		return "", fmt.Errorf("no PostgreSQL for the tests; set TEST_DATABASE_URL.\nDocker: %w\nEmbedded: %w", dockerErr, err)
	}
	announce(fmt.Sprintf("using the embedded PostgreSQL, because Docker could not run %s: %.100v", image, dockerErr))
	return url, nil
}

// announce also reaches the terminal under plain `go test ./...`, which hides
// the output of a package that passes.
func announce(message string) {
	out := os.Stderr
	if tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		defer tty.Close()
		if !testing.Verbose() {
			out = tty
		}
	}
	fmt.Fprintln(out, "testdb:", message)
}

func startContainer(image string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()

	images := []string{image}
	if !testcontainers.ReadConfig().Config.RyukDisabled {
		images = append(images, testcontainers.ReaperDefaultImage) //nolint:staticcheck // the only way to learn its name
	}
	if err := pullOnce(ctx, images); err != nil {
		return "", err
	}

	postgres, err := container.Run(ctx, image, container.BasicWaitStrategies(), testcontainers.WithCmdArgs("-c", maxConnections))
	atExit(func() { _ = testcontainers.TerminateContainer(postgres) })
	if err != nil {
		return "", err
	}
	return postgres.ConnectionString(ctx, "sslmode=disable")
}

// pullOnce fetches the images that are missing. testcontainers would retry a
// failed pull for minutes; here a registry has ten seconds to start answering.
func pullOnce(ctx context.Context, images []string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	const patience = 10 * time.Second
	silence := time.AfterFunc(patience, cancel)
	defer silence.Stop()

	docker, err := testcontainers.NewDockerClientWithOpts(ctx)
	if err != nil {
		return err
	}
	defer docker.Close()

	for _, image := range images {
		silence.Reset(patience)
		image, options := asTestcontainersWould(ctx, image)
		if _, err := docker.ImageInspect(ctx, image); err == nil {
			continue
		}
		pull, err := docker.ImagePull(ctx, image, options)
		if err != nil {
			return err
		}
		silence.Stop()
		if err := pull.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// asTestcontainersWould adds the registry prefix and the credentials that the user
// has set up, so that the image which is pulled is the one that will be run.
func asTestcontainersWould(ctx context.Context, image string) (string, client.ImagePullOptions) {
	first, _, nested := strings.Cut(image, "/")
	if namesRegistry := nested && strings.ContainsAny(first, ".:"); !namesRegistry {
		image = path.Join(testcontainers.ReadConfig().Config.HubImageNamePrefix, image)
	}
	var options client.ImagePullOptions
	if _, credentials, err := testcontainers.DockerImageAuth(ctx, image); err == nil {
		options.RegistryAuth, _ = authconfig.Encode(credentials) // without them, a public image still comes
	}
	return image, options
}

func startEmbedded() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	script := filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), "scripts", "postgres")

	// It stops when its input closes, so it does not outlive a test that is killed.
	cmd := exec.Command(script, "run", "--json", "--parent-stdin", "--set", "fsync=off", "--set", maxConnections)
	cmd.Stderr = os.Stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return "", err
	}
	atExit(func() {
		stdin.Close()
		_ = cmd.Wait()
	})

	line, _ := bufio.NewReader(stdout).ReadBytes('\n')
	var ready struct {
		URL string `json:"connection_url"`
	}
	if err := json.Unmarshal(line, &ready); err != nil || ready.URL == "" {
		return "", fmt.Errorf("scripts/postgres did not start: %s", line)
	}
	return ready.URL, nil
}
