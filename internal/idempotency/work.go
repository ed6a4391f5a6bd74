package idempotency

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Work is the business code. It writes through tx alone, and leaves committing
// to [Store.Do]. It ends in one of three ways:
//
//   - A success, with a status below 400. Its writes and its answer commit.
//   - A refusal, with a 4xx status. Its writes are undone and its answer commits,
//     so that a late copy cannot succeed after the caller was told no.
//   - An error or a panic. Nothing commits, and the key stays unused.
type Work func(ctx context.Context, tx pgx.Tx) (Response, error)

// run calls the work, and keeps two easy mistakes from costing money.
func (work Work) run(ctx context.Context, tx pgx.Tx) (Response, error) {
	answer, err := work(ctx, borrowedTx{tx})
	if err == nil && (answer.Status < 200 || answer.Status >= 500) {
		// Stored, a 5xx would tell the client to resend, and then answer every resend.
		err = fmt.Errorf("work answered with status %d, which is neither a success nor a refusal", answer.Status)
	}
	return answer, err
}

// A borrowedTx cannot be ended by the work. A commit of its own would move the
// money while the key had no answer yet.
type borrowedTx struct{ pgx.Tx }

var errBorrowed = errors.New("only Store.Do may end this transaction")

func (borrowedTx) Commit(context.Context) error   { return errBorrowed }
func (borrowedTx) Rollback(context.Context) error { return errBorrowed }
