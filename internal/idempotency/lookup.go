package idempotency

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Stored is the response that a key has stored.
type Stored struct {
	Status   int
	Location string

	// Expired means that the response has been cleared. The fields below are then zero.
	Expired   bool
	Body      []byte
	ExpiresAt time.Time
}

// Lookup returns a key's stored response, and takes no lock. If it finds nothing, the
// key is unused, or its request is still running.
func (s *Store) Lookup(ctx context.Context, caller, key string) (stored Stored, found bool, err error) {
	if !printable(key) {
		return Stored{}, false, nil
	}
	var row keyRow
	err = row.scan(s.pool.QueryRow(ctx, `/* look up the key */
		SELECT `+keyColumns+` FROM idempotency_keys WHERE caller = $1 AND key = $2`, caller, key))
	return row.Stored, row.found, err
}

// A keyRow is one row of idempotency_keys.
type keyRow struct {
	Stored
	found               bool
	fingerprint         []byte
	contentType, header string
}

const keyColumns = `fingerprint, status, content_type, location, body, header, expires_at`

func (k *keyRow) scan(row pgx.Row) error {
	var status pgtype.Int2
	var contentType, location, header pgtype.Text
	var expiresAt pgtype.Timestamptz
	err := row.Scan(&k.fingerprint, &status, &contentType, &location, &k.Body, &header, &expiresAt)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	k.Status, k.contentType, k.Location, k.header = int(status.Int16), contentType.String, location.String, header.String
	k.ExpiresAt, k.Expired = expiresAt.Time, !expiresAt.Valid

	// An earlier release could commit a row with no response. Such a key counts as in
	// progress until it expires.
	k.found = err == nil && (status.Valid || k.Expired)
	return err
}

func (k *keyRow) asReplay() (Response, error) {
	header, err := decodeHeader(k.header)
	return Response{Status: k.Status, ContentType: k.contentType, Location: k.Location, Body: k.Body, Header: header, Replayed: true}, err
}
