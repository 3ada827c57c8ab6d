use crate::support::*;
use std::collections::HashSet;

pub const REPLAYS: &str = "/apps/shop/replays";
pub const LONG_AGO: &str = "2020-01-01T00:00:00Z";

pub async fn completed(api: &Api, started: &Value) -> Value {
    let path = format!("{REPLAYS}/{}", text(&started["replayId"]));
    eventually("the replay", async || {
        Some(api.read(&path).await).filter(|replay| replay["status"] == "COMPLETED")
    })
    .await
}

async fn publish_unwanted(api: &Api, thousands: usize) {
    for _ in 0..thousands {
        api.publish_batch(vec![json!({"appId": "shop", "eventType": "a", "data": 1}); 1000])
            .await
            .is(202);
    }
}

#[tokio::test]
async fn one_event_goes_again_to_todays_endpoints() {
    let server = Server::dev().await;
    let (old, new) = (Receiver::answering(400).await, Receiver::answering(200).await);
    server.subscribe("a", &old.url).await;
    let event = server.publish("a").await;
    let failed = server.ended(&event).await;
    server.wk_endpoint(&new.url).await;

    let path = format!("/apps/shop/events/{event}/replay");
    assert_eq!(server.post(&path, Value::Null).await.is(202)["deliveryCount"], 2);
    assert_eq!(new.request(1).await.body, old.request(1).await.body);
    assert_eq!(
        server.post(&path, json!({"endpointId": failed["endpointId"]})).await.is(202)["deliveryCount"],
        1
    );
    server.post(&path, json!({"endpointId": "ep_none"})).await.refuses(404004, Some("endpointId"));
    server.nothing_is_pending().await;
    let deliveries = &server.read(&format!("/apps/shop/events/{event}")).await["deliveries"];
    assert_eq!(column(deliveries, "status"), ["FAILED", "FAILED", "SUCCEEDED", "FAILED"]);
    let mut first = deliveries[0].clone();
    assert_eq!(first.as_object_mut().unwrap().remove("replayStatus").unwrap(), "FAILED");
    assert_eq!(first, failed);
}

#[tokio::test]
async fn a_bulk_replay_takes_what_failed_or_was_dropped() {
    let server = Server::dev().await;
    let receiver = Receiver::answering(200).await;
    let dropped = server.publish("t.early").await;
    server
        .endpoint(json!({"callbackUrl": receiver.url, "profile": "wk", "eventTypes": ["t.*"]}))
        .await;
    server.ended(&server.publish("t.good").await).await;
    receiver.answer(Act::Status(400));
    server.subscribe("final", &receiver.url).await;
    let failed = server.publish("final").await;
    let failed_at = server.ended(&failed).await["endpointId"].clone();
    server.after_attempts(&server.publish("t.pending").await, 1).await;
    server
        .act_on(&server.after_attempts(&server.publish("t.cancelled").await, 1).await, "cancel")
        .await
        .is(200);
    receiver.answer(Act::Status(200));

    let count = async |mut fields: Value| {
        (fields["since"], fields["dryRun"]) = (LONG_AGO.into(), true.into());
        server.post(REPLAYS, fields).await.is(200)["count"].clone()
    };
    assert_eq!(count(json!({})).await, 2);
    assert_eq!(count(json!({"includeSucceeded": true})).await, 3);
    assert_eq!(count(json!({"eventTypes": ["t.*"]})).await, 1);
    assert_eq!(count(json!({"endpointId": failed_at})).await, 1);
    assert_eq!(count(json!({"until": "2021-01-01T00:00:00Z"})).await, 0);
    server
        .post(&format!("{REPLAYS}?dryRun=true"), json!({"since": LONG_AGO}))
        .await
        .refuses(400003, Some("dryRun"));
    server.post(REPLAYS, json!({})).await.refuses(400004, Some("since"));

    for replayed in [2, 0] {
        let replay =
            completed(&server, &server.post(REPLAYS, json!({"since": LONG_AGO})).await.is(202))
                .await;
        assert_eq!(
            [&replay["eventCount"], &replay["scannedCount"], &replay["replayedCount"]],
            [5, 5, replayed]
        );
    }
    receiver.request(6).await;
    assert_eq!(
        HashSet::<&String>::from_iter(&receiver.event_ids()[4..]),
        HashSet::from([&dropped, &failed])
    );
    assert_eq!(items(&server.read(REPLAYS).await).len(), 2);
}

