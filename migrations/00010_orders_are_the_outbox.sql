-- A pending order now says when its next attempt is due, so the shop needs no job queue.
-- Older databases have the river_ tables of such a queue. This migration does not drop
-- them, because another program may use them too.

-- +goose Up
SET LOCAL lock_timeout = '5s'; -- While an ALTER waits for its lock, every order waits too.

-- A server of schema version 6 calls the supplier without counting its attempts. So an
-- order from an older server may have had one attempt already, and a refusal does not
-- prove that it has no voucher. The default of 1 marks those orders. Newer servers
-- write 0 themselves.
ALTER TABLE orders
    ADD COLUMN next_try_at timestamptz NOT NULL DEFAULT now(),
    ADD COLUMN extended_at timestamptz, -- The wait for SUPPLIER_RATE was last added to asking_until at this time.
    ALTER COLUMN supplier_tries SET DEFAULT 1;

-- The same doubt applies to the orders that are pending now.
UPDATE orders SET supplier_tries = 1 WHERE status = 'pending' AND supplier_tries = 0;
UPDATE orders SET refusal = 'doubtful' WHERE status = 'pending' AND refusal = 'final';

-- The worker reads the voucher products, and then the due orders of each one.
CREATE INDEX orders_due ON orders (product_id, next_try_at) WHERE status = 'pending';
CREATE INDEX voucher_products ON products (voucher_sku) WHERE voucher_sku IS NOT NULL;
