-- An endpoint's controls become one JSON object, so that a new control needs no migration. A
-- control that is missing from the object has its default. The column is not `jsonb`, which would
-- rewrite the filter's white space and numbers.

ALTER TABLE endpoints ADD COLUMN controls TEXT NOT NULL DEFAULT '{}';

-- `concat_ws` skips the controls that are null. A time is written in RFC 3339, which runs from the
-- year 0000 to 9999. PostgreSQL calls the first of those 1 BC.
UPDATE endpoints SET controls = '{' || concat_ws(',',
    '"rateLimitPerSecond":' || rate_limit_per_second,
    '"maxConcurrency":' || max_concurrency,
    '"filter":' || body_filter,
    '"pausedUntil":"' || (
        SELECT CASE WHEN utc < '0001-01-01' THEN '0000' ELSE to_char(utc, 'YYYY') END
            || to_char(utc, '-MM-DD"T"HH24:MI:SS.') || to_char(ms, 'FM000') || 'Z"'
        FROM least(paused_until, 253402300799999) AS clamped (at),
            LATERAL (SELECT (at % 1000 + 1000) % 1000 AS ms) AS fraction,
            LATERAL (SELECT to_timestamp((at - ms) / 1000) AT TIME ZONE 'UTC' AS utc) AS whole
        WHERE paused_until IS NOT NULL
    ),
    '"disableAfterSeconds":' || disable_after_seconds
) || '}';

ALTER TABLE endpoints
    DROP COLUMN rate_limit_per_second,
    DROP COLUMN max_concurrency,
    DROP COLUMN body_filter,
    DROP COLUMN paused_until,
    DROP COLUMN disable_after_seconds;
