//! An endpoint's and an event's delivery controls, from the receiver's side. Their exact timing is
//! tested on the scheduler's virtual clock.

use crate::support::*;
use std::time::Duration;

async fn controlled(act: Act, mut controls: Value) -> (Server, Receiver, String) {
    let (server, receiver) = (Server::dev().await, Receiver::acting([act]).await);
    (controls["callbackUrl"], controls["profile"]) = (json!(receiver.url), json!("wk"));
    let (path, _) = server.endpoint(controls).await;
    (server, receiver, path)
}

fn batch(count: usize) -> Vec<Value> {
    vec![json!({"appId": "shop", "eventType": "a", "data": 1}); count]
}

#[tokio::test]
async fn controls_are_off_until_set_and_are_checked_when_saved() {
    let (server, _receiver, path) = controlled(Act::Status(200), json!({})).await;
    let set = json!({"rateLimitPerSecond": 5, "maxConcurrency": 2, "filter": {"data": {"n": 1}},
        "pausedUntil": "2030-01-01T00:00:00.000Z", "disableAfterSeconds": 60});
    let before = server.read(&path).await;
    let saved = server.patch(&path, set.clone()).await.is(200);
    let written_back = server.patch(&path, saved).await.is(200);
    for field in keys(&set) {
        assert_eq!((&before[field], &written_back[field]), (&Value::Null, &set[field]));
        assert_eq!(server.patch(&path, json!({field: null})).await.is(200)[field], Value::Null);
        for wrong in [json!(0), json!(-1), json!("soon"), json!(1u64 << 40)] {
            server.patch(&path, json!({field: wrong})).await.refuses(400001, Some(field));
        }
    }
    let misspelt = json!({"filter": {"data": {"n": {"$ge": 1}}}});
    server.patch(&path, misspelt).await.refuses(400001, Some("filter.data.n.$ge"));
}

#[tokio::test]
async fn no_more_than_the_concurrency_is_in_flight() {
    let (server, receiver, _) = controlled(Act::Held(200), json!({"maxConcurrency": 3})).await;
    server.publish_batch(batch(60)).await.is(202);
    receiver.request(3).await;
    receiver.release();
    server.nothing_is_pending().await;
    // A connection carries one request at a time, and is opened only when none is idle.
    assert_eq!(receiver.received().iter().map(|request| request.connection).max(), Some(2));
    assert_eq!(receiver.count(), 60);
}

#[tokio::test]
async fn a_filter_lets_only_matching_events_through_even_in_a_replay() {
    let filter = json!({"data": {"id": {"$gt": 9007199254740992u64}}});
    let (server, receiver, _) = controlled(Act::Status(200), json!({"filter": filter})).await;
    for (id, number, count) in [("no", 9007199254740992u64, 0), ("yes", 9007199254740993, 1)] {
        let event = json!({"eventType": "a", "eventId": id, "data": {"id": number}});
        assert_eq!(server.publish_to("shop", event).await.is(202)["deliveryCount"], count);
    }
    let filtered = server.ended("no").await;
    assert_eq!([&filtered["status"], &filtered["reason"]], ["DROPPED", "FILTERED"]);
    let dry_run = json!({"since": "2020-01-01T00:00:00Z", "dryRun": true});
    assert_eq!(server.post("/apps/shop/replays", dry_run).await.is(200)["count"], 0);
    server.post("/apps/shop/events/no/replay", Value::Null).await.is(202);
    server.nothing_is_pending().await;
    assert_eq!(receiver.event_ids(), ["yes"]);

    let tried = server.post("/apps/shop/filter-trials", json!({"filter": filter})).await.is(200);
    assert_eq!(column(&tried, "eventId"), ["yes", "no"]);
    assert_eq!([&tried["items"][0]["matches"], &tried["items"][1]["matches"]], [true, false]);
}

