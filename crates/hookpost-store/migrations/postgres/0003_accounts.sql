-- Tokens record who created them, and a token for all tenants belongs to none of them.
-- SQLite's migration explains the columns.

ALTER TABLE tokens
    ALTER COLUMN tenant_key DROP NOT NULL,
    ADD COLUMN creator_kind TEXT,
    ADD COLUMN creator_id TEXT,
    ADD COLUMN creator_name TEXT,
    ADD COLUMN owner_key BIGINT REFERENCES users ON DELETE SET NULL;

CREATE INDEX tokens_by_owner ON tokens (owner_key);

UPDATE tokens SET tenant_key = NULL WHERE all_tenants <> 0;
