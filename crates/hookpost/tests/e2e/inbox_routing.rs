//! Endpoints that are limited to some sources.

use crate::support::*;

#[tokio::test]
async fn an_endpoint_gets_only_its_sources_events_also_from_a_replay() {
    let server = Server::dev().await;
    let github = Sender::create(&server, "github", json!({})).await;
    let gitlab = Sender::create(&server, "gitlab", json!({})).await;
    let (limited, open) = (Receiver::answering(200).await, Receiver::answering(200).await);
    let (endpoint, _) =
        server.endpoint(json!({"callbackUrl": limited.url, "sourceIds": [github.id()]})).await;
    server.endpoint(json!({"callbackUrl": open.url})).await;
    let since = now();
    github.send(r#"{"from":"github"}"#).await.is(200);
    gitlab.send(r#"{"object_kind":"push"}"#).await.is(200);
    let published = server.publish("push").await;
    server.nothing_is_pending().await;
    assert_eq!((limited.count(), open.count()), (1, 3));
    assert_eq!(limited.request(1).await.header("Hookpost-Source-Id"), Some(github.id()));

    let to_limited = json!({"endpointId": id_in(&endpoint)});
    for event in [&gitlab.events(&server, "eventId").await[0], &published] {
        let replay = format!("/apps/shop/events/{event}/replay");
        server.post(&replay, to_limited.clone()).await.refuses(409005, Some("endpointId"));
        assert_eq!(server.post(&replay, json!({})).await.json()["deliveryCount"], 1);
    }
    let everything = json!({
        "endpointId": id_in(&endpoint), "since": since, "backfill": true, "includeSucceeded": true, "dryRun": true,
    });
    assert_eq!(server.post("/apps/shop/replays", everything).await.is(200)["count"], 1);
}

#[tokio::test]
async fn the_list_has_only_the_apps_sources_and_never_widens_by_itself() {
    let server = Server::dev().await;
    server.create_app("other").await;
    let foreign = server.post("/apps/other/sources", json!({"scheme": "wk"})).await.is(201);
    let own = Sender::create(&server, "wk", json!({})).await;
    let endpoint = server.paused_endpoint(json!({"sourceIds": [own.id(), own.id()]})).await;
    for ids in [json!([]), json!(["src_none"]), json!([own.id(), foreign["sourceId"]])] {
        server.patch(&endpoint, json!({"sourceIds": ids})).await.refuses(400001, Some("sourceIds"));
    }
    let delivery_count = async || {
        server.publish_to("shop", json!({"eventType": "a", "data": {}})).await.is(202)["deliveryCount"].clone()
    };

    server.delete(&own.route).await.is(204);
    let read = server.read(&endpoint).await;
    assert_eq!(server.patch(&endpoint, read).await.is(200)["sourceIds"], json!([own.id()]));
    assert_eq!(delivery_count().await, 0);
    server.patch(&endpoint, json!({"sourceIds": null})).await.is(200);
    assert_eq!(delivery_count().await, 1);
}

#[tokio::test]
async fn a_sources_events_are_listed_in_pages_and_with_other_filters() {
    let server = Server::dev().await;
    let mut senders = Vec::new();
    for _ in 0..3 {
        senders.push(Sender::create(&server, "stripe", json!({})).await);
    }
    for (id, event_type) in [("a", "paid"), ("b", "void"), ("c", "paid")] {
        for sender in &senders {
            sender.send(json!({"id": id, "type": event_type})).await.is(200);
        }
    }
    for sender in &senders {
        let list = async |query: &str| {
            server.read(&format!("/events?sourceId={}&{query}", sender.id())).await
        };
        let first = list("limit=2").await;
        assert_eq!(column(&first, "sourceEventId"), ["c", "b"]);
        let rest = list(&format!("cursor={}", text(&first["nextCursor"]))).await;
        assert_eq!(column(&rest, "sourceEventId"), ["a"]);
        assert_eq!(column(&list("eventType=paid").await, "sourceEventId"), ["c", "a"]);
        assert_eq!(column(&list("eventId=b").await, "sourceId"), [sender.id()]);
    }
    server.get("/events?sourceId=src_none").await.refuses(404011, Some("sourceId"));
}
