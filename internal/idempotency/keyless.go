package idempotency

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// DoWithoutKey gives work the same transaction as [Store.Do], but stores nothing, so a
// resend runs again. The shop never calls it. The middleware does, for a service whose
// clients do not all send keys yet.
func (s *Store) DoWithoutKey(ctx context.Context, work Work) (Response, error) {
	tx, ctx, err := s.acquireConnection(ctx)
	if err != nil {
		return Response{}, err
	}
	defer tx.release(ctx)

	var batch pgx.Batch
	batch.BeginTx(pgx.TxOptions{IsoLevel: s.config.Isolation})
	tx.queueSafeguards(&batch)
	if err := tx.begin(ctx, &batch); err != nil {
		return Response{}, err
	}
	response, err := work(ctx, tx)
	if err != nil || response.IsRefusal() {
		return response, err
	}
	return response, commit(ctx, tx, &pgx.Batch{})
}
