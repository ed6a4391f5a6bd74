-- +goose Up
SET LOCAL lock_timeout = '5s'; -- While an ALTER waits for its lock, every order waits too.

-- The headers of a stored response, other than Content-Type and Location.
ALTER TABLE idempotency_keys ADD COLUMN header text;
