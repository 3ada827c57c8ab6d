//! Erasing the content of events.

use crate::support::*;
use std::sync::Arc;

const NAME: &str = "erase.me@example.org";

async fn completed(api: &Api, started: &Value) -> Value {
    let path = format!("/erasures/{}", text(&started["erasureId"]));
    eventually("the erasure", async || {
        Some(api.read(&path).await).filter(|it| it["status"] == "COMPLETED")
    })
    .await
}

/// Returns how many events were erased.
async fn erase(api: &Api, request: Value) -> Value {
    completed(api, &api.post("/erasures", request).await.is(202)).await["count"].take()
}

fn assert_is_gone(installation: &Arc<Installation>) {
    assert!(!installation.stored_text().contains(NAME), "the text is still stored");
}

#[tokio::test]
async fn an_erasure_removes_content_cancels_what_is_pending_and_keeps_the_log() {
    let server = Server::dev().await;
    let reply = response(200, &format!("X-User: {NAME}\r\n"), format!("thanks, {NAME}").as_bytes());
    let receiver = Receiver::acting([Act::Write(reply)]).await;
    let code = "const handler = (it) => ({ payload: { to: it.payload.data } })";
    server.endpoint(json!({"callbackUrl": receiver.url, "transformation": {"code": code}, "eventTypes": ["sent"]})).await;
    server.paused_endpoint(json!({"eventTypes": ["waits"], "ordering": "ENDPOINT"})).await;
    let event = |id: &str, kind: &str, resource: &str, data: &str| json!({"eventId": id, "eventType": kind, "resourceId": resource, "data": data});
    let events = [
        event("1", "sent", "u1", NAME),
        event("2", "waits", "u1", NAME),
        event("3", "waits", "u2", "kept"),
    ];
    for event in &events {
        server.publish_to("shop", event).await.is(202);
    }
    server.ended("1").await;

    let counted =
        server.post("/erasures", json!({"resourceId": "u1", "dryRun": true})).await.is(200);
    assert_eq!((&counted["count"], &counted["dryRun"]), (&json!(2), &json!(true)));
    assert!(server.installation.stored_text().contains(NAME));
    assert_eq!(erase(&server, json!({"appId": "shop", "resourceId": "u1"})).await, 2);

    assert_is_gone(&server.installation);
    let sent = server.ended("1").await;
    assert_eq!((text(&sent["status"]), sent["erasedAt"].is_string()), ("SUCCEEDED", true));
    let attempt = &sent["attempts"][0];
    assert_eq!(attempt["responseStatus"], 200);
    for field in ["request", "requestHeaders", "responseHeaders", "responseBody"] {
        assert_eq!(attempt[field], Value::Null, "{field}");
    }
    assert_eq!(server.ended("2").await["reason"], "CANCELLED");
    assert_eq!(column(&server.read("/deliveries?status=PENDING").await, "eventId"), ["3"]);
    assert_mentions(&run(&server, "event body 3").await, "kept");

    server.get("/apps/shop/events/1/body").await.refuses(409_011, None);
    server.post("/apps/shop/events/1/replay", json!({})).await.refuses(409_011, None);
    let all = json!({"since": "2020-01-01T00:00:00Z", "includeSucceeded": true, "dryRun": true});
    assert_eq!(server.post("/apps/shop/replays", all).await.is(200)["count"], 0);
    assert_eq!(server.publish_to("shop", &events[0]).await.json()["duplicate"], true);
    assert_eq!(receiver.count(), 1);
    assert_eq!(erase(&server, json!({"eventIds": ["1", "unknown"]})).await, 0);
    assert_eq!(column(&server.read("/erasures").await, "selectedBy"), ["eventIds", "resourceId"]);
}

