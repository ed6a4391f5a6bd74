-- Vouchers, which an outside supplier issues. Version 4 is River's tables, in river.go.

-- +goose Up
SET LOCAL lock_timeout = '5s'; -- every order waits behind an ALTER that is waiting

-- Orders before products, as a running order locks them, so that the two cannot
-- deadlock. NOT VALID spares the old rows a scan, and still binds every new one.
-- A voucher's ship_to is the JSON value null, which every release can read.
ALTER TABLE orders
    ADD COLUMN voucher_reference text,
    ADD COLUMN voucher_code      text,
    ADD COLUMN cancel_reason     text,
    DROP CONSTRAINT known_status,
    ADD CONSTRAINT known_status CHECK (status IN ('placed', 'shipped', 'pending', 'delivered', 'cancelled')) NOT VALID;

ALTER TABLE products ADD COLUMN voucher_sku text COLLATE "C";

-- During an upgrade, a server that knows nothing of vouchers would sell one as a
-- parcel, and nobody would call the supplier. This stops that order when it takes
-- its stock, with an error that such a server answers with a retryable 503.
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
