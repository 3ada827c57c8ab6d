//! Inbound events that only look like repeats, or look stale, are forwarded.

use crate::inbox::forwarding;
use crate::replays::{LONG_AGO, completed};
use crate::support::*;
use std::time::SystemTime;

/// Returns whether the request was treated as a duplicate.
async fn send(api: &Api, source: &Source, id: &str, event_type: &str, body: Value) -> bool {
    let body = body.to_string();
    let headers = source.headers(id, event_type, body.as_bytes(), SystemTime::now());
    source.post(api, headers, body).await.is(200)["duplicate"] == true
}

#[tokio::test]
async fn only_open_goes_by_the_message_id_and_only_with_its_type_and_resource() {
    let (server, receiver) = forwarding().await;
    for (scheme, event_type, resources, is_duplicate) in [
        ("standard", "a", ["r", "r"], false),
        ("wk", "a", ["r", "r"], false),
        ("open", "a", ["r", "r"], true),
        ("open", "a", ["", ""], true),
        ("open", "a", ["r", "other"], false),
        ("open", "a", ["r", ""], false),
        ("open", "", ["r", "r"], false),
    ] {
        let source = Source::create(&server, scheme, json!({})).await;
        let mut answers = Vec::new();
        for (id, resource) in ["sent", "failed"].into_iter().zip(resources) {
            let body = json!({"eventId": id, "eventType": event_type, "messageId": "m1", "resourceId": resource});
            answers.push(send(&server, &source, id, event_type, body).await);
        }
        assert_eq!(answers, [false, is_duplicate], "{scheme} {event_type} {resources:?}");
    }
    server.nothing_is_pending().await;
    assert_eq!(receiver.count(), 12);
}

#[tokio::test]
async fn a_resource_or_a_version_of_any_json_type_tells_messages_apart() {
    let server = Server::dev().await;
    for field in ["resourceId", "resourceVersion"] {
        let source = Source::create(&server, "open", json!({})).await;
        let values = json!([null, {"id": 1}, {"id": 2}, [1], true, {"id": 2}, ""]);
        let mut answers = Vec::new();
        for (number, value) in values.as_array().unwrap().iter().enumerate() {
            let id = format!("e{number}");
            let body = json!({"eventId": id, "eventType": "a", "messageId": "m1", field: value});
            answers.push(send(&server, &source, &id, "a", body).await);
        }
        assert_eq!(answers, [false, false, false, false, false, true, true], "{field}");
    }
}

#[tokio::test]
async fn an_unsigned_id_is_repeated_only_with_its_body() {
    let server = Server::dev().await;
    for (scheme, is_signed) in
        [("github", false), ("shopify", false), ("stripe", true), ("standard", true)]
    {
        let source = Source::create(&server, scheme, json!({})).await;
        let mut answers = Vec::new();
        for number in [1, 2, 1, 2] {
            answers.push(
                send(&server, &source, scheme, "a", json!({"id": scheme, "n": number})).await,
            );
        }
        assert_eq!(answers, [false, is_signed, true, true], "{scheme}");
        let found = server.read(&format!("/events?eventId={scheme}")).await;
        assert_eq!(items(&found).len(), if is_signed { 1 } else { 2 });
    }
    assert_eq!(server.read("/events?eventId=git").await["items"], json!([]));
}

#[tokio::test]
async fn a_body_with_no_id_is_a_repeat_only_if_the_source_says_so() {
    let (server, receiver) = forwarding().await;
    let source = Source::create(&server, "wk", json!({})).await;
    for (by_body, expected) in
        [(false, [false, false]), (true, [false, true]), (false, [false, false])]
    {
        let patched = server.patch(&source.route, json!({"deduplicateByBody": by_body})).await;
        assert_eq!(patched.is(200)["deduplicateByBody"], by_body);
        for is_duplicate in expected {
            assert_eq!(send(&server, &source, "", "", json!({"beat": true})).await, is_duplicate);
        }
    }
    receiver.request(5).await;
    let found = server.read(&format!("/events?eventId={}", receiver.source_event_ids()[0])).await;
    assert_eq!(items(&found).len(), 5);
}

#[tokio::test]
async fn an_event_is_stale_only_for_an_endpoint_that_was_routed_a_newer_one() {
    let (server, all) = forwarding().await;
    let (creates, filtered) = (Receiver::answering(200).await, Receiver::answering(200).await);
    server.endpoint(json!({"callbackUrl": creates.url, "eventTypes": ["orders.create"]})).await;
    server.endpoint(json!({"callbackUrl": filtered.url, "filter": {"v": 1}})).await;
    let fields =
        json!({"skipStale": true, "pointers": {"resourceId": "/id", "resourceVersion": "/v"}});
    let source = Source::create(&server, "shopify", fields).await;
    send(&server, &source, "updated", "orders/updated", json!({"id": 7, "v": 2})).await;
    send(&server, &source, "created", "orders/create", json!({"id": 7, "v": 1})).await;
    server.nothing_is_pending().await;

    let got = [&all, &creates, &filtered].map(Receiver::source_event_ids);
    assert_eq!(got, [["updated"], ["created"], ["created"]]);
    let event = &server.read("/events?eventId=created").await["items"][0];
    let event = server.read(&format!("/apps/shop/events/{}", text(&event["eventId"]))).await;
    assert_eq!(
        (&event["dropReason"], &event["deliveries"][0]["reason"]),
        (&Value::Null, &json!("STALE"))
    );
}

#[tokio::test]
async fn what_a_disabled_endpoint_missed_is_recovered_in_order_and_hides_nothing() {
    let (server, receiver) = (Server::dev().await, Receiver::answering(200).await);
    let path = server.wk_endpoint(&receiver.url).await;
    let source = Source::create(&server, "wk", json!({"skipStale": true})).await;
    for (status, version) in [("DISABLED", 3), ("DISABLED", 2), ("ACTIVE", 1)] {
        server.patch(&path, json!({"status": status})).await.is(200);
        let body = json!({"eventId": version, "resourceId": 7, "resourceVersion": version});
        send(&server, &source, "", "", body).await;
    }
    let recovering = server.post(&format!("{path}/recover"), json!({"since": LONG_AGO})).await;
    completed(&server, &recovering.is(202)).await;
    server.nothing_is_pending().await;
    assert_eq!(receiver.source_event_ids(), ["1", "3"]);
}

#[tokio::test]
async fn a_backfill_skips_a_stale_event_only_for_an_endpoint_that_gets_the_newer_one() {
    let (server, _receiver) = forwarding().await;
    let fields =
        json!({"skipStale": true, "pointers": {"resourceId": "/id", "resourceVersion": "/v"}});
    let source = Source::create(&server, "shopify", fields).await;
    send(&server, &source, "updated", "orders/updated", json!({"id": 7, "v": 2})).await;
    send(&server, &source, "created", "orders/create", json!({"id": 7, "v": 1})).await;
    for (mut fields, expected) in [
        (json!({}), "updated"),
        (json!({"eventTypes": ["orders.create"]}), "created"),
        (json!({"filter": {"v": 1}}), "created"),
    ] {
        let receiver = Receiver::answering(200).await;
        fields["callbackUrl"] = json!(receiver.url);
        let (path, _) = server.endpoint(fields).await;
        let backfill = json!({"since": LONG_AGO, "endpointId": id_in(&path), "backfill": true});
        for _ in 0..2 {
            completed(&server, &server.post("/apps/shop/replays", backfill.clone()).await.is(202))
                .await;
            server.nothing_is_pending().await;
            assert_eq!(receiver.source_event_ids(), [expected]);
        }
    }
}
