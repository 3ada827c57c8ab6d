//! After an outage, one action gets a receiver everything that it missed, once.

use crate::replays::{LONG_AGO, REPLAYS, completed};
use crate::support::*;
use std::collections::BTreeSet;

const FOR_GOOD: &str = "9999-01-01T00:00:00Z";
/// The circuit opens after three failures, and both it and a retry wait an hour.
const SLOW: &str = "[profiles.slow]
    extends = 'standard'
    retry_delays = ['1h', '1h']
    retried_statuses = [500]
    breaker = { min_attempts = 3, open_for = '1h' }";

async fn set_status(api: &Api, endpoint: &str, status: &str) {
    api.patch(endpoint, json!({"status": status})).await.is(200);
}

async fn dry_run(api: &Api, mut fields: Value) -> Value {
    (fields["since"], fields["dryRun"]) = (LONG_AGO.into(), true.into());
    api.post(REPLAYS, fields).await.is(200)
}

async fn replay(api: &Api, mut fields: Value) -> Value {
    fields["since"] = LONG_AGO.into();
    completed(api, &api.post(REPLAYS, fields).await.is(202)).await
}

fn sorted(mut ids: Vec<String>) -> Vec<String> {
    ids.sort();
    ids
}

#[tokio::test]
async fn a_disabled_endpoints_events_are_logged_and_replayed() {
    let server = Server::dev().await;
    let (a, b) = (Receiver::answering(200).await, Receiver::answering(200).await);
    let (first, second) = (server.wk_endpoint(&a.url).await, server.wk_endpoint(&b.url).await);
    set_status(&server, &second, "DISABLED").await;
    let mut missed = Vec::new();
    for (delivery_count, drop_reason) in [(1, Value::Null), (0, json!("NO_ACTIVE_ENDPOINT"))] {
        let event = json!({"eventType": "a", "data": 1});
        let published = server.publish_to("shop", event).await.is(202);
        assert_eq!(published["deliveryCount"], delivery_count);
        let logged =
            server.read(&format!("/apps/shop/events/{}", text(&published["eventId"]))).await;
        let dropped = &logged["deliveries"][1];
        assert_eq!(logged["dropReason"], drop_reason);
        assert_eq!(
            [&dropped["endpointId"], &dropped["status"], &dropped["reason"]],
            [id_in(&second), "DROPPED", "ENDPOINT_DISABLED"]
        );
        missed.push(text(&published["eventId"]).to_owned());
        server.nothing_is_pending().await;
        set_status(&server, &first, "DISABLED").await;
    }

    set_status(&server, &second, "ACTIVE").await;
    assert_eq!(replay(&server, json!({})).await["replayedCount"], 2);
    server.nothing_is_pending().await;
    assert_eq!((a.count(), sorted(b.event_ids())), (1, missed));
}

#[tokio::test]
async fn a_backfill_sends_a_new_endpoint_what_it_wants_once() {
    let server = Server::dev().await;
    let (old, new) = (Receiver::answering(200).await, Receiver::answering(200).await);
    let first = server.wk_endpoint(&old.url).await;
    let wanted = server.publish("a").await;
    server.publish("unwanted").await;
    server.publish_to("shop", json!({"eventType": "a", "data": {"n": 2}})).await.is(202);
    server
        .post(&format!("{first}/test"), json!({"eventType": "a", "data": {"n": 1}}))
        .await
        .is(202);
    let fields = json!({"callbackUrl": new.url, "eventTypes": ["a"], "filter": {"data": {"n": 1}}});
    let (second, _) = server.endpoint(fields).await;

    let without_endpoint = json!({"since": LONG_AGO, "backfill": true});
    server.post(REPLAYS, without_endpoint).await.refuses(400001, Some("backfill"));
    assert_eq!(dry_run(&server, json!({"endpointId": id_in(&second)})).await["count"], 0);
    let backfill = json!({"endpointId": id_in(&second), "backfill": true});
    let counted = dry_run(&server, backfill.clone()).await;
    assert_eq!([&counted["count"], &counted["skipped"]["filtered"]], [1, 1]);
    for replayed in [1, 0] {
        assert_eq!(replay(&server, backfill.clone()).await["replayedCount"], replayed);
    }
    server.nothing_is_pending().await;
    assert_eq!((new.event_ids(), old.count()), (vec![wanted], 4));
}

