use super::*;
use std::time::Duration;

#[tokio::test]
async fn a_rate_limit_applies_whichever_nodes_accept_and_send() {
    const LIMIT: usize = 20;
    let mut nodes = start_nodes::<3>(TestDatabase::new()).await;
    let receiver = Receiver::answering(200).await;
    nodes[0].create_app("shop").await;
    let fields = json!({"callbackUrl": receiver.url, "rateLimitPerSecond": LIMIT});
    nodes[0].endpoint(fields).await;
    for node in &nodes {
        let events = vec![json!({"appId": "shop", "eventType": "a", "data": 1}); LIMIT];
        node.publish_batch(events).await.is(202);
    }
    let owner = owner_of_first_app(&nodes).await;
    receiver.request(LIMIT).await;
    nodes[owner].process.terminate().await;
    let other = &nodes[(owner + 1) % 3];
    other.nothing_is_pending().await;

    // A busy machine can bunch arrivals, so this uses the time when each attempt started.
    let mut starts = Vec::new();
    for id in receiver.event_ids() {
        starts.push(millis(&other.ended(&id).await["attempts"][0]["startedAt"]));
    }
    starts.sort_unstable();
    assert_eq!(starts.len(), 3 * LIMIT);
    assert!(starts.windows(LIMIT + 1).all(|run| run[LIMIT] - run[0] > 1000), "{starts:?}");
}

#[tokio::test]
async fn a_schema_and_scheduled_ordered_events_work_from_any_node() {
    let nodes = start_nodes::<2>(TestDatabase::new()).await;
    let receiver = Receiver::answering(200).await;
    nodes[0].create_app("shop").await;
    nodes[0].endpoint(json!({"callbackUrl": receiver.url, "ordering": "ENDPOINT"})).await;
    let at = now() + Duration::from_secs(1);
    let event = json!({"eventType": "a", "data": 1, "deliverAt": at});
    for node in &nodes {
        node.publish_to("shop", &event).await.is(202);
    }
    let entry = json!({"description": "d", "schema": {"type": "string"}});
    nodes[0].call("PUT", "/event-types/a", entry).await.is(200);
    nodes[1].publish_to("shop", &event).await.refuses(422001, Some("data"));
    receiver.request(2).await;
    assert!(receiver.request(1).await.time >= at);
}
