use crate::support::*;
use std::time::Duration;

/// Opens the circuit of `shop` with five final failures.
pub async fn trip(api: &Api) {
    for _ in 0..5 {
        api.ended(&api.publish("a").await).await;
    }
    assert_eq!(states(api).await[0], "OPEN");
}

pub async fn states(api: &Api) -> Vec<String> {
    column(&api.read("/apps/shop/subscriptions").await, "circuitState")
        .into_iter()
        .map(Into::into)
        .collect()
}

#[tokio::test]
async fn it_stays_open_across_a_crash_and_sends_a_single_probe() {
    let server = Server::dev().await;
    let receiver = Receiver::answering(400).await;
    for event_type in ["a", "b"] {
        server.subscribe(event_type, &receiver.url).await;
    }
    trip(&server).await;
    receiver.answer(Act::Held(200));
    let batch = ["a", "b", "b"].map(|name| json!({"appId": "shop", "eventType": name, "data": 1}));
    server.publish_batch(batch.into()).await.is(202);
    for delivery in items(&server.read("/deliveries?status=PENDING").await) {
        assert_eq!(millis(&delivery["nextAttemptAt"]) - millis(&delivery["createdAt"]), 30_000);
    }

    let server = server.crash_and_restart().await;
    server.subscribe("a", &receiver.url).await;
    assert_eq!(states(&server).await, ["OPEN", "OPEN"]);

    let probe = receiver.request(6).await;
    assert!(probe.at - receiver.request(5).await.at >= Duration::from_millis(29_990));
    assert!((1..6).all(|earlier| receiver.received()[earlier - 1].connection != probe.connection));
    // By the time another app's event has arrived, a second probe would have arrived too.
    let other = Receiver::answering(200).await;
    server.create_app("other").await;
    server
        .call("PUT", "/apps/other/subscriptions/a", json!({"callbackUrl": other.url}))
        .await
        .is(200);
    server.publish_to("other", json!({"eventType": "a", "data": 1})).await.is(202);
    other.request(1).await;
    assert_eq!((states(&server).await, receiver.count()), (vec!["HALF_OPEN".to_owned(); 2], 6));

    receiver.release();
    server.nothing_is_pending().await;
    assert_eq!((states(&server).await, receiver.count()), (vec!["CLOSED".to_owned(); 2], 8));
}

#[tokio::test]
async fn it_does_not_hold_back_verification_and_a_reset_closes_it() {
    let server = Server::dev().await;
    let receiver = Receiver::answering(400).await;
    server.subscribe("a", &receiver.url).await;
    trip(&server).await;
    receiver.answer(Act::Status(200));
    assert_eq!(
        server.post("/apps/shop/subscriptions/a/verify", Value::Null).await.is(200)["value"],
        true
    );
    assert_eq!(states(&server).await, ["OPEN"]);

    server.post("/apps/shop/circuit/reset", Value::Null).await.is(204);
    assert_eq!(states(&server).await, ["CLOSED"]);
    let delivery = server.ended(&server.publish("a").await).await;
    assert!(
        millis(&delivery["attempts"][0]["startedAt"]) < millis(&delivery["createdAt"]) + 20_000
    );
    receiver.answer(Act::Status(400));
    for _ in 0..4 {
        server.ended(&server.publish("a").await).await;
    }
    assert_eq!(states(&server).await, ["OPEN"]);
}
