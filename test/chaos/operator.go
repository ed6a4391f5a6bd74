package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"
)

// statementDelay is how long the operator waits after the shop has stopped asking. Every
// request reaches the supplier within that time, even if two faults delay it.
const statementDelay = 40 * time.Second

type pendingOrder struct {
	ID       string `json:"id"`
	Member   string `json:"member_id"`
	Supplier struct {
		Reference   string     `json:"reference"`
		AskingUntil *time.Time `json:"asking_until"`
	} `json:"supplier"`
}

// operate follows the runbook until ctx ends. It finds the stuck orders through the API, looks
// each one up in the supplier's database, and settles it.
func (c *client) operate(ctx context.Context, supplier *pgxpool.Pool) error {
	for cursor := ""; pause(ctx, 500*time.Millisecond) == nil; {
		a, err := c.settle(ctx, intent{caller: operator, method: http.MethodGet, path: "/v1/admin/orders?status=pending&limit=100&cursor=" + cursor}, false)
		if err != nil {
			return err
		}
		var page struct {
			Items []pendingOrder `json:"items"`
			Next  string         `json:"next_cursor"`
		}
		if a.status != http.StatusOK || json.Unmarshal([]byte(a.body), &page) != nil {
			return fmt.Errorf("the list of pending orders got %s", a.body)
		}
		var group errgroup.Group
		for _, order := range page.Items {
			if until := order.Supplier.AskingUntil; until != nil && time.Since(*until) > statementDelay {
				group.Go(func() error { return c.settleFromBooks(ctx, supplier, order) })
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
		cursor = page.Next
	}
	return ctx.Err()
}

func (c *client) settleFromBooks(ctx context.Context, supplier *pgxpool.Pool, order pendingOrder) error {
	reference := order.Supplier.Reference
	var code *string
	if err := supplier.QueryRow(ctx, `SELECT max(code) FROM demo_supplier.vouchers WHERE reference = $1`, reference).Scan(&code); err != nil {
		return fmt.Errorf("read the supplier's books: %w", err)
	}
	body := `{"outcome": "not_issued", "note": "Not in the supplier's books"}`
	if code != nil {
		body = fmt.Sprintf(`{"outcome": "issued", "code": %q, "note": "In the supplier's books"}`, *code)
	}
	c.mu.Lock()
	c.settled[reference] = true
	c.mu.Unlock()

	path := "/v1/admin/members/" + order.Member + "/orders/" + order.ID + "/settle"
	_, err := c.settle(ctx, intent{caller: operator, method: http.MethodPost, path: path, body: body, key: fmt.Sprint("settle-", reference, time.Now().UnixNano())}, false)
	return err
}
