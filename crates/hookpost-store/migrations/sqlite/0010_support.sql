-- Finding events

ALTER TABLE events ADD COLUMN message_id TEXT;
CREATE INDEX events_by_resource_id ON events (key >> 11, resource_id) WHERE resource_id IS NOT NULL;
-- The headers of the request and of the response, packed.
ALTER TABLE attempts ADD COLUMN headers BLOB;

-- Erasure and retention

-- Set once its event is erased, so that an attempt which was in flight stores no content.
ALTER TABLE deliveries ADD COLUMN is_erased INTEGER;

CREATE TABLE erasures (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    tenant_key INTEGER NOT NULL,
    app_key INTEGER,
    app_id TEXT,
    selected_by TEXT NOT NULL,
    is_dry_run INTEGER NOT NULL,
    status TEXT NOT NULL,
    -- What it selects, encrypted. It is removed once every event has been found.
    sealed BLOB,
    -- The events from this key on have been handled.
    below_key INTEGER,
    scanned_count INTEGER NOT NULL DEFAULT 0,
    erased_count INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    completed_at INTEGER
) STRICT;
CREATE INDEX erasures_by_tenant ON erasures (tenant_key, key);
CREATE INDEX erasures_unfinished ON erasures (tenant_key, key) WHERE completed_at IS NULL;

-- In seconds. Null means the tenant's for an app, and the server's for a tenant.
ALTER TABLE tenants ADD COLUMN retention INTEGER;
ALTER TABLE tenants ADD COLUMN body_retention INTEGER;
ALTER TABLE apps ADD COLUMN retention INTEGER;
ALTER TABLE apps ADD COLUMN body_retention INTEGER;
CREATE INDEX apps_with_retention ON apps (retention, body_retention, key)
    WHERE retention IS NOT NULL OR body_retention IS NOT NULL;

-- Roles

-- Separated by spaces. Null allows every type.
ALTER TABLE apps ADD COLUMN allowed_event_types TEXT;
ALTER TABLE endpoints ADD COLUMN is_customer_managed INTEGER NOT NULL DEFAULT 0;

ALTER TABLE event_types ADD COLUMN shared INTEGER NOT NULL DEFAULT 0;
CREATE UNIQUE INDEX event_types_shared ON event_types (name) WHERE shared = 1;

-- The portal's settings, as JSON.
ALTER TABLE tenants ADD COLUMN portal TEXT NOT NULL DEFAULT '{}';
ALTER TABLE tokens ADD COLUMN is_read_only INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tokens ADD COLUMN is_portal_link INTEGER NOT NULL DEFAULT 0;
UPDATE tokens SET is_portal_link = 1 WHERE role = 'portal' AND name = 'portal link';

CREATE TABLE memberships (
    user_key INTEGER NOT NULL REFERENCES users ON DELETE CASCADE,
    tenant_key INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,
    -- 0 stands for all of the tenant's apps.
    app_key INTEGER NOT NULL,
    PRIMARY KEY (user_key, tenant_key, app_key)
) STRICT, WITHOUT ROWID;
INSERT INTO memberships SELECT user_key, tenant_key, 0 FROM user_tenants;
DROP TABLE user_tenants;

-- A user of single sign-on has these, and an empty password hash.
ALTER TABLE users ADD COLUMN sso_issuer TEXT;
ALTER TABLE users ADD COLUMN sso_subject TEXT;
CREATE UNIQUE INDEX users_by_sso ON users (sso_subject, sso_issuer) WHERE sso_subject IS NOT NULL;

-- The audit log. It has ids and no foreign keys, because it outlives what it describes.

CREATE TABLE audit_log (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    created_at INTEGER NOT NULL,
    action TEXT NOT NULL,
    tenant_key INTEGER,
    tenant_id TEXT,
    app_id TEXT,
    -- The app whose history shows the entry, if any does.
    history_app_key INTEGER,
    subject TEXT,
    -- Separated by spaces.
    fields TEXT NOT NULL,
    cause TEXT,
    actor_kind TEXT NOT NULL,
    actor_id TEXT,
    actor_name TEXT,
    address TEXT
) STRICT;

INSERT INTO audit_log
SELECT h.key, h.created_at, h.action, a.tenant_key, t.id, a.id, h.app_key, h.endpoint_id, h.fields,
    h.cause, h.actor_kind, h.actor_id, h.actor_name, NULL
FROM history h LEFT JOIN apps a ON a.key = h.app_key LEFT JOIN tenants t ON t.key = a.tenant_key;
DROP TABLE history;

CREATE INDEX audit_log_by_time ON audit_log (created_at);
CREATE INDEX audit_log_by_tenant ON audit_log (tenant_id, key);
CREATE INDEX audit_log_by_history ON audit_log (history_app_key, key)
    WHERE history_app_key IS NOT NULL;

-- An endpoint is a customer's if the history shows that a portal token created or redirected it.
UPDATE endpoints SET is_customer_managed = 1 WHERE id IN (
    SELECT subject FROM audit_log WHERE actor_kind = 'TOKEN'
        AND (action = 'ENDPOINT_CREATED' OR fields LIKE '%callbackUrl%' OR fields LIKE '%eventTypes%'
            OR fields LIKE '%accessToken%')
        AND (actor_name = 'portal link' OR actor_id IN (SELECT id FROM tokens WHERE role = 'portal')));