#[tokio::test]
async fn a_text_is_erased_wherever_it_is_even_from_an_attempt_in_flight() {
    let server = Server::dev().await;
    let mentions = Receiver::acting([Act::Write(response(200, "", NAME.as_bytes()))]).await;
    let slow = Receiver::acting([Act::Held(500)]).await;
    server.endpoint(json!({"callbackUrl": mentions.url, "eventTypes": ["answered"]})).await;
    server.endpoint(json!({"callbackUrl": slow.url, "eventTypes": ["slow"]})).await;
    server.ended(&server.publish("answered").await).await;
    server
        .publish_to("shop", json!({"eventId": "slow", "eventType": "slow", "data": NAME}))
        .await
        .is(202);
    slow.request(1).await;
    let large = format!("{0}{NAME}{0}", "x".repeat(50_000));
    server.publish_to("shop", json!({"eventType": "a", "data": large})).await.is(202);
    server
        .publish_to("shop", json!({"eventType": "a", "body": {}, "resourceId": NAME}))
        .await
        .is(202);
    let source = Source::create(&server, "wk", json!({})).await;
    let inbound = json!({"eventId": "in-1", "eventType": "a", "user": NAME});
    source.send(&server, &inbound).await.is(200);
    server.create_app("other").await;
    server.publish_to("other", json!({"eventType": "a", "data": "other"})).await.is(202);

    assert_eq!(
        erase(&server, json!({"appId": "shop", "contains": format!("{NAME}\r\n")})).await,
        4
    );
    slow.release();
    source.send(&server, &inbound).await.is(200);
    assert_eq!(server.metric("hookpost_duplicate_events_total").await, 1.0);
    assert_eq!(server.ended("slow").await["reason"], "CANCELLED");
    let installation = server.restart(&["--dev"]).await.installation;
    assert_is_gone(&installation);
    assert_eq!(slow.count(), 1);
}

#[tokio::test]
async fn an_erasure_takes_a_number_as_a_resource_and_finds_a_text_in_channels() {
    let server = Server::dev().await;
    let numbered = json!({"eventType": "a", "data": 1, "resourceId": 4711});
    server.publish_to("shop", numbered).await.is(202);
    assert_eq!(erase(&server, json!({"resourceId": 4711})).await, 1);
    server.post("/erasures", json!({"resourceId": 1.5})).await.refuses(400_001, Some("resourceId"));

    let labelled = json!({"eventType": "a", "data": 1, "channels": ["all", "user:erase.me"]});
    server.publish_to("shop", labelled).await.is(202);
    assert_eq!(erase(&server, json!({"contains": "all user"})).await, 0);
    assert_eq!(erase(&server, json!({"contains": "erase.me"})).await, 1);
    assert_eq!(server.read("/events").await["items"][0]["channels"], json!(["all"]));
    assert!(!server.installation.stored_text().contains("erase.me"));
}

#[tokio::test]
async fn an_erasure_survives_a_crash_and_counts_each_event_once() {
    let server = Server::dev().await;
    server.paused_endpoint(json!({})).await;
    let event = |data: &str| json!({"appId": "shop", "eventType": "a", "data": data});
    let count = sized(3, 100) * 500;
    for _ in 0..count / 500 {
        let pairs = std::iter::repeat_n([event(NAME), event("kept")], 500);
        server.publish_batch(pairs.flatten().collect()).await.is(202);
    }
    let started = server.post("/erasures", json!({"contains": NAME})).await.is(202);
    let path = format!("/erasures/{}", text(&started["erasureId"]));
    eventually("the first step", async || (server.read(&path).await["count"] != 0).then_some(()))
        .await;

    let server = server.crash_and_restart().await;
    assert_eq!(completed(&server, &started).await["count"], count);
    assert_is_gone(&server.installation);
    assert_eq!(server.read("/backlog").await["items"][0]["pendingCount"], count);
}

