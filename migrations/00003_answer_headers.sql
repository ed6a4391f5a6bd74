-- +goose Up
SET LOCAL lock_timeout = '5s'; -- every order waits behind an ALTER that is waiting

-- The headers of a stored answer other than Content-Type and Location.
ALTER TABLE idempotency_keys ADD COLUMN header text;
