-- Insert a row in your own transaction, and `hookpost outbox run` publishes it.
CREATE TABLE IF NOT EXISTS {table} (
    -- The fields of a publish request. Set app_id, event_type, and either data or body.
    app_id text NOT NULL,
    event_type text NOT NULL,
    -- These two are json, because jsonb would change their bytes.
    data json,
    body json,
    event_id text,
    message_id text,
    resource_id text,
    resource_version bigint,
    occurred_at timestamptz,
    deliver_at timestamptz,
    channels text[],

    -- Leave the other columns to the relay.
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    nonce uuid NOT NULL DEFAULT gen_random_uuid(),
    created_at timestamptz NOT NULL DEFAULT clock_timestamp() CHECK (isfinite(created_at)),
    -- Why the server has refused the row. Set it to null to have the row tried again.
    error text
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);

CREATE INDEX IF NOT EXISTS {index} ON {table} (id) WHERE error IS NULL;

-- Wakes the relay when a transaction commits.
CREATE OR REPLACE FUNCTION {function}() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NOTIFY {channel};
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER wake_relay AFTER INSERT OR UPDATE OF error ON {table}
    FOR EACH STATEMENT EXECUTE FUNCTION {function}();
