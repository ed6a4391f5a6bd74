-- An operator can take back a wrong grant, and entries say which operator caused them.

-- +goose Up
SET LOCAL lock_timeout = '5s'; -- While an ALTER waits for its lock, every order waits too.

ALTER TABLE point_entries
    ADD COLUMN actor text,
    DROP CONSTRAINT entry_fits_kind,
    ADD CONSTRAINT entry_fits_kind CHECK (CASE kind
        WHEN 'grant'    THEN amount > 0 AND reference IS NOT NULL
        WHEN 'reversal' THEN amount < 0 AND reference IS NOT NULL
        WHEN 'debit'    THEN amount < 0 AND order_id IS NOT NULL
        WHEN 'refund'   THEN amount > 0 AND order_id IS NOT NULL
        ELSE false
    END) NOT VALID; -- The old rows have passed a stricter rule.

CREATE UNIQUE INDEX one_reversal_per_grant ON point_entries (member_id, reference) WHERE kind = 'reversal';
