-- The URLs that attempts went to. They may contain secrets, so each is stored once, encrypted.

CREATE TABLE endpoint_urls (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The endpoint's id.
    id TEXT NOT NULL,
    app_key INTEGER NOT NULL,
    -- When the endpoint was deleted or got another URL.
    retired_at INTEGER,
    sealed BLOB NOT NULL
) STRICT;

INSERT INTO endpoint_urls (key, id, app_key, retired_at, sealed)
SELECT c.key, e.id, e.app_key,
    CASE WHEN c.callback_url IS NOT NULL THEN unixepoch() * 1000 END, c.sealed
FROM clear_urls c JOIN endpoints e ON e.key = c.endpoint_key WHERE c.sealed IS NOT NULL;

ALTER TABLE endpoints ADD COLUMN url_key INTEGER NOT NULL DEFAULT 0;
UPDATE endpoints SET url_key = coalesce((SELECT key FROM clear_urls
    WHERE endpoint_key = endpoints.key AND callback_url IS NULL AND sealed IS NOT NULL), 0);

-- The table is rebuilt, because dropping a column would leave its text in the files.
CREATE TABLE new_attempts (
    delivery_key INTEGER NOT NULL,
    number INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,
    url_key INTEGER NOT NULL,
    internal INTEGER NOT NULL,
    response_status INTEGER,
    error_kind TEXT,
    error_message TEXT,
    response_body BLOB,
    PRIMARY KEY (delivery_key, number)
) STRICT, WITHOUT ROWID;

INSERT INTO new_attempts
SELECT a.delivery_key, a.number, a.started_at, a.duration_ms, c.key, a.internal,
    a.response_status, a.error_kind, a.error_message, a.response_body
FROM attempts a CROSS JOIN deliveries d CROSS JOIN clear_urls c
WHERE d.key = a.delivery_key AND c.endpoint_key = d.endpoint_key
    AND c.callback_url = a.callback_url;

PRAGMA secure_delete = ON;
DROP TABLE attempts;
DROP TABLE clear_urls;
ALTER TABLE new_attempts RENAME TO attempts;

-- Recovery after an outage

ALTER TABLE endpoints DROP COLUMN reenabled_at;
ALTER TABLE endpoints DROP COLUMN reenabled_after;
-- The `failing_since` of the outage that an alert has reported, until its end is reported too.
ALTER TABLE endpoints ADD COLUMN reported_outage INTEGER;
-- Whether an attempt has succeeded since that alert.
ALTER TABLE endpoints ADD COLUMN has_recovered INTEGER NOT NULL DEFAULT 0;
CREATE INDEX endpoints_failing ON endpoints (failing_since)
    WHERE failing_since IS NOT NULL AND reported_outage IS NULL AND status = 'ACTIVE'
        AND deleted_at IS NULL;
CREATE INDEX endpoints_recovered ON endpoints (key) WHERE has_recovered = 1;

ALTER TABLE replays ADD COLUMN backfill INTEGER NOT NULL DEFAULT 0;
ALTER TABLE replays ADD COLUMN hides_internal INTEGER NOT NULL DEFAULT 0;
-- The replay reads the log as it was at this time.
ALTER TABLE replays ADD COLUMN as_of INTEGER NOT NULL DEFAULT 0;
UPDATE replays SET as_of = created_at;

-- The bulk replay that created the delivery.
ALTER TABLE deliveries ADD COLUMN replay_key INTEGER;
CREATE INDEX deliveries_by_replay ON deliveries (replay_key) WHERE replay_key IS NOT NULL;

-- Inbound events

ALTER TABLE sources ADD COLUMN deduplicate_by_body INTEGER NOT NULL DEFAULT 0;
-- The sender's own headers, for an inbound event.
ALTER TABLE bodies ADD COLUMN headers BLOB;

-- The de-duplication key of a message id ends with the id of its resource.
UPDATE inbox_keys
SET name = name || char(9) || coalesce((SELECT resource_id FROM events WHERE key = event_key), '')
WHERE name >= 'm ' AND name < 'm!';

-- The newest event of each resource that a source has routed to each endpoint.
CREATE TABLE routed_ages (
    source_key INTEGER NOT NULL,
    resource_id TEXT NOT NULL,
    endpoint_key INTEGER NOT NULL,
    -- Events that were dropped because the endpoint was disabled have a row of their own.
    while_disabled INTEGER NOT NULL,
    -- The version is stored as digits, because it may not fit in 64 bits.
    version TEXT,
    -- In microseconds.
    occurred_at INTEGER,
    -- When that event was accepted, so that retention can forget the resource.
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (source_key, resource_id, endpoint_key, while_disabled)
) STRICT, WITHOUT ROWID;
CREATE INDEX routed_ages_by_time ON routed_ages (seen_at);
CREATE INDEX events_by_resource ON events (source_key, resource_id, key) WHERE always_ordered = 1;

-- A resource's stored version goes to each endpoint that got its last event that was not stale.
INSERT INTO routed_ages
SELECT DISTINCT a.source_key, a.resource_id, d.endpoint_key, 0, a.version, a.occurred_at, a.seen_at
FROM (
    SELECT source_key, resource_id, max(key) AS key FROM events
    WHERE always_ordered = 1 AND coalesce(drop_reason, '') <> 'STALE'
    GROUP BY source_key, resource_id
) AS newest
JOIN resource_ages a ON a.source_key = newest.source_key AND a.resource_id = newest.resource_id
JOIN deliveries d ON d.event_key = newest.key
WHERE coalesce(d.reason, '') <> 'FILTERED';

-- If retention has removed its events, it goes to every endpoint of the source's app.
INSERT INTO routed_ages
SELECT a.source_key, a.resource_id, p.key, 0, a.version, a.occurred_at, a.seen_at
FROM resource_ages a
JOIN sources s ON s.key = a.source_key
JOIN endpoints p ON p.app_key = s.app_key AND p.deleted_at IS NULL
WHERE NOT EXISTS (
    SELECT 1 FROM events e
    WHERE e.source_key = a.source_key AND e.resource_id = a.resource_id AND e.always_ordered = 1
        AND coalesce(e.drop_reason, '') <> 'STALE'
);

DROP TABLE resource_ages;

-- Pages that were freed earlier may still have URLs. Filling them and freeing them again wipes them.
CREATE TABLE filler AS
WITH RECURSIVE filled (pages) AS (
    SELECT 0 UNION ALL
    SELECT pages + 16 FROM filled WHERE pages < (SELECT freelist_count FROM pragma_freelist_count))
SELECT zeroblob(16 * 4096) FROM filled;
DROP TABLE filler;
PRAGMA secure_delete = FAST;
