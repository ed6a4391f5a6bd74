// Package stacks is one small service, written four times: in gin with GORM, echo
// with sqlx, chi with database/sql, and net/http with pgx. Start with pgx.go, and see docs/adopt.md.
//
// POST /orders with {"points": 10} saves an order, passes a fraud check, and takes
// the points. A member's first order also earns a bonus, in a nested transaction.
//
// Each router has the same order of middleware: the recoverer and the timeout, and
// then the key, so that a panic or a timeout rolls the work back.
package stacks

import (
	"context"
	"net/http"
	"time"
)

// Schema has the service's tables, and a demo member.
const Schema = `
	CREATE TABLE accounts (member text PRIMARY KEY, balance bigint NOT NULL);
	CREATE TABLE orders (id bigserial PRIMARY KEY, member text NOT NULL, points bigint NOT NULL, created_at timestamptz NOT NULL DEFAULT now());
	CREATE TABLE bonuses (member text PRIMARY KEY);
	INSERT INTO accounts VALUES ('alice', 100)`

// The statements of the three services that have no ORM.
const (
	insertOrder = `INSERT INTO orders (member, points) VALUES ($1, $2) RETURNING id, created_at`
	debit       = `UPDATE accounts SET balance = balance - $2 WHERE member = $1 AND balance >= $2`
	addBonus    = `UPDATE accounts SET balance = balance + 1 WHERE member = $1`
	noteBonus   = `INSERT INTO bonuses VALUES ($1)` // This fails the second time, which undoes addBonus.
)

// Shop is what the four services share.
type Shop struct {
	Timeout    time.Duration
	FraudCheck func(context.Context) error
}

// Order is the request's body, the row and the response.
type Order struct {
	ID        int64     `json:"id"`
	Member    string    `json:"-"`
	Points    int64     `json:"points"`
	CreatedAt time.Time `json:"created_at" db:"created_at"`
}

// Member takes the place of your authentication. It believes any name.
func Member(r *http.Request) string {
	name, _, _ := r.BasicAuth()
	return name
}