#[tokio::test]
async fn recovering_sends_everything_that_was_missed_once() {
    let server = Server::configured(SLOW).await;
    let receiver = Receiver::acting([200, 400, 500].map(Act::Status)).await;
    let (path, _) = server.endpoint(json!({"callbackUrl": receiver.url, "profile": "slow"})).await;
    let recover = format!("{path}/recover");

    // One succeeds, one fails permanently, one waits for a retry, and one waits for the open
    // circuit.
    let mut missed = Vec::new();
    for _ in 0..3 {
        missed.push(server.publish("a").await);
        server.after_attempts(missed.last().unwrap(), 1).await;
    }
    missed[0] = server.publish("a").await;
    assert_eq!(server.read(&path).await["circuitState"], "OPEN");
    let scheduled = json!({"eventId": "later", "eventType": "a", "data": 1, "deliverAt": FOR_GOOD});
    server.publish_to("shop", scheduled).await.is(202);
    set_status(&server, &path, "DISABLED").await;
    missed.push(server.publish("a").await);
    server.post(&recover, json!({"since": LONG_AGO})).await.refuses(409003, None);
    server.patch(&path, json!({"status": "ACTIVE", "pausedUntil": FOR_GOOD})).await.is(200);
    receiver.answer(Act::Status(200));

    let counted = server.post(&recover, json!({"since": LONG_AGO, "dryRun": true})).await.is(200);
    assert_eq!([&counted["count"], &counted["skipped"]["pending"]], [2, 3]);
    assert_eq!(server.read(&path).await["circuitState"], "OPEN", "a dry run changes nothing");

    let portal = server.token(json!({"role": "portal", "appId": "shop"})).await;
    let started = portal.post(&recover, json!({"since": LONG_AGO})).await.is(202);
    assert_eq!(completed(&portal, &started).await["pendingCount"], 2);
    assert_eq!(server.read(&path).await["circuitState"], "CLOSED");
    let again = ["endpoint", "recover", "--app", "shop", id_in(&path), "--since", "2d", "--yes"];
    let output = client(&server, &again).args(["--field", "replayedCount"]).output().unwrap();
    assert_eq!(output.stdout, b"0\n", "{output:?}");
    assert_eq!(receiver.count(), 3, "the pause still applies");

    server.patch(&path, json!({"pausedUntil": null})).await.is(200);
    for event in &missed {
        assert_eq!(server.ended(event).await["status"], "SUCCEEDED");
    }
    assert_eq!(sorted(receiver.event_ids().split_off(3)), sorted(missed));
    let later = server.delivery_when("later", |_| true).await;
    assert_eq!(millis(&later["nextAttemptAt"]), millis(&FOR_GOOD.into()));
    let replay = completed(&server, &started).await;
    assert_eq!(
        [&replay["succeededCount"], &replay["failedCount"], &replay["pendingCount"]],
        [2, 0, 0]
    );
}

#[tokio::test]
async fn retrying_a_backlog_spares_what_is_scheduled_or_disabled() {
    let server = Server::configured("[profiles.slow]\nextends = 'wk'\nretry_delays = ['1h']").await;
    let (receiver, disabled) = (Receiver::answering(500).await, Receiver::answering(500).await);
    server.endpoint(json!({"callbackUrl": receiver.url, "profile": "slow"})).await;
    let fields = json!({"callbackUrl": disabled.url, "profile": "slow", "eventTypes": ["b"]});
    let (path, _) = server.endpoint(fields).await;
    server.publish("b").await;
    server
        .publish_batch(vec![json!({"appId": "shop", "eventType": "a", "data": 1}); 600])
        .await
        .is(202);
    let scheduled = json!({"eventType": "a", "data": 1, "deliverAt": FOR_GOOD});
    server.publish_to("shop", scheduled).await.is(202);
    let pending = async || server.read("/deliveries?status=PENDING&limit=1000").await;
    eventually("all to fail", async || {
        let tried = items(&pending().await).iter().filter(|one| one["attemptCount"] == 1).count();
        (tried == 602).then_some(())
    })
    .await;
    set_status(&server, &path, "DISABLED").await;
    receiver.answer(Act::Status(200));

    let retry = "/apps/shop/deliveries/retry";
    server
        .post(retry, json!({"endpointId": id_in(&path)}))
        .await
        .refuses(409003, Some("endpointId"));
    assert_eq!(server.post(retry, json!({"until": LONG_AGO})).await.is(200)["count"], 0);
    assert_eq!(server.post(retry, Value::Null).await.is(200)["count"], 601);
    eventually("the retries", async || (items(&pending().await).len() == 2).then_some(())).await;
    let retried = receiver.event_ids().split_off(601);
    assert_eq!(
        (retried.len(), BTreeSet::from_iter(retried).len(), disabled.count()),
        (601, 601, 1)
    );
}

