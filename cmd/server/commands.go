package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"time"

	"example.com/pointshop/internal/audit"
	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/database"
	"example.com/pointshop/internal/ident"
	"example.com/pointshop/migrations"
)

func migrate(ctx context.Context) error {
	url, err := databaseURL()
	if err != nil {
		return err
	}
	pool, err := database.Open(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()

	if err := migrations.Up(ctx, pool); err != nil {
		return err
	}
	fmt.Println("the schema is up to date")
	return nil
}

func runAudit(ctx context.Context) error {
	url, err := databaseURL()
	if err != nil {
		return err
	}
	pool, err := database.OpenToRead(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()

	if err := migrations.Check(ctx, pool); err != nil {
		return err
	}
	broken, err := audit.Run(ctx, pool)
	if err != nil {
		return err
	}
	for _, line := range broken {
		fmt.Println(line)
	}
	if len(broken) > 0 {
		return errors.New("the audit failed")
	}
	fmt.Println("the audit passed")
	return nil
}

func token(args []string) error {
	flags := flag.NewFlagSet("token", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	admin := flags.Bool("admin", false, "")
	ttl := flags.Duration("ttl", time.Hour, "")
	if err := flags.Parse(args); err != nil || flags.NArg() != 1 {
		return errors.New("usage: server token [-admin] [-ttl 1h] ID, with the flags before the ID")
	}

	caller := auth.Caller{Role: auth.Member, ID: flags.Arg(0)}
	if *admin {
		caller.Role = auth.Admin
	}
	if !ident.ValidMember(caller.ID) {
		return errors.New("the ID must be " + ident.MemberRule)
	}
	if *ttl <= 0 {
		return errors.New("-ttl must be a positive duration, such as 1h")
	}
	secret, err := jwtSecret(true)
	if err != nil {
		return err
	}

	signed, err := auth.Issue(secret, caller, *ttl)
	if err != nil {
		return err
	}
	fmt.Println(signed)
	return nil
}

// healthcheck is for the container image, which has no curl.
func healthcheck(ctx context.Context) error {
	addr, err := listenAddr()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/readyz", nil)
	if err != nil {
		return err
	}
	client := http.Client{Transport: &http.Transport{}, Timeout: 3 * time.Second} // This transport uses no proxy.
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("not ready: %w", err)
	}
	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("not ready: /readyz answered %s", response.Status)
	}
	return nil
}