#[tokio::test]
async fn nothing_goes_during_a_pause_and_everything_after_it() {
    let far_off = json!({"pausedUntil": now() + Duration::from_secs(3600)});
    let (server, receiver, path) = controlled(Act::Status(200), far_off).await;
    server.publish_batch(batch(40)).await.is(202);
    let until = now() + Duration::from_secs(1);
    assert_eq!(
        server.patch(&path, json!({"pausedUntil": until})).await.is(200)["status"],
        "ACTIVE"
    );
    server.nothing_is_pending().await;
    assert!(receiver.count() == 40 && receiver.request(1).await.time >= until);
    let deliveries = server.read("/deliveries").await;
    assert!(items(&deliveries).iter().all(|delivery| delivery["attemptCount"] == 1));
}

#[tokio::test]
async fn a_scheduled_event_is_never_early_even_after_a_restart() {
    for ordering in ["NONE", "ENDPOINT"] {
        let (server, receiver, _) =
            controlled(Act::Status(200), json!({"ordering": ordering})).await;
        let at = now() + Duration::from_secs(2);
        let event = json!({"eventType": "a", "eventId": "later", "data": 1, "deliverAt": at});
        server.publish_to("shop", event).await.is(202);
        let server = server.restart(&["--dev"]).await;
        assert_eq!(server.ended("later").await["attemptCount"], 1);
        assert!(receiver.request(1).await.time >= at);
    }
}

#[tokio::test]
async fn a_backlog_is_cancelled_by_endpoint_or_as_a_whole() {
    let paused = json!({"pausedUntil": now() + Duration::from_secs(3600)});
    let (server, receiver, path) = controlled(Act::Status(200), paused.clone()).await;
    let other = server.wk_endpoint(&receiver.url).await;
    let other = server.patch(&other, paused).await.is(200);
    server.publish_batch(batch(700)).await.is(202);
    let cancel = async |fields| server.post("/apps/shop/deliveries/cancel", fields).await;
    cancel(json!({"endpointId": "ep_none"})).await.refuses(404004, Some("endpointId"));
    assert_eq!(cancel(json!({"until": "2020-01-01T00:00:00Z"})).await.is(200)["count"], 0);
    assert_eq!(cancel(json!({"endpointId": other["endpointId"]})).await.is(200)["count"], 700);
    assert_eq!(cancel(json!({})).await.is(200)["count"], 700);
    assert_eq!(server.read("/deliveries").await["items"][0]["reason"], "CANCELLED");

    server.patch(&path, json!({"pausedUntil": null})).await.is(200);
    let fresh = server.publish("a").await;
    receiver.request(1).await;
    assert_eq!(receiver.event_ids(), [fresh]);
}

#[tokio::test]
async fn the_history_says_who_changed_what_and_keeps_no_value() {
    let (server, _receiver, path) = controlled(Act::Status(200), json!({})).await;
    let developer = server.token(json!({"role": "developer"})).await;
    let change = json!({"headers": {"X-Key": "hush-hush"}, "maxConcurrency": 2});
    developer.patch(&path, change).await.is(200);
    developer.patch(&path, json!({"maxConcurrency": 2})).await.is(200);
    developer.post(&format!("{path}/rotate-secret"), json!({})).await.is(200);
    server.delete(&path).await.is(204);

    let history = server.read("/apps/shop/history").await;
    let actions = ["ENDPOINT_DELETED", "SECRET_ROTATED", "ENDPOINT_UPDATED", "ENDPOINT_CREATED"];
    assert_eq!(column(&history, "action"), actions);
    let update = &history["items"][2];
    assert_eq!(update["fields"], json!(["headers", "maxConcurrency"]));
    assert_eq!([&update["actor"]["kind"], &update["actor"]["name"]], ["TOKEN", "test"]);
    assert!(!history.to_string().contains("hush"));
    let portal = server.token(json!({"role": "portal", "appId": "shop"})).await;
    let actor = &portal.read("/apps/shop/history").await["items"][2]["actor"];
    assert_eq!(actor, &json!({"kind": "TOKEN", "id": null, "name": null}));
}
