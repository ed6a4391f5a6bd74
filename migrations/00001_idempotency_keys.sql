-- The first defence: one row for each key that a caller has used.
-- To copy the table into another service, take internal/idempotency/schema.sql.

-- +goose Up
CREATE TABLE idempotency_keys (
    caller       text COLLATE "C" NOT NULL,
    key          text COLLATE "C" NOT NULL,
    fingerprint  bytea NOT NULL,

    -- A row is 'processing' only inside the transaction that claimed it, so no
    -- other connection ever sees that state.
    state        text NOT NULL,

    -- The first answer, kept as bytes so that a replay is exact.
    status       smallint,
    content_type text,
    location     text,
    body         bytea,

    -- expires_at counts from the answer, so completing a row changes it. The
    -- reaper's index is on reap_after, which counts from the claim and stays
    -- put: an update that changes no indexed column writes no index entries.
    expires_at   timestamptz NOT NULL,
    reap_after   timestamptz NOT NULL,

    CONSTRAINT one_row_per_key PRIMARY KEY (caller, key),
    CONSTRAINT completed_has_answer CHECK (
        state = 'processing' OR (state = 'completed' AND status IS NOT NULL)
    )
) WITH (fillfactor = 85); -- leaves room for the answer on the claim's own page

CREATE INDEX idempotency_keys_to_reap ON idempotency_keys (reap_after);
