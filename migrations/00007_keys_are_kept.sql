-- A key is never forgotten. When its response is cleared, these two columns become NULL.

-- +goose Up
SET LOCAL lock_timeout = '5s'; -- While an ALTER waits for its lock, every order waits too.

ALTER TABLE idempotency_keys
    ALTER COLUMN expires_at DROP NOT NULL,
    ALTER COLUMN reap_after DROP NOT NULL;

-- A key whose response is cleared needs no entry in this index.
DROP INDEX idempotency_keys_to_reap;
CREATE INDEX idempotency_keys_to_reap ON idempotency_keys (reap_after) WHERE reap_after IS NOT NULL;
