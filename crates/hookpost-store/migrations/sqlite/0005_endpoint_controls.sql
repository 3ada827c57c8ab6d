-- An endpoint's controls become one JSON object, so that a new control needs no migration. A
-- control that is missing from the object has its default.

ALTER TABLE endpoints ADD COLUMN controls TEXT NOT NULL DEFAULT '{}';

-- The object is concatenated, because the JSON functions would reformat the filter. `concat_ws`
-- skips the controls that are null. A time is written in RFC 3339, which ends with the year 9999.
UPDATE endpoints SET controls = '{' || concat_ws(',',
    '"rateLimitPerSecond":' || rate_limit_per_second,
    '"maxConcurrency":' || max_concurrency,
    '"filter":' || body_filter,
    '"pausedUntil":"' || (
        SELECT strftime('%Y-%m-%dT%H:%M:%S', (at - ms) / 1000, 'unixepoch') || printf('.%03dZ"', ms)
        FROM (
            SELECT at, (at % 1000 + 1000) % 1000 AS ms
            FROM (SELECT min(paused_until, 253402300799999) AS at)
        )
    ),
    '"disableAfterSeconds":' || disable_after_seconds
) || '}';

ALTER TABLE endpoints DROP COLUMN rate_limit_per_second;
ALTER TABLE endpoints DROP COLUMN max_concurrency;
ALTER TABLE endpoints DROP COLUMN body_filter;
ALTER TABLE endpoints DROP COLUMN paused_until;
ALTER TABLE endpoints DROP COLUMN disable_after_seconds;
