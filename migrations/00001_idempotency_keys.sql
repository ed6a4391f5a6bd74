-- The first defence: one row for each key that a caller has used.
-- To copy the table into another service, take pkg/idempotency/schema.sql.

-- +goose Up
CREATE TABLE idempotency_keys (
    caller       text COLLATE "C" NOT NULL,
    key          text COLLATE "C" NOT NULL,
    fingerprint  bytea NOT NULL,

    -- A row is 'processing' only inside the transaction that claimed it, so no
    -- other connection ever sees that state.
    state        text NOT NULL,

    -- The first response. It is stored as bytes, so that a replay is exact.
    status       smallint,
    content_type text,
    location     text,
    body         bytea,

    -- expires_at counts from the response, so saving the response changes it.
    -- reap_after counts from the claim, and does not change. Only reap_after is
    -- indexed, because an update is cheaper if it changes no indexed column.
    expires_at   timestamptz NOT NULL,
    reap_after   timestamptz NOT NULL,

    CONSTRAINT one_row_per_key PRIMARY KEY (caller, key),
    CONSTRAINT completed_has_answer CHECK (
        state = 'processing' OR (state = 'completed' AND status IS NOT NULL)
    )
) WITH (fillfactor = 85); -- This leaves room to save the response on the same page.

CREATE INDEX idempotency_keys_to_reap ON idempotency_keys (reap_after);