#[tokio::test]
async fn overlapping_replays_survive_a_restart_and_double_nothing() {
    let server = Server::dev().await;
    publish_unwanted(&server, 8).await;
    let receiver = Receiver::answering(200).await;
    server.wk_endpoint(&receiver.url).await;
    let first = server.post(REPLAYS, json!({"since": LONG_AGO})).await.is(202);
    let second = server.post(REPLAYS, json!({"since": LONG_AGO})).await.is(202);
    let server = server.restart(&["--dev"]).await;

    let replayed =
        async |started| completed(&server, started).await["replayedCount"].as_u64().unwrap();
    assert_eq!(replayed(&first).await + replayed(&second).await, 8000);
    server.nothing_is_pending().await;
    let ids = receiver.event_ids();
    assert_eq!((ids.len(), HashSet::<&String>::from_iter(&ids).len()), (8000, 8000));
}

#[tokio::test]
async fn a_replay_can_be_stopped() {
    let server = Server::dev().await;
    publish_unwanted(&server, 5).await;
    let receiver = Receiver::acting([Act::Held(200)]).await;
    for _ in 0..50 {
        server.wk_endpoint(&receiver.url).await;
    }
    let started = server.post(REPLAYS, json!({"since": LONG_AGO})).await.is(202);
    let path = format!("{REPLAYS}/{}", text(&started["replayId"]));
    server.delete(&path).await.is(204);
    let stopped = server.read(&path).await;
    assert!(stopped["status"] == "STOPPED" && stopped["scannedCount"] != 5000, "{stopped}");
    completed(&server, &server.post(REPLAYS, json!({"since": now()})).await.is(202)).await;
    assert_eq!(server.read(&path).await, stopped);
}

#[tokio::test]
async fn running_replays_are_limited_for_each_app_and_do_not_starve_another_tenant() {
    let server = Server::dev().await;
    publish_unwanted(&server, 20).await;
    for _ in 0..50 {
        server.paused_endpoint(json!({"profile": "wk"})).await;
    }
    let mut started = Vec::new();
    for _ in 0..3 {
        started.push(server.post(REPLAYS, json!({"since": LONG_AGO})).await.is(202));
    }
    let server = server.restart(&["--dev", "--max-running-replays", "2"]).await;
    let rejected = server.post(REPLAYS, json!({"since": LONG_AGO})).await.refuses(409008, None);
    assert_mentions(&rejected, "--max-running-replays");
    server.post(REPLAYS, json!({"since": now(), "dryRun": true})).await.is(200);

    server.post("/tenants", json!({"tenantId": "other"})).await.is(201);
    let (other, receiver) = (server.in_tenant(Some("other")), Receiver::answering(200).await);
    other.create_app("shop").await;
    let event = other.publish("a").await;
    other.wk_endpoint(&receiver.url).await;
    completed(&other, &other.post(REPLAYS, json!({"since": LONG_AGO})).await.is(202)).await;
    receiver.request(1).await;
    assert_eq!(receiver.event_ids(), [event]);

    for replay in &started[1..] {
        let path = format!("{REPLAYS}/{}", text(&replay["replayId"]));
        assert_eq!(server.read(&path).await["status"], "RUNNING");
        server.delete(&path).await.is(204);
    }
    server.post(REPLAYS, json!({"since": now()})).await.is(202);
}
