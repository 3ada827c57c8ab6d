//! Finding events by their resource, their message, their source and their bodies.

use crate::support::*;

/// Follows a search to its end. Returns the ids that it found, and the progress of each page.
async fn search(api: &Api, path: &str) -> (Vec<String>, Vec<Value>) {
    let (mut ids, mut progress, mut page) = (Vec::new(), Vec::new(), api.read(path).await);
    loop {
        ids.extend(column(&page, "eventId").into_iter().map(String::from));
        progress.push(page["progress"].take());
        let Some(cursor) = page["nextCursor"].as_str() else { return (ids, progress) };
        page = api.read(&format!("{path}&cursor={cursor}")).await;
    }
}

#[tokio::test]
async fn events_and_deliveries_are_found_by_resource_message_and_source() {
    let server = Server::dev().await;
    server.paused_endpoint(json!({})).await;
    server.create_app("other").await;
    for (app, id, resource) in
        [("shop", "1", "订单 4711"), ("shop", "2", "4712"), ("other", "3", "订单 4711")]
    {
        let event = json!({"eventId": id, "eventType": "a", "data": 1, "resourceId": resource, "messageId": format!("m{id}")});
        server.publish_to(app, event).await.is(202);
    }
    let source = Source::create(
        &server,
        "wk",
        json!({"pointers": {"resourceId": "/order", "messageId": "/message"}}),
    )
    .await;
    source
        .send(
            &server,
            json!({"eventId": "in", "eventType": "a", "order": "订单 4711", "message": "m4"}),
        )
        .await
        .is(200);

    let from_source = format!("sourceId={}", id_in(&source.route));
    let received = server.read(&format!("/events?{from_source}")).await["items"][0].take();
    assert_eq!((text(&received["resourceId"]), text(&received["messageId"])), ("订单 4711", "m4"));
    let inbound = text(&received["eventId"]);
    for (list, query, expected) in [
        ("/events", "resourceId=订单 4711", vec![inbound, "3", "1"]),
        ("/apps/shop/events", "resourceId=订单 4711", vec![inbound, "1"]),
        ("/events", "resourceId=4711", vec![]),
        ("/events", "messageId=m2", vec!["2"]),
        ("/events", "messageId=m2&resourceId=订单 4711", vec![]),
        ("/deliveries", "resourceId=订单 4711", vec![inbound, "1"]),
        ("/apps/shop/deliveries", "messageId=m4", vec![inbound]),
        ("/deliveries", "messageId=m2&since=2020-01-01T00:00:00Z", vec!["2"]),
        ("/deliveries", &from_source, vec![inbound]),
    ] {
        assert_eq!(
            search(&server, &format!("{list}?{query}&limit=1")).await.0,
            expected,
            "{list}?{query}"
        );
    }
    assert_eq!(column(&json_of(&server, "event list --resource 4712").await, "messageId"), ["m2"]);
    assert_eq!(
        column(&json_of(&server, "delivery list --message m2").await, "resourceId"),
        ["4712"]
    );
}

#[tokio::test]
async fn a_search_of_bodies_goes_in_steps_and_sees_through_escapes() {
    let server = Server::dev().await;
    let publish = async |id: &str, data: &str| {
        let event = format!(r#"{{"eventId": "{id}", "eventType": "a", "data": {data}}}"#);
        server.publish_to("shop", event).await.is(202);
    };
    publish("plain", r#""for Zoë/4711""#).await;
    server.publish_many("a", 1000).await.is(202);
    let middle = server.read("/events?limit=1").await["items"][0]["createdAt"].take();
    eventually("the next millisecond", async || (now().0 > millis(&middle)).then_some(())).await;
    let since = now();
    publish("escaped", r#""for Zo\u00eb\/4711""#).await;
    publish("other-case", r#""for zoë/4711""#).await;
    server.publish_many("a", 1000).await.is(202);
    publish("nested", r#""{\"to\":\"Zo\\u00eb/4711\"}""#).await;

    let (ids, progress) = search(&server, "/events?contains=Zoë/4711&limit=1").await;
    assert_eq!(ids, ["nested", "escaped", "plain"]);
    let number = |name: &str| Vec::from_iter(progress.iter().map(|it| it[name].as_u64().unwrap()));
    assert_eq!(number("scannedCount").iter().sum::<u64>(), 2004);
    assert!(number("percent").is_sorted() && number("percent").contains(&50), "{progress:?}");
    assert_eq!(number("percent").last(), Some(&100));

    let recent = format!("/apps/shop/events?contains=Zoë/4711&since={since}");
    assert_eq!(search(&server, &recent).await.0, ["nested", "escaped"]);
    assert_eq!(
        column(&json_of(&server, "event list --contains zoë").await, "eventId"),
        ["other-case"]
    );
    server
        .get(&format!("/events?contains={}", "x".repeat(1025)))
        .await
        .refuses(400_001, Some("contains"));
    publish("link", r#""https://example.com/?to=ada+news%40example.org&name=Ada+L""#).await;
    publish("cut", r#""Jos\u00e9 \ud83d""#).await;
    for (text, id) in [("ada%2Bnews@example.org", "link"), ("Ada L", "link"), ("José", "cut")] {
        assert_eq!(search(&server, &format!("/events?contains={text}")).await.0, [id]);
    }
    server.post("/tenants", json!({"tenantId": "second"})).await.is(201);
    assert!(search(&server.in_tenant(Some("second")), "/events?contains=4711").await.0.is_empty());
}
