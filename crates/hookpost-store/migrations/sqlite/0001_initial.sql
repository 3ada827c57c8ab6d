-- Times are Unix milliseconds. `key` is internal and never reused; `id` is what users see.

CREATE TABLE schema_version (
    version INTEGER NOT NULL,
    -- The oldest schema version whose release can still work with this database.
    oldest_reader INTEGER NOT NULL
) STRICT;

CREATE TABLE installation (
    master_key_id BLOB NOT NULL,
    -- Grows with every change that a cache must learn of.
    catalog_version INTEGER NOT NULL
) STRICT;

-- The catalog

CREATE TABLE tenants (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    name TEXT,
    alert_app_key INTEGER,
    created_at INTEGER NOT NULL
) STRICT;

CREATE TABLE event_types (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant_key INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    json_schema TEXT,
    example TEXT,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    UNIQUE (tenant_key, name)
) STRICT;

CREATE TABLE users (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    username TEXT NOT NULL UNIQUE,
    password_hash TEXT NOT NULL,
    role TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;

CREATE TABLE user_tenants (
    user_key INTEGER NOT NULL REFERENCES users ON DELETE CASCADE,
    tenant_key INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,
    PRIMARY KEY (user_key, tenant_key)
) STRICT, WITHOUT ROWID;

CREATE TABLE logins (
    token_hash BLOB PRIMARY KEY,
    user_key INTEGER NOT NULL REFERENCES users ON DELETE CASCADE,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE apps (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant_key INTEGER NOT NULL,
    id TEXT NOT NULL,
    name TEXT,
    -- The catalog version of the last change to the app or to anything of it.
    changed_in INTEGER NOT NULL DEFAULT 0,
    circuit_resets INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    deleted_at INTEGER
) STRICT;
CREATE UNIQUE INDEX apps_by_id ON apps (tenant_key, id) WHERE deleted_at IS NULL;
CREATE INDEX apps_by_change ON apps (changed_in);
CREATE INDEX apps_deleted ON apps (key) WHERE deleted_at IS NOT NULL;

CREATE TABLE tokens (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    token_hash BLOB NOT NULL UNIQUE,
    tenant_key INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,
    app_key INTEGER,
    all_tenants INTEGER NOT NULL,
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    expires_at INTEGER,
    created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX tokens_by_tenant ON tokens (tenant_key);

-- A deleted endpoint keeps its row, without its secrets, because the log names it.
CREATE TABLE endpoints (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    app_key INTEGER NOT NULL,
    failure_count INTEGER NOT NULL DEFAULT 0,
    -- The first failure since the last success.
    failing_since INTEGER,
    profile TEXT NOT NULL,
    -- Separated by spaces.
    event_types TEXT NOT NULL,
    subscribed_type TEXT,
    status TEXT NOT NULL,
    description TEXT,
    internal INTEGER NOT NULL,
    ordering TEXT NOT NULL,
    rate_limit_per_second INTEGER,
    max_concurrency INTEGER,
    body_filter TEXT,
    paused_until INTEGER,
    disable_after_seconds INTEGER,
    revision INTEGER NOT NULL DEFAULT 0,
    reenabled_at INTEGER,
    reenabled_after INTEGER,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    deleted_at INTEGER,
    -- The URL, the secrets and the custom headers, encrypted.
    sealed BLOB
) STRICT;
CREATE UNIQUE INDEX endpoints_by_app ON endpoints (app_key, subscribed_type);

CREATE TABLE history (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    app_key INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    action TEXT NOT NULL,
    endpoint_id TEXT,
    -- Separated by spaces.
    fields TEXT NOT NULL,
    cause TEXT,
    actor_kind TEXT NOT NULL,
    actor_id TEXT,
    actor_name TEXT
) STRICT;
CREATE INDEX history_by_app ON history (app_key, key);

-- The queue

CREATE TABLE pending (
    delivery_key INTEGER PRIMARY KEY,
    endpoint_key INTEGER NOT NULL,
    due_at INTEGER NOT NULL,
    attempt_count INTEGER NOT NULL,
    event_key INTEGER NOT NULL,
    body_len INTEGER NOT NULL,
    -- Deliveries of one line go one at a time, and all but its head are waiting.
    line TEXT,
    -- 0: it may go. 1: it is behind another. 2: it is scheduled, and joins its line when it is due.
    waiting INTEGER NOT NULL,
    -- Its own key, or a later one that it took when it joined its line.
    place INTEGER NOT NULL
) STRICT;
CREATE INDEX pending_by_lane ON pending (endpoint_key, due_at) WHERE waiting = 0;
CREATE INDEX pending_by_line ON pending (endpoint_key, line, waiting, place, due_at)
    WHERE line IS NOT NULL;
CREATE INDEX pending_scheduled ON pending (due_at) WHERE waiting = 2;

-- A closed circuit has no row.
CREATE TABLE circuits (
    app_key INTEGER NOT NULL,
    name TEXT NOT NULL,
    open_until INTEGER NOT NULL,
    PRIMARY KEY (app_key, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE replays (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    app_key INTEGER NOT NULL,
    status TEXT NOT NULL,
    since_at INTEGER NOT NULL,
    until_at INTEGER,
    endpoint_id TEXT,
    event_types TEXT NOT NULL,
    include_succeeded INTEGER NOT NULL,
    -- It has dealt with the events up to `done_key`, and stops at `last_key`.
    done_key INTEGER NOT NULL DEFAULT 0,
    last_key INTEGER NOT NULL,
    event_count INTEGER NOT NULL,
    scanned_count INTEGER NOT NULL DEFAULT 0,
    replayed_count INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX replays_by_app ON replays (app_key);
CREATE INDEX replays_running ON replays (key) WHERE status = 'RUNNING';

-- The log
--
-- Events and deliveries take their keys from one sequence, which is cut into spans of 2^11 keys.
-- The indexes by app lead with the span, so a commit writes a few pages at their end, not one
-- page for each app. A query visits the spans whose times overlap its period.

CREATE TABLE log_spans (
    span INTEGER PRIMARY KEY,
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    -- The newest span's `last_key` is the sequence, so that row is never deleted.
    last_key INTEGER NOT NULL
) STRICT;

-- What each span holds, so that a search passes over those with nothing for it.
CREATE TABLE span_types (
    span INTEGER NOT NULL REFERENCES log_spans ON DELETE CASCADE,
    tenant_key INTEGER NOT NULL,
    type TEXT NOT NULL,
    PRIMARY KEY (span, tenant_key, type)
) STRICT, WITHOUT ROWID;

CREATE TABLE events (
    key INTEGER PRIMARY KEY,
    tenant_key INTEGER NOT NULL,
    app_key INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    type TEXT NOT NULL,
    drop_reason TEXT,
    id TEXT NOT NULL,
    fingerprint BLOB NOT NULL,
    delivery_count INTEGER NOT NULL,
    body_len INTEGER NOT NULL,
    resource_id TEXT,
    -- Set for a test event, which must never reach another endpoint.
    only_endpoint_key INTEGER,
    source_key INTEGER,
    source_event_id TEXT,
    content_type TEXT,
    always_ordered INTEGER NOT NULL,
    deliver_at INTEGER
) STRICT;
CREATE UNIQUE INDEX events_by_id ON events (id, tenant_key);
CREATE INDEX events_by_app ON events (key >> 11, app_key);
CREATE INDEX events_unsent ON events (tenant_key) WHERE drop_reason IS NOT NULL;

CREATE TABLE bodies (
    event_key INTEGER PRIMARY KEY,
    body BLOB NOT NULL
) STRICT;

CREATE TABLE deliveries (
    key INTEGER PRIMARY KEY,
    tenant_key INTEGER NOT NULL,
    app_key INTEGER NOT NULL,
    endpoint_key INTEGER NOT NULL,
    event_key INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    event_type TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    attempt_count INTEGER NOT NULL,
    ended_at INTEGER
) STRICT;
CREATE INDEX deliveries_by_event ON deliveries (event_key);
CREATE INDEX deliveries_by_app ON deliveries (key >> 11, app_key);
CREATE INDEX deliveries_unsent ON deliveries (tenant_key) WHERE reason IS NOT NULL;

CREATE TABLE attempts (
    delivery_key INTEGER NOT NULL,
    number INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,
    callback_url TEXT NOT NULL,
    internal INTEGER NOT NULL,
    response_status INTEGER,
    error_kind TEXT,
    error_message TEXT,
    response_body BLOB,
    PRIMARY KEY (delivery_key, number)
) STRICT, WITHOUT ROWID;

-- Attempts by the hour in which they ended, so that charts need not read the log.
CREATE TABLE totals (
    hour INTEGER NOT NULL,
    app_key INTEGER NOT NULL,
    succeeded INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,
    PRIMARY KEY (hour, app_key)
) STRICT, WITHOUT ROWID;

-- The same for a tenant, once the hour is long over. Commits would all contend for its present row.
CREATE TABLE tenant_totals (
    hour INTEGER NOT NULL,
    tenant_key INTEGER NOT NULL,
    succeeded INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,
    PRIMARY KEY (hour, tenant_key)
) STRICT, WITHOUT ROWID;

-- The inbox

-- A deleted source keeps its row, without its secrets, because its events name it.
CREATE TABLE sources (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    app_key INTEGER NOT NULL,
    scheme TEXT NOT NULL,
    name TEXT,
    pointers TEXT NOT NULL,
    skip_stale INTEGER NOT NULL,
    missed_ids INTEGER NOT NULL DEFAULT 0,
    missed_types INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    deleted_at INTEGER,
    sealed BLOB
) STRICT;
CREATE INDEX sources_by_app ON sources (app_key);

-- The event ids and message ids that each source has seen.
CREATE TABLE inbox_keys (
    name TEXT NOT NULL,
    source_key INTEGER NOT NULL,
    event_key INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (name, source_key)
) STRICT, WITHOUT ROWID;
CREATE INDEX inbox_keys_by_event ON inbox_keys (event_key);

-- The newest that a source has accepted of each resource.
CREATE TABLE resource_ages (
    source_key INTEGER NOT NULL,
    resource_id TEXT NOT NULL,
    -- Digits, since it may not fit in 64 bits.
    version TEXT,
    -- In microseconds.
    occurred_at INTEGER,
    -- When that event was accepted, so that retention can forget the resource.
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (source_key, resource_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX resource_ages_by_time ON resource_ages (seen_at);

CREATE TABLE source_requests (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    source_key INTEGER NOT NULL,
    refused INTEGER NOT NULL,
    received_at INTEGER NOT NULL,
    source_event_id TEXT,
    response_status INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    message TEXT NOT NULL
) STRICT;
CREATE INDEX source_requests_by_source ON source_requests (source_key);
