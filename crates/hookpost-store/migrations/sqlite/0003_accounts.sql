-- Tokens record who created them, and a token for all tenants belongs to none of them.
-- SQLite can't drop a NOT NULL, so the table is built again.

ALTER TABLE tokens RENAME TO old_tokens;

CREATE TABLE tokens (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    token_hash BLOB NOT NULL UNIQUE,
    -- Null for a token for all tenants, so that deleting a tenant does not delete it.
    tenant_key INTEGER REFERENCES tenants ON DELETE CASCADE,
    app_key INTEGER,
    all_tenants INTEGER NOT NULL,
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    expires_at INTEGER,
    created_at INTEGER NOT NULL,
    -- The creator, stored like the history's actor. Null for a token older than these columns.
    creator_kind TEXT,
    creator_id TEXT,
    creator_name TEXT,
    -- The user who created it, directly or through other tokens.
    owner_key INTEGER REFERENCES users ON DELETE SET NULL
) STRICT;

-- The key counter is copied too, so that the key of a revoked token is not used again.
UPDATE sqlite_sequence SET name = 'tokens' WHERE name = 'old_tokens';

INSERT INTO tokens (key, id, token_hash, tenant_key, app_key, all_tenants, role, name, expires_at,
    created_at)
SELECT key, id, token_hash, CASE all_tenants WHEN 0 THEN tenant_key END, app_key, all_tenants, role,
    name, expires_at, created_at
FROM old_tokens;

DROP TABLE old_tokens;

CREATE INDEX tokens_by_tenant ON tokens (tenant_key);
CREATE INDEX tokens_by_owner ON tokens (owner_key);
