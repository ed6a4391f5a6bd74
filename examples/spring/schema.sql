CREATE TABLE idempotency_keys (
  id          bigserial PRIMARY KEY,
  caller      text NOT NULL,
  key         text NOT NULL,
  fingerprint text NOT NULL,
  status      integer,
  location    text,
  body        text,
  expires_at  timestamptz,
  UNIQUE (caller, key)
);
CREATE INDEX ON idempotency_keys (expires_at) WHERE expires_at IS NOT NULL;

-- The shop has one product, which costs 10 points, and two demo members.
CREATE TABLE accounts (member text PRIMARY KEY, balance bigint NOT NULL);
CREATE TABLE stock (units bigint NOT NULL);
CREATE TABLE orders (
  id bigserial PRIMARY KEY, member text NOT NULL, checkout text, quantity integer NOT NULL,
  CONSTRAINT one_order_per_checkout UNIQUE (member, checkout)
);
INSERT INTO accounts VALUES ('alice', 100000000), ('bob', 100000000);
INSERT INTO stock VALUES (100000);
