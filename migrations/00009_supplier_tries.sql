-- These columns record what the shop has asked the supplier about an order, and who ended it.

-- +goose Up
SET LOCAL lock_timeout = '5s'; -- While an ALTER waits for its lock, every order waits too.

ALTER TABLE orders
    ADD COLUMN supplier_tries integer NOT NULL DEFAULT 0,
    ADD COLUMN asking_until   timestamptz, -- No request for the voucher begins after this time.
    ADD COLUMN call_ends_at   timestamptz, -- Every such request has ended by this time.
    ADD COLUMN refusal        text,        -- This is 'final' if the only attempt was refused, or else 'doubtful'.
    ADD COLUMN issue_answer   text,        -- The last response to a request for the voucher.
    ADD COLUMN last_answer    text,        -- The text that operators see.
    ADD COLUMN settled_by     text,
    ADD COLUMN settle_note    text;

-- Nobody counted the attempts for these orders, so each may have had one.
UPDATE orders SET supplier_tries = 1 WHERE status = 'pending';

-- A supplier may forget a reference after three hours, and a resend would then buy
-- a second voucher. So the shop stops asking for orders that are nearly that old.
-- Only a database from an older release has the table river_job.
-- +goose StatementBegin
DO $$ BEGIN
    IF to_regclass('river_job') IS NOT NULL THEN
        UPDATE orders SET asking_until = now(), call_ends_at = now()
        WHERE status = 'pending' AND id IN (
            SELECT args ->> 'order_id' FROM river_job
            WHERE kind = 'voucher' AND attempted_at IS NOT NULL AND created_at < now() - interval '2 hours'
        );
    END IF;
END $$;
-- +goose StatementEnd

-- Operators use these indexes to compare the orders with a supplier's report.
CREATE INDEX orders_by_reference ON orders (voucher_reference) WHERE voucher_reference IS NOT NULL;
CREATE INDEX orders_by_time ON orders (status, created_at, id);
