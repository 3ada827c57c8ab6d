-- Apps
-- Another name for the app. No other app of the tenant has it as its id or its uid.
ALTER TABLE apps ADD COLUMN uid TEXT;
ALTER TABLE apps ADD COLUMN metadata TEXT NOT NULL DEFAULT '{}';
ALTER TABLE apps ADD COLUMN default_profile TEXT;
-- Svix's API stores and returns it. It limits nothing.
ALTER TABLE apps ADD COLUMN throttle_rate INTEGER;
ALTER TABLE apps ADD COLUMN updated_at INTEGER NOT NULL DEFAULT 0;
UPDATE apps SET updated_at = created_at;
CREATE UNIQUE INDEX apps_by_uid ON apps (tenant_key, uid)
    WHERE uid IS NOT NULL AND deleted_at IS NULL;

-- Endpoints and sources. Deleting one clears its uid.
ALTER TABLE endpoints ADD COLUMN uid TEXT;
ALTER TABLE endpoints ADD COLUMN metadata TEXT NOT NULL DEFAULT '{}';
ALTER TABLE endpoints ADD COLUMN is_secret_readable INTEGER NOT NULL DEFAULT 0;
CREATE UNIQUE INDEX endpoints_by_uid ON endpoints (uid, app_key) WHERE uid IS NOT NULL;

ALTER TABLE sources ADD COLUMN uid TEXT;
CREATE UNIQUE INDEX sources_by_uid ON sources (app_key, uid) WHERE uid IS NOT NULL;

-- Event types
ALTER TABLE event_types ADD COLUMN enforce INTEGER NOT NULL DEFAULT 1;
ALTER TABLE event_types ADD COLUMN deprecated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE event_types ADD COLUMN hidden INTEGER NOT NULL DEFAULT 0;
ALTER TABLE event_types ADD COLUMN group_name TEXT;
-- Only Svix's API uses these three.
ALTER TABLE event_types ADD COLUMN archived INTEGER NOT NULL DEFAULT 0;
ALTER TABLE event_types ADD COLUMN feature_flags TEXT;
ALTER TABLE event_types ADD COLUMN schema_versions TEXT;

-- Events. Channels and tags are separated by spaces.
ALTER TABLE events ADD COLUMN channels TEXT;
ALTER TABLE events ADD COLUMN tags TEXT;
ALTER TABLE events ADD COLUMN uid TEXT;
-- When its body was erased.
ALTER TABLE events ADD COLUMN erased_at INTEGER;

-- The requests that had an idempotency key.
CREATE TABLE idempotency_keys (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    -- A hash of the key, the token and the route.
    id TEXT NOT NULL UNIQUE,
    expires_at INTEGER NOT NULL,
    -- The response, encrypted. It is null until the request has succeeded.
    sealed BLOB
) STRICT;
CREATE INDEX idempotency_keys_by_expiry ON idempotency_keys (expires_at);
