-- The shop's tables. Their unique indexes are the second defence: each says what may
-- exist only once, whatever key a request carries.
--
-- A rule about one row is both a constraint here and a check in Go. Some rules span
-- several rows: for example, a refund equals its order's total. The Go code keeps
-- those rules, and internal/audit checks them.
--
-- Ids are compared byte by byte (COLLATE "C"). That is fast, and gives the same order
-- in every locale. Every unique index on a member's data includes the member.

-- +goose Up
CREATE TABLE products (
    id              text COLLATE "C" PRIMARY KEY,
    name            text NOT NULL,
    price           bigint NOT NULL CONSTRAINT price_positive CHECK (price > 0),
    -- supply is the total ever offered, and the stock is supply - sold. If the stock
    -- were a column, an operator who repeats a PUT could undo a sale.
    supply          bigint NOT NULL,
    sold            bigint NOT NULL DEFAULT 0,
    once_per_member boolean NOT NULL,
    active          boolean NOT NULL,

    CONSTRAINT sold_within_supply CHECK (sold BETWEEN 0 AND supply)
);

CREATE TABLE addresses (
    member_id text COLLATE "C" NOT NULL,
    id        text COLLATE "C" NOT NULL,
    label     jsonb NOT NULL, -- This is printed on the parcel. No query looks inside it.

    PRIMARY KEY (member_id, id)
);

-- A member's account row is also a lock, which makes their requests run one at a time.
CREATE TABLE point_accounts (
    member_id text COLLATE "C" PRIMARY KEY,
    balance   bigint NOT NULL DEFAULT 0 CONSTRAINT balance_not_negative CHECK (balance >= 0)
);

-- Orders and entries get their id and time while the account is locked. So a member's
-- ids sort in the order in which things happened. The time is clock_timestamp(),
-- because now() is the start of the transaction, before it waited for the lock.
CREATE SEQUENCE order_numbers MAXVALUE 999999999999;
CREATE SEQUENCE entry_numbers MAXVALUE 999999999999;

CREATE TABLE orders (
    member_id       text COLLATE "C" NOT NULL,
    id              text COLLATE "C" NOT NULL DEFAULT 'ord_' || lpad(nextval('order_numbers')::text, 12, '0'),
    checkout_id     text COLLATE "C",
    -- There is no foreign key, because products are never deleted. With one, every
    -- buyer of a popular product would take a shared lock on its row.
    product_id      text COLLATE "C" NOT NULL,
    quantity        integer NOT NULL,
    status          text COLLATE "C" NOT NULL DEFAULT 'placed',
    created_at      timestamptz NOT NULL DEFAULT clock_timestamp(),

    -- These are copied from the product and the address when the order is placed.
    product_name    text NOT NULL,
    unit_price      bigint NOT NULL,
    once_per_member boolean NOT NULL,
    ship_to         jsonb NOT NULL,

    PRIMARY KEY (member_id, id),
    CONSTRAINT known_status CHECK (status IN ('placed', 'shipped', 'cancelled')),
    CONSTRAINT quantity_allowed CHECK (quantity = 1 OR (quantity > 1 AND NOT once_per_member))
);

-- A checkout is paid once, even if its order is cancelled later.
CREATE UNIQUE INDEX one_order_per_checkout ON orders (member_id, checkout_id)
    WHERE checkout_id IS NOT NULL;

-- A member may have one order of a once-per-member product. Cancelled orders do not count.
CREATE UNIQUE INDEX one_order_per_member ON orders (member_id, product_id)
    WHERE once_per_member AND status <> 'cancelled';

-- Operators list orders by status.
CREATE INDEX orders_by_status ON orders (status, id);

CREATE TABLE point_entries (
    member_id     text COLLATE "C" NOT NULL,
    id            text COLLATE "C" NOT NULL DEFAULT 'ent_' || lpad(nextval('entry_numbers')::text, 12, '0'),
    kind          text NOT NULL,
    amount        bigint NOT NULL,
    balance_after bigint NOT NULL,
    reference     text COLLATE "C",
    order_id      text COLLATE "C",
    created_at    timestamptz NOT NULL DEFAULT clock_timestamp(),

    PRIMARY KEY (member_id, id),
    CONSTRAINT entry_has_order FOREIGN KEY (member_id, order_id) REFERENCES orders (member_id, id),
    CONSTRAINT entry_fits_kind CHECK (CASE kind
        WHEN 'grant'  THEN amount > 0 AND reference IS NOT NULL
        WHEN 'debit'  THEN amount < 0 AND order_id IS NOT NULL
        WHEN 'refund' THEN amount > 0 AND order_id IS NOT NULL
        ELSE false
    END)
);

CREATE UNIQUE INDEX one_grant_per_reference ON point_entries (member_id, reference) WHERE kind = 'grant';

-- These two indexes only prevent duplicates, and no query searches them by member. They
-- start with order_id, so new entries go to the last page, which stays in memory.
CREATE UNIQUE INDEX one_debit_per_order ON point_entries (order_id, member_id) WHERE kind = 'debit';
CREATE UNIQUE INDEX one_refund_per_order ON point_entries (order_id, member_id) WHERE kind = 'refund';

-- +goose StatementBegin
CREATE FUNCTION refuse_entry_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'point_entries is append-only: correct an entry with a new one';
END
$$;
-- +goose StatementEnd

CREATE TRIGGER entries_are_append_only
    BEFORE UPDATE OR DELETE OR TRUNCATE ON point_entries
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_entry_change();
