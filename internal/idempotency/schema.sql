-- The one table that this package needs: a row for each key that a caller has used.

CREATE TABLE IF NOT EXISTS idempotency_keys (
    caller       text COLLATE "C" NOT NULL,
    key          text COLLATE "C" NOT NULL,
    fingerprint  bytea NOT NULL,

    -- 'processing' inside the transaction that claimed the key, and 'completed'
    -- by the time that anybody else can see the row.
    state        text NOT NULL,

    -- The first answer. header has its other headers, encoded as a URL's query is.
    status       smallint,
    content_type text,
    location     text,
    body         bytea,
    header       text,

    -- The key expires a fixed time after its answer. The reaper finds it by
    -- reap_after, which storing the answer does not change, so that the update
    -- writes no index entry.
    expires_at   timestamptz NOT NULL,
    reap_after   timestamptz NOT NULL,

    CONSTRAINT one_row_per_key PRIMARY KEY (caller, key),
    CONSTRAINT completed_has_answer CHECK (
        state = 'processing' OR (state = 'completed' AND status IS NOT NULL)
    )
) WITH (fillfactor = 85);

CREATE INDEX IF NOT EXISTS idempotency_keys_to_reap ON idempotency_keys (reap_after);