#[tokio::test]
async fn an_erasure_stays_in_its_scope_and_refuses_what_is_unclear() {
    let server = Server::dev().await;
    server.create_app("other").await;
    server.post("/tenants", json!({"tenantId": "second"})).await.is(201);
    let second = server.in_tenant(Some("second"));
    second.create_app("shop").await;
    for (api, app, id) in
        [(&server.api, "shop", "1"), (&server.api, "other", "2"), (&second, "shop", "1")]
    {
        api.publish_to(app, json!({"eventId": id, "eventType": "a", "data": 1})).await.is(202);
    }
    for (request, code, field) in [
        (json!({}), 400_004, None),
        (json!({"resourceId": "a", "contains": "abc"}), 400_001, None),
        (json!({"contains": " a "}), 400_001, Some("contains")),
        (json!({"resourceId": ""}), 400_001, Some("resourceId")),
        (json!({"eventIds": []}), 400_001, Some("eventIds")),
        (json!({"appId": "none", "eventIds": ["1"]}), 404_003, Some("appId")),
    ] {
        server.post("/erasures", request).await.refuses(code, field);
    }

    let limited = server.token(json!({"role": "developer", "appId": "shop"})).await;
    limited.post("/erasures", json!({"eventIds": ["2"]})).await.refuses(403_002, None);
    assert_eq!(erase(&limited, json!({"appId": "shop", "eventIds": ["1", "2"]})).await, 1);
    second.get("/apps/shop/events/1/body").await.is(200);
    server.paused_endpoint(json!({"internal": true})).await;
    limited
        .post("/erasures", json!({"appId": "shop", "eventIds": ["1"]}))
        .await
        .refuses(403_003, None);

    limited.svix("DELETE", "/app/shop/msg/1/content", Value::Null).await.is(403);
    limited.patch("/apps/shop", json!({"retention": "1s"})).await.refuses(403_003, None);

    let unconfirmed = Process::fails(&mut command(&server, "erasure start --event 2")).await;
    assert_mentions(&unconfirmed, "erase for good: 1");
    assert_eq!(json_of(&server, "erasure start --event 2 --yes").await["count"], 1);
    assert_eq!(items(&limited.read("/erasures").await).len(), 1);
}

#[tokio::test]
async fn a_text_that_retention_removed_earlier_is_gone_too() {
    let (server, receiver) = (Server::dev().await, Receiver::answering(200).await);
    server.endpoint(json!({"callbackUrl": receiver.url, "eventTypes": ["sent"]})).await;
    server.patch("/apps/shop", json!({"bodyRetention": "1s"})).await.is(200);
    let event =
        json!({"eventId": "1", "eventType": "sent", "resourceId": NAME, "data": NAME.repeat(700)});
    server.publish_to("shop", event).await.is(202);
    server.delivery_when("1", |delivery| delivery["erasedAt"].is_string()).await;
    // Each of these ends at the start of a page that SQLite uses again.
    for len in (3900..4300).step_by(25) {
        server.publish_to("shop", json!({"eventType": "a", "body": "x".repeat(len)})).await.is(202);
    }
    assert_eq!(erase(&server, json!({"contains": NAME})).await, 1);
    assert_is_gone(&server.installation);
}

#[tokio::test]
async fn after_a_full_disk_an_erasure_completes_only_with_a_rewrite() {
    let mut server = Server::with_shop(Installation::sqlite(), &["--dev"]).await;
    let event = json!({"eventType": "a", "data": NAME});
    server.publish_to("shop", event).await.is(202);
    server.process.terminate().await;
    // This is what a deletion on a full disk leaves: the mark, and bytes behind a row's end.
    server.installation.execute(&format!(
        "PRAGMA user_version = 1; PRAGMA secure_delete = OFF;
         INSERT INTO bodies (event_key, body) VALUES (-1, CAST('{}' AS BLOB));
         DELETE FROM bodies WHERE event_key = -1",
        NAME.repeat(50)
    ));
    let server = Server::of(server.installation.clone(), &["--dev"]).await;
    let started = server.post("/erasures", json!({"contains": NAME})).await.is(202);
    let has_asked = async || server.process.stderr().contains("restart the server").then_some(());
    eventually("the warning", has_asked).await;
    assert_eq!(server.read("/erasures").await["items"][0]["status"], "WIPING");

    let server = server.restart(&["--dev"]).await;
    completed(&server, &started).await;
    assert_is_gone(&server.installation);
}
