-- Fills a migrated database as if :orders orders had been placed through the API.
-- Member 1 has every tenth order, so its lists are deep.

DO $$ BEGIN
    ASSERT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') = 'on', 'fsync and synchronous_commit must be on';
END $$;

SET work_mem = '256MB';

INSERT INTO products (id, name, price, supply, once_per_member, active)
SELECT i, 'Product ' || i, :price, 1e9, false, true FROM generate_series(1, :products) AS i;

INSERT INTO products (id, name, price, supply, once_per_member, active, voucher_sku)
VALUES ('voucher', 'Voucher', :price, 1e9, false, true, 'sku');

INSERT INTO addresses
SELECT i, 'home', '{"recipient": "Test member", "phone": "000-0000", "line1": "1 Test Street", "postal_code": "00000"}'
FROM generate_series(1, :members) AS i;

INSERT INTO point_entries (member_id, kind, amount, balance_after, reference)
SELECT member_id, 'grant', 1e9, 1e9, 'welcome' FROM addresses;

CREATE TEMPORARY TABLE history AS
SELECT i,
       (CASE WHEN i % 10 = 0 THEN 1 ELSE 1 + i % :members END)::text AS member_id,
       (1 + i % :products)::text AS product_id,
       'ord_' || lpad(i::text, 12, '0') AS order_id
FROM generate_series(1, :orders) AS i;

INSERT INTO orders (member_id, id, product_id, quantity, product_name, unit_price, once_per_member, ship_to)
SELECT member_id, order_id, product_id, 1, 'Product ' || product_id, :price, false, (SELECT label FROM addresses LIMIT 1)
FROM history ORDER BY i;
SELECT setval('order_numbers', :orders);

INSERT INTO point_entries (member_id, kind, amount, balance_after, order_id)
SELECT member_id, 'debit', -:price, 1e9 - :price * row_number() OVER (PARTITION BY member_id ORDER BY i), order_id
FROM history ORDER BY i;

INSERT INTO idempotency_keys (caller, key, fingerprint, state, status, content_type, location, body, expires_at, reap_after)
SELECT 'member:' || member_id, md5(i::text),
       sha256(('4:POST10:/v1/orders{"address_id":"home","product_id":"' || product_id || '","quantity":1}')::bytea),
       'completed', 201, 'application/json', '/v1/orders/' || order_id,
       rpad(format('{"id":"%s","member_id":"%s","product_id":"%s"}', order_id, member_id, product_id), 320)::bytea,
       now() + '1 day', now() + '1 day'
FROM history ORDER BY i;

INSERT INTO point_accounts SELECT member_id, sum(amount) FROM point_entries GROUP BY member_id;
UPDATE products SET sold = n FROM (SELECT product_id, count(*) AS n FROM history GROUP BY 1) AS sales WHERE id = product_id;

DROP TABLE history;
