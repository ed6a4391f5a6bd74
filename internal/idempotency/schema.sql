-- The one table that this package needs: a row for each key that a caller has used.

CREATE TABLE IF NOT EXISTS idempotency_keys (
    caller       text COLLATE "C" NOT NULL,
    key          text COLLATE "C" NOT NULL,
    fingerprint  bytea NOT NULL,

    -- The state is 'processing' inside the transaction that claimed the key. It is
    -- 'completed' by the time that any other connection can see the row.
    state        text NOT NULL,

    -- The first response. header holds its other headers, in the form of a URL's query.
    status       smallint,
    content_type text,
    location     text,
    body         bytea,
    header       text,

    -- expires_at counts from the response, and says when it may be cleared. reap_after
    -- counts from the claim, and is what the reaper's index holds. Saving the response
    -- changes only expires_at, so that update does not have to write to an index.
    -- The reaper sets both times, content_type, body and header to null. The row stays.
    expires_at   timestamptz,
    reap_after   timestamptz,

    CONSTRAINT one_row_per_key PRIMARY KEY (caller, key),
    CONSTRAINT completed_has_answer CHECK (
        state = 'processing' OR (state = 'completed' AND status IS NOT NULL)
    )
) WITH (fillfactor = 85);

CREATE INDEX IF NOT EXISTS idempotency_keys_to_reap ON idempotency_keys (reap_after) WHERE reap_after IS NOT NULL;
