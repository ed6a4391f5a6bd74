-- +goose Up
-- The headers of a stored answer other than Content-Type and Location.
ALTER TABLE idempotency_keys ADD COLUMN header text;
