//! The summary of a backlog that is too large to count for each request.

use crate::support::*;

async fn counts(api: &Api, path: &str) -> Vec<u64> {
    items(&api.read(path).await).iter().map(|it| it["pendingCount"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn a_large_backlog_follows_publishing_and_shows_a_users_change_at_once() {
    let server = Server::dev().await;
    let small = server.paused_endpoint(json!({"eventTypes": ["small"]})).await;
    server.paused_endpoint(json!({"eventTypes": ["small"], "internal": true})).await;
    let mut large = Vec::new();
    for _ in 0..12 {
        large.push(server.paused_endpoint(json!({"eventTypes": ["large"]})).await);
    }
    server.publish_many("small", 2).await.is(202);
    server.publish_many("large", 1000).await.is(202);
    let with = |others: &[u64]| [&[1000; 12], others].concat();
    assert_eq!(counts(&server, "/backlog").await, with(&[2, 2]));
    let portal = server.token(json!({"role": "portal", "appId": "shop"})).await;
    assert_eq!(counts(&portal, "/apps/shop/backlog").await, with(&[2]));

    let counted_at = |list: &Value| millis(&list["items"][0]["countedAt"]);
    let before = counted_at(&server.read("/backlog").await);
    server.publish("small").await;
    let backlog = eventually("a newer count", async || {
        Some(server.read("/backlog").await).filter(|list| list["items"][12]["pendingCount"] == 3)
    })
    .await;
    assert!(counted_at(&backlog) >= before && counted_at(&backlog) <= now().0);

    let cancel = async |fields| server.post("/apps/shop/deliveries/cancel", fields).await.is(200);
    cancel(json!({"endpointId": id_in(&small)})).await;
    assert_eq!(counts(&server, "/backlog").await, with(&[3]));
    server.patch(&large[0], json!({"internal": true})).await.is(200);
    assert_eq!(counts(&portal, "/apps/shop/backlog").await, [1000; 11]);
    server.delete(&large[0]).await.is(204);
    let page = server.read("/backlog?limit=12").await;
    assert_eq!((items(&page).len(), &page["nextCursor"]), (12, &Value::Null));
    cancel(json!({})).await;
    server.publish("small").await;
    assert_eq!(counts(&server, "/backlog").await, [1, 1]);
}

#[tokio::test]
async fn a_very_large_backlog_is_counted_before_anybody_asks() {
    let server = Server::dev().await;
    for _ in 0..100 {
        server.paused_endpoint(json!({})).await;
    }
    for _ in 0..10 {
        server.publish_many("large", 100).await.is(202);
    }
    let server = server.restart(&["--dev", "--log-level", "info"]).await;
    let is_counted = async || server.process.stderr().find("has a large backlog");
    eventually("a count", is_counted).await;
    assert_eq!(counts(&server, "/backlog?limit=100").await, [1000; 100]);
}

#[tokio::test]
async fn only_deliveries_that_no_longer_match_are_cancelled() {
    let server = Server::dev().await;
    let narrowed = server.paused_endpoint(json!({})).await;
    server.paused_endpoint(json!({"customerManaged": true})).await;
    server.publish_many("unwanted", 300).await.is(202);
    for total in [5, 500] {
        server.publish_to("shop", json!({"eventType": "order", "data": total})).await.is(202);
    }
    server.post(&format!("{narrowed}/test"), json!({})).await.is(202);
    let cancel =
        async || run(&server, "backlog cancel --app shop --unmatched --yes --field count").await;
    assert_eq!(cancel().await, "0");
    let narrow = json!({"eventTypes": ["order"], "filter": {"data": {"$gte": 100}}});
    server.patch(&narrowed, narrow).await.is(200);
    assert_eq!(cancel().await, "301");
    assert_eq!(counts(&server, "/backlog").await, [302, 2]);
    server.patch("/apps/shop", json!({"allowedEventTypes": ["order"]})).await.is(200);
    assert_eq!(cancel().await, "300");
}
