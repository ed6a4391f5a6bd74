package design

import (
	"bytes"
	"context"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/order"
	"example.com/pointshop/internal/problem"
	"example.com/pointshop/internal/web"
)

// DO NOT COPY THIS FILE. It holds the designs that the comparison shows to be wrong.

// A weakOrder is one request to a design that lacks the shop's key.
type weakOrder struct {
	pool    *pgxpool.Pool
	caller  string
	key     string
	request order.Request
}

// place runs the order in a plain transaction. If only the commit fails, it
// returns the response together with the error.
func (o weakOrder) place(ctx context.Context) (response web.Response, err error) {
	err = pgx.BeginTxFunc(ctx, o.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		placed, err := order.Place(ctx, tx, o.request)
		if err != nil {
			return err
		}
		if placed.Status == "pending" {
			return problem.Invalid("product_id", "names a voucher, which the weak designs do not sell")
		}
		response, err = web.JSON(http.StatusCreated, placed)
		response.Location = "/v1/orders/" + placed.ID
		return err
	})
	if p, ok := errors.AsType[*problem.Problem](err); ok && p.Code.Refusal {
		return web.ProblemResponse(p)
	}
	return response, err
}

// Everyone is the caller of a key that all members share.
const Everyone = "everyone"

// lookUpThenSave is the design that many people write first. It takes no lock, and does not
// compare the requests. All members share its keys. It saves the key after the order has committed.
func (o weakOrder) lookUpThenSave(ctx context.Context) (web.Response, error) {
	saved, _, err := o.lookUp(ctx, Everyone)
	if !errors.Is(err, pgx.ErrNoRows) {
		return saved, err
	}
	response, err := o.place(ctx)
	if err != nil || response.Status != http.StatusCreated {
		return response, err
	}
	_, err = o.pool.Exec(ctx, `/* save the response */
		INSERT INTO demo_keys (caller, key, state, status, content_type, location, body, expires_at)
		VALUES ($1, $2, 'completed', $3, $4, $5, $6, now() + '1 day')
		ON CONFLICT DO NOTHING`,
		Everyone, o.key, response.Status, response.ContentType, response.Location, response.Body)
	return response, err
}

// processingFirst is what most articles and libraries teach. The unique index lets
// only one copy run. But the key, the order and the response are three separate commits.
// A crash between two of them leaves a key that says "processing" while nothing runs.
func (o weakOrder) processingFirst(ctx context.Context) (web.Response, error) {
	fingerprint, err := json.Marshal(o.request) // The request is short, so it needs no hash.
	if err != nil {
		return web.Response{}, err
	}
	tag, err := o.pool.Exec(ctx, `/* commit the key as processing */
		INSERT INTO demo_keys (caller, key, fingerprint, state) VALUES ($1, $2, $3, 'processing')
		ON CONFLICT DO NOTHING`,
		o.caller, o.key, fingerprint)
	if err != nil {
		return web.Response{}, err
	}
	if tag.RowsAffected() == 0 {
		return o.replay(ctx, fingerprint)
	}

	response, err := o.place(ctx)
	if err != nil {
		if response.Status == 0 { // Nothing has committed, so a resend may run. If the DELETE fails, the key stays stuck.
			_, _ = o.pool.Exec(ctx, `/* free the key */ DELETE FROM demo_keys WHERE caller = $1 AND key = $2`, o.caller, o.key)
		}
		return web.Response{}, err
	}
	_, err = o.pool.Exec(ctx, `/* save the response */
		UPDATE demo_keys
		SET state = 'completed', status = $3, content_type = $4, location = $5, body = $6, expires_at = now() + '1 day'
		WHERE caller = $1 AND key = $2`,
		o.caller, o.key, response.Status, response.ContentType, response.Location, response.Body)
	return response, err
}

func (o weakOrder) replay(ctx context.Context, fingerprint []byte) (web.Response, error) {
	saved, first, err := o.lookUp(ctx, o.caller)
	switch {
	case err != nil && !errors.Is(err, pgx.ErrNoRows):
		return web.Response{}, err
	case saved.Status == 0:
		return web.Response{}, problem.RequestInProgress.New("A request with this key is in progress.")
	case !bytes.Equal(first, fingerprint):
		return web.Response{}, problem.KeyReused.New("This key was used for a different request.")
	}
	return saved, nil
}

func (o weakOrder) lookUp(ctx context.Context, caller string) (saved web.Response, fingerprint []byte, err error) {
	saved.Replayed = true
	err = o.pool.QueryRow(ctx, `/* look up the key */
		SELECT fingerprint, status, content_type, location, body
		FROM demo_keys WHERE caller = $1 AND key = $2`, caller, o.key,
	).Scan(&fingerprint, &saved.Status, &saved.ContentType, &saved.Location, &saved.Body)
	return saved, fingerprint, err
}

func readKey(header http.Header) (string, error) {
	key, err := idempotency.ParseKey(header)
	switch {
	case errors.Is(err, idempotency.ErrKeyMissing):
		return "", problem.KeyMissing.New("This design needs a key, but %v.", err)
	case err != nil:
		return "", problem.KeyInvalid.New("This design needs a key, but %v.", err)
	}
	return key, nil
}