#[tokio::test]
async fn a_dry_run_says_what_it_skips_and_only_what_it_counted_starts() {
    let server = Server::configured(&SLOW.replace("min_attempts = 3", "enabled = false")).await;
    let receiver = Receiver::acting([200, 500, 500, 500, 500, 500, 400].map(Act::Status)).await;
    let fields = json!({"callbackUrl": receiver.url, "profile": "slow", "eventTypes": ["a"], "filter": {"data": {"n": 1}}});
    server.endpoint(fields).await;
    server
        .endpoint(json!({"callbackUrl": receiver.url, "eventTypes": ["b"], "status": "DISABLED"}))
        .await;
    let attempt = async || server.after_attempts(&server.publish("a").await, 1).await;
    for cancels in [false, false, false, true, true, true, false] {
        let delivery = attempt().await;
        if cancels {
            server.act_on(&delivery, "cancel").await.is(200);
        }
    }
    let others = [
        vec![json!({"appId": "shop", "eventType": "a", "data": 2}); 4],
        vec![json!({"appId": "shop", "eventType": "b", "data": 2}); 5],
    ];
    server.publish_batch(others.concat()).await.is(202);

    let counted = dry_run(&server, json!({})).await;
    let skipped =
        json!({"succeeded": 1, "pending": 2, "cancelled": 3, "filtered": 4, "endpointDisabled": 5});
    assert_eq!((&counted["count"], &counted["skipped"]), (&json!(1), &skipped));

    // Two that were pending fail permanently, and so does a new one.
    eventually("a later time", async || (now().0 > millis(&counted["asOf"])).then_some(())).await;
    server.post("/apps/shop/deliveries/retry", Value::Null).await.is(200);
    attempt().await;
    server.nothing_is_pending().await;
    assert_eq!(dry_run(&server, json!({})).await["count"], 4);
    let started = replay(&server, json!({"asOf": counted["asOf"]})).await;
    server.nothing_is_pending().await;
    let ended = completed(&server, &started).await;
    assert_eq!(
        [&ended["replayedCount"], &ended["failedCount"], &ended["succeededCount"]],
        [1, 1, 0]
    );
}

#[tokio::test]
async fn disabling_for_a_moment_drops_nothing_that_is_waiting() {
    let server = Server::configured(SLOW).await;
    let receiver = Receiver::answering(500).await;
    let (path, _) = server.endpoint(json!({"callbackUrl": receiver.url, "profile": "slow"})).await;
    let flip = async || {
        set_status(&server, &path, "DISABLED").await;
        set_status(&server, &path, "ACTIVE").await;
    };
    server.patch(&path, json!({"pausedUntil": FOR_GOOD})).await.is(200);
    server
        .publish_batch(vec![json!({"appId": "shop", "eventType": "a", "data": 1}); 200])
        .await
        .is(202);
    flip().await;
    server.patch(&path, json!({"pausedUntil": null})).await.is(200);
    eventually("an open circuit", async || {
        (server.read(&path).await["circuitState"] == "OPEN").then_some(())
    })
    .await;
    flip().await;

    let healthy = Receiver::answering(200).await;
    server.patch(&path, json!({"callbackUrl": healthy.url})).await.is(200);
    assert_eq!(server.read("/deliveries?status=DROPPED").await["items"], json!([]));
    eventually("all to arrive", async || {
        // An attempt that was still in flight may have failed since the last recovery.
        server.post(&format!("{path}/recover"), json!({"since": now()})).await.is(202);
        (healthy.count() >= 200).then_some(())
    })
    .await;
    assert_eq!(BTreeSet::from_iter(healthy.event_ids()).len(), 200);
}
