-- Totals are kept for each quarter of an hour, because some time zones' days begin at one.
-- An older row has its whole hour in the first quarter.
ALTER TABLE totals RENAME COLUMN hour TO quarter;
ALTER TABLE tenant_totals RENAME COLUMN hour TO quarter;

-- When the first of the attempts that failure_count counts ended, by the log's own times.
ALTER TABLE endpoints ADD COLUMN streak_since INTEGER;
UPDATE endpoints SET streak_since = failing_since - 1000;

-- It is not unique, because older releases allowed names that differ only in case.
CREATE INDEX users_by_lower_name ON users (lower(username));

-- PostgreSQL's has this name to keep 0.1.0 nodes out.
ALTER TABLE installation RENAME COLUMN catalog_version TO catalog_revision;
