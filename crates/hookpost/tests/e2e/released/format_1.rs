//! Tests the migration of format 1 records that the release's fixture does not contain.

use super::fixture::SOURCE_SECRET;
use super::{FLAGS, restore, unpack};
use crate::replays::{LONG_AGO, REPLAYS, completed};
use crate::support::*;
use hookpost_verify::{Keyring, Scheme};

async fn upgraded(changes: &str, scheme: Scheme) -> (Server, Source) {
    let (server, facts) = restore(&in_repository("testdata/released/0.1.0"), changes).await;
    let keyring = Keyring::new(scheme, [SOURCE_SECRET]).unwrap();
    (server, Source { path: text(&facts["sourcePath"]).into(), route: String::new(), keyring })
}

async fn is_duplicate(server: &Server, source: &Source, id: &str, body: Value) -> bool {
    let body = body.to_string();
    let headers = source.headers(id, "inbound", body.as_bytes(), std::time::SystemTime::now());
    source.post(server, headers, body).await.is(200)["duplicate"] == true
}

/// Adds a key for the fixture's event `first`, which is version 2 of `order-1`.
fn with_key(name: &str) -> String {
    format!(
        "INSERT INTO inbox_keys SELECT '{name}', source_key, event_key, created_at
         FROM inbox_keys WHERE name = 'e first';"
    )
}

#[tokio::test]
async fn stored_urls_are_encrypted_and_leave_no_trace() {
    let url = "https://example.com/a-secret-of-the-path";
    let changes = format!(
        "UPDATE attempts SET callback_url = '{url}', response_status = 301, error_kind = 'STATUS',
             error_message = 'pointing to {url}/' WHERE response_status = 200;
         WITH RECURSIVE more (n) AS (SELECT 100 UNION ALL SELECT n + 1 FROM more WHERE n < 3000)
         INSERT INTO attempts (delivery_key, number, started_at, duration_ms, callback_url, internal)
         SELECT (SELECT min(delivery_key) FROM attempts), n, 0, 0, '{url}', 0 FROM more;
         DELETE FROM attempts WHERE number > 500"
    );
    let (server, _) = upgraded(&changes, Scheme::Open).await;
    let stored = server.installation.stored_text();
    assert!(!stored.contains("a-secret-of") && !stored.contains("/hook"));
    let sent = &server.read("/deliveries?status=SUCCEEDED").await["items"][0];
    let attempt = &server.ended(text(&sent["eventId"])).await["attempts"][0];
    assert_eq!(attempt["callbackUrl"], url);
    assert_eq!(attempt["error"]["message"], "pointing to https://example.com/****/");
}

#[tokio::test]
async fn an_old_copy_of_a_body_does_not_outlive_the_upgrade_on_sqlite() {
    let changes = "INSERT INTO bodies (event_key, body) VALUES (-1, CAST('left.behind' AS BLOB));
         DELETE FROM bodies WHERE event_key = -1";
    let installation = unpack(&in_repository("testdata/released/0.1.0"), Installation::on(None));
    installation.execute(changes);
    assert!(installation.stored_text().contains("left.behind"));
    let server = Server::of(installation, &FLAGS).await;
    assert!(!server.installation.stored_text().contains("left.behind"));
}

#[tokio::test]
async fn seen_messages_and_ages_are_still_recognised() {
    let (server, source) = upgraded(&with_key("m m1\tinbound\t"), Scheme::Open).await;
    for (resource, expected) in [("order-1", true), ("order-2", false)] {
        let body = json!({"messageId": "m1", "resourceId": resource});
        assert_eq!(is_duplicate(&server, &source, resource, body).await, expected);
    }
    is_duplicate(&server, &source, "old", json!({"resourceId": "order-1", "resourceVersion": 1}))
        .await;
    assert_eq!(server.read("/events?eventId=old").await["items"][0]["dropReason"], "STALE");
}

#[tokio::test]
async fn a_resource_whose_events_have_left_the_log_keeps_its_age() {
    let changes = "INSERT INTO resource_ages
        SELECT source_key, 'pruned', version, occurred_at, seen_at FROM resource_ages";
    let (server, source) = upgraded(changes, Scheme::Open).await;
    is_duplicate(&server, &source, "old", json!({"resourceId": "pruned", "resourceVersion": 1}))
        .await;
    assert_eq!(server.read("/events?eventId=old").await["items"][0]["dropReason"], "STALE");
}

#[tokio::test]
async fn a_seen_unsigned_id_goes_by_its_body_if_the_log_has_that() {
    let changes = "UPDATE sources SET scheme = 'github';
        INSERT INTO inbox_keys SELECT 'e pruned', source_key, 0, created_at
        FROM inbox_keys WHERE name = 'e first'";
    let (server, source) = upgraded(changes, Scheme::Github).await;
    for (id, version, expected) in [("first", 2, true), ("first", 3, false), ("pruned", 4, true)] {
        let body = json!({"resourceId": "order-1", "resourceVersion": version});
        assert_eq!(is_duplicate(&server, &source, id, body).await, expected, "{id} {version}");
    }
}

#[tokio::test]
async fn stored_events_can_be_backfilled() {
    let (server, _) = upgraded("", Scheme::Open).await;
    let receiver = Receiver::answering(200).await;
    let (path, _) =
        server.endpoint(json!({"callbackUrl": receiver.url, "eventTypes": ["inbound"]})).await;
    let backfill = json!({"since": LONG_AGO, "endpointId": id_in(&path), "backfill": true});
    let replay = completed(&server, &server.post(REPLAYS, backfill).await.is(202)).await;
    assert_eq!(replay["replayedCount"], 1);
    assert_eq!(receiver.request(1).await.header("Hookpost-Source-Event-Id"), Some("first"));
}
