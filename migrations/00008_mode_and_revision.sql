-- +goose Up
SET LOCAL lock_timeout = '5s'; -- While an ALTER waits for its lock, every order waits too.

-- This table's only row says whether the database is the demo's or a real one. The first
-- server to start fills it in. Servers of the other mode then refuse to start.
CREATE TABLE database_mode (mode text CONSTRAINT known_mode CHECK (mode IN ('demo', 'real')));
CREATE UNIQUE INDEX one_mode ON database_mode ((true));
INSERT INTO database_mode VALUES (NULL);

-- The server's user might not own the tables. Whoever may read or change balances
-- gets the same right on the new table, so that an upgrade needs no GRANT.
-- +goose StatementBegin
DO $$
DECLARE
    privilege text;
    holder    text;
BEGIN
    FOR privilege, holder IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        WHERE oid = 'point_accounts'::regclass AND privilege_type IN ('SELECT', 'UPDATE')
    LOOP
        EXECUTE format('GRANT %s ON database_mode TO %s', privilege, holder);
    END LOOP;
END
$$;
-- +goose StatementEnd

-- This counts the changes of a product's terms, so that its ETag never repeats.
ALTER TABLE products ADD COLUMN revision bigint NOT NULL DEFAULT 0;

DROP TRIGGER vouchers_are_not_parcels ON products;
DROP FUNCTION refuse_voucher_as_parcel;
