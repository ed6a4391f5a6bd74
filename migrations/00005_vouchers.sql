-- Vouchers, which an outside supplier issues.
--
-- There is no migration 4. In older releases, it created the tables of a job queue.

-- +goose Up
SET LOCAL lock_timeout = '5s'; -- While an ALTER waits for its lock, every order waits too.

-- This changes orders before products. A running request locks them in the same order,
-- so the two cannot deadlock. NOT VALID skips the check of old rows, but not of new ones.
-- A voucher's ship_to is the JSON value null, which every release can read.
ALTER TABLE orders
    ADD COLUMN voucher_reference text,
    ADD COLUMN voucher_code      text,
    ADD COLUMN cancel_reason     text,
    DROP CONSTRAINT known_status,
    ADD CONSTRAINT known_status CHECK (status IN ('placed', 'shipped', 'pending', 'delivered', 'cancelled')) NOT VALID;

ALTER TABLE products ADD COLUMN voucher_sku text COLLATE "C";

-- During an upgrade, a server that knows nothing of vouchers would sell one as a
-- parcel, and nobody would call the supplier. This trigger stops such an order when
-- it takes its stock. The old server turns the error into a retryable 503.
-- +goose StatementBegin
CREATE FUNCTION refuse_voucher_as_parcel() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    this_order text := 'ord_' || lpad(currval('order_numbers')::text, 12, '0');
BEGIN
    IF EXISTS (SELECT FROM orders WHERE status = 'placed' AND id = this_order) THEN
        RAISE EXCEPTION 'this server is too old to sell a voucher' USING ERRCODE = 'operator_intervention';
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd

CREATE TRIGGER vouchers_are_not_parcels
    AFTER UPDATE OF sold ON products
    FOR EACH ROW WHEN (NEW.voucher_sku IS NOT NULL AND NEW.sold > OLD.sold)
    EXECUTE FUNCTION refuse_voucher_as_parcel();
