// Command server runs Point shop. See `server help`.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

const usage = `Usage:
  server                                 serve the shop
  server migrate                         bring the database schema up to date
  server audit                           check the books; exit 1 if a rule is broken
  server token [-admin] [-ttl 1h] ID     print a bearer token
  server healthcheck                     exit 0 if the server on ADDR is ready

Settings are environment variables:
  DATABASE_URL      required: postgres://user:password@host:5432/name
  JWT_SECRET        required, 32 bytes or more; optional with DEMO=true
  ADDR              127.0.0.1:8080
  DEMO              false
  IDEMPOTENCY_TTL   24h
  REQUEST_TIMEOUT   10s
  MIGRATE           true
  METRICS_ADDR      off
  CORS_ORIGINS      off
  LOG_LEVEL         info
  SUPPLIER_URL      off; the demo's own with DEMO=true
  SUPPLIER_TOKEN    required with SUPPLIER_URL
  SUPPLIER_TIMEOUT  6s
  SUPPLIER_PATIENCE 15m
  SUPPLIER_RATE     no limit; the most calls a second
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)

	// A second signal ends the process at once. But a signal within the first second is
	// ignored, because a parent such as `make run` passes the same Ctrl-C on again.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })

	if err := run(ctx, os.Args[1:]); err != nil {
		// The error is printed as one line, although pgx writes a line for each address that it tried.
		fmt.Fprintln(os.Stderr, "server:", strings.Join(strings.Fields(err.Error()), " "))
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return serve(ctx)
	}
	if args[0] == "token" {
		return token(args[1:])
	}
	switch command := strings.Join(args, " "); command {
	case "migrate":
		return migrate(ctx)
	case "audit":
		return runAudit(ctx)
	case "healthcheck":
		return healthcheck(ctx)
	case "help", "-h", "-help", "--help":
		fmt.Print(usage)
		return nil
	default:
		return fmt.Errorf("unknown command %q; see `server help`", command)
	}
}
