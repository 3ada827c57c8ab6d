-- Rows for every table of storage format 1. The test replaces each name in angle brackets with a
-- literal. Keys of the catalog are assigned by the database, counting from 1.

INSERT INTO schema_version VALUES (1, 1);
INSERT INTO installation VALUES (<key id>, 15);

INSERT INTO tenants (id, name, alert_app_key, created_at) VALUES ('default', 'Main', 2, 100);
INSERT INTO apps (tenant_key, id, name, circuit_resets, created_at)
VALUES (1, 'shop', '商店', 3, 101), (1, 'alerts', NULL, 0, 102);
INSERT INTO event_types (tenant_key, name, description, json_schema, example, created_at, updated_at)
VALUES (1, 'order.paid', 'Paid', '{"required": ["n"]}', '{"n":1.50}', 103, 104);

INSERT INTO users (username, password_hash, role, created_at) VALUES ('dev', 'hash', 'developer', 105);
INSERT INTO user_tenants VALUES (1, 1);
INSERT INTO logins (token_hash, user_key, expires_at) VALUES (<login hash>, 1, 106);
INSERT INTO tokens (id, token_hash, tenant_key, app_key, all_tenants, role, name, expires_at, created_at)
VALUES ('tok_app', <app token hash>, 1, 1, 0, 'portal', 'Portal', 900, 107),
    ('tok_all', <admin token hash>, 1, NULL, 1, 'admin', 'Admin', NULL, 108);

INSERT INTO endpoints (id, app_key, failure_count, failing_since, profile, event_types,
    subscribed_type, status, description, internal, ordering, rate_limit_per_second, max_concurrency,
    body_filter, paused_until, disable_after_seconds, revision, created_at, updated_at, sealed)
VALUES ('ep_controls', 1, 2, 1010, 'standard', 'order.* inbound', NULL, 'ACTIVE', 'Every control', 1,
        'RESOURCE', 50, 4, <filter>, 1798200000123, 3600, 7, 110, 111, <ep_controls>),
    ('ep_plain', 1, 0, NULL, 'open', 'order.paid', 'order.paid', 'DISABLED', NULL, 0,
        'NONE', NULL, NULL, NULL, NULL, NULL, 0, 112, 112, <ep_plain>);
INSERT INTO history (app_key, created_at, action, endpoint_id, fields, cause, actor_kind, actor_id,
    actor_name)
VALUES (1, 111, 'ENDPOINT_CREATED', 'ep_controls', 'filter ordering', NULL, 'TOKEN', 'tok_all', 'Admin');
INSERT INTO circuits (app_key, name, open_until) VALUES (1, 'ep_controls', 2000);

INSERT INTO sources (id, app_key, scheme, name, pointers, skip_stale, missed_ids, missed_types,
    created_at, sealed)
VALUES ('src_1', 1, 'wk', 'Partner', '{"eventId":"/id"}', 1, 4, 5, 120, <src_1>);
INSERT INTO source_requests (source_key, refused, received_at, source_event_id, response_status,
    outcome, message)
VALUES (1, 0, 1030, 'first', 200, 'DUPLICATE', 'seen before');
INSERT INTO inbox_keys (name, source_key, event_key, created_at) VALUES ('e first', 1, 3, 1020);
INSERT INTO resource_ages (source_key, resource_id, version, occurred_at, seen_at)
VALUES (1, 'order-1', '170141183460469231731687303715884105727', NULL, 1020);

INSERT INTO events (key, tenant_key, app_key, created_at, type, id, fingerprint, delivery_count,
    body_len, resource_id, source_key, source_event_id, content_type, always_ordered)
VALUES (1, 1, 1, 1000, 'order.paid', 'published', <fingerprint>, 1, 11, NULL, NULL, NULL, NULL, 0),
    (3, 1, 1, 1020, 'inbound', 'received', <fingerprint>, 1, 11, 'order-1', 1, 'first', 'text/plain', 1);
INSERT INTO bodies (event_key, body) VALUES (1, <body>), (3, <body>);
INSERT INTO deliveries (key, tenant_key, app_key, endpoint_key, event_key, created_at, event_type,
    status, reason, attempt_count, ended_at)
VALUES (2, 1, 1, 1, 1, 1000, 'order.paid', 'FAILED', 'FINAL_STATUS', 1, 1010),
    (4, 1, 1, 1, 3, 1020, 'inbound', 'PENDING', NULL, 0, NULL);
INSERT INTO attempts (delivery_key, number, started_at, duration_ms, callback_url, internal,
    response_status, error_kind, error_message, response_body)
VALUES (2, 1, 1003, 7, 'https://example.com/earlier', 1, 400, 'STATUS', 'it answered 400', <body>);
INSERT INTO pending (delivery_key, endpoint_key, due_at, attempt_count, event_key, body_len, line,
    waiting, place)
VALUES (4, 1, 1020, 0, 3, 11, 'order-1', 0, 4);

INSERT INTO replays (id, app_key, status, since_at, until_at, endpoint_id, event_types,
    include_succeeded, done_key, last_key, event_count, scanned_count, replayed_count, created_at)
VALUES ('rpl_1', 1, 'COMPLETED', 500, 1500, 'ep_controls', 'order.*', 1, 3, 3, 2, 2, 1, 1600);
INSERT INTO tenant_totals VALUES (0, 1, 7, 2, 90);
INSERT INTO totals VALUES (3600000, 1, 1, 3, 13);
