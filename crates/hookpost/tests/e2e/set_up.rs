//! Set-up that can be run twice: `PUT`, uids, metadata, channels and the flags of event types.

use crate::support::*;
use futures_util::future::join_all;

const MAIN: &str = "/apps/shop/endpoints/main.v1";
const URL: &str = "http://127.0.0.1:9/";
const SECRET: &str = "whsec_dGhlIHNlY3JldCB0aGF0IHRoZXkgaGF2ZQ==";

#[tokio::test]
async fn a_put_creates_an_app_once_and_then_replaces_it() {
    let server = Server::dev().await;
    let fields = json!({"name": "Acme", "uid": "customer.7", "metadata": {"plan": "pro"}, "defaultProfile": "wk"});
    let answers = join_all((0..6).map(|_| server.call("PUT", "/apps/acme", fields.clone()))).await;
    let mut statuses = Vec::from_iter(answers.iter().map(|answer| answer.status));
    statuses.sort();
    assert_eq!(statuses, [200, 200, 200, 200, 200, 201]);
    let app = server.read("/apps/customer.7").await;
    assert_eq!(
        (&app["appId"], &app["metadata"], &app["updatedAt"]),
        (&json!("acme"), &fields["metadata"], &app["createdAt"])
    );
    assert_eq!(server.call("PUT", "/apps/acme", app.clone()).await.is(200), app);
    assert_eq!(
        server.post("/apps/acme/endpoints", json!({"callbackUrl": URL})).await.is(201)["profile"],
        "wk"
    );
    server
        .publish_batch(vec![json!({"appId": "customer.7", "eventType": "a", "data": 1})])
        .await
        .is(202);

    server.post("/apps", json!({"appId": "customer.7"})).await.refuses(409001, Some("appId"));
    server.patch("/apps/shop", json!({"uid": "acme"})).await.refuses(409001, Some("uid"));
    server
        .call("PUT", "/apps/new", json!({"uid": "customer.7"}))
        .await
        .refuses(409001, Some("uid"));
    server
        .patch("/apps/shop", json!({"metadata": {"a": "x".repeat(4096)}}))
        .await
        .refuses(400001, Some("metadata"));
    let replaced = server.call("PUT", "/apps/acme", json!({})).await.is(200);
    assert_eq!(
        (&replaced["name"], &replaced["metadata"], &replaced["uid"]),
        (&Value::Null, &json!({}), &fields["uid"])
    );
    server.patch("/apps/acme", json!({"uid": "renamed"})).await.is(200);
    server.get("/apps/customer.7").await.refuses(404003, None);
}

#[tokio::test]
async fn a_put_never_doubles_an_endpoint_or_changes_its_secret() {
    let (server, receiver) = (Server::dev().await, Receiver::answering(200).await);
    let fields = json!({"callbackUrl": receiver.url, "secret": SECRET, "metadata": {"a": "b"}, "maxConcurrency": 2, "headers": {"X-Key": "a long value"}});
    let answers = join_all((0..6).map(|_| server.call("PUT", MAIN, fields.clone()))).await;
    for answer in &answers {
        assert_eq!(answer.json()["secret"] == SECRET, answer.status == 201, "{answer:?}");
    }
    let [endpoint] = &items(&server.read("/apps/shop/endpoints").await).to_vec()[..] else {
        panic!("not one endpoint")
    };
    assert_eq!((&endpoint["uid"], &endpoint["metadata"]), (&json!("main.v1"), &fields["metadata"]));
    assert_eq!(&server.call("PUT", MAIN, endpoint.clone()).await.is(200), endpoint);
    assert_eq!(column(&server.read("/apps/shop/history").await, "action"), ["ENDPOINT_CREATED"]);

    server.patch(MAIN, json!({"status": "DISABLED"})).await.is(200);
    let other =
        json!({"callbackUrl": receiver.url, "secret": "whsec_YW5vdGhlciBzZWNyZXQgb2YgdGhlaXJz"});
    let replaced = server.call("PUT", MAIN, other).await.is(200);
    assert_eq!(
        (&replaced["status"], &replaced["maxConcurrency"], &replaced["headers"]),
        (&json!("DISABLED"), &Value::Null, &json!({}))
    );
    server.patch(MAIN, json!({"status": "ACTIVE"})).await.is(200);
    server.publish("a").await;
    assert!(receiver.request(1).await.passes_standard(SECRET));

    let put = async |path, fields| server.call("PUT", path, fields).await;
    put(MAIN, json!({})).await.refuses(400004, Some("callbackUrl"));
    put(MAIN, json!({"callbackUrl": URL, "uid": "other"})).await.refuses(400001, Some("uid"));
    put("/apps/shop/endpoints/ep_1", json!({"callbackUrl": URL})).await.refuses(404004, None);
    server
        .post("/apps/shop/endpoints", json!({"callbackUrl": URL, "uid": "ep_1"}))
        .await
        .refuses(400001, Some("uid"));
    server
        .post("/apps/shop/endpoints", json!({"callbackUrl": URL, "uid": "main.v1"}))
        .await
        .refuses(409001, Some("uid"));
    server.delete(MAIN).await.is(204);
    put(MAIN, json!({"callbackUrl": URL})).await.is(201);
}

#[tokio::test]
async fn a_uid_works_wherever_an_id_does_but_not_for_a_customer() {
    let (server, receiver) = (Server::dev().await, Receiver::answering(200).await);
    let fields = json!({"callbackUrl": receiver.url, "metadata": {"plan": "pro"}});
    let id = server.call("PUT", MAIN, fields.clone()).await.is(201)["endpointId"].take();
    server.create_app("other").await;
    server.call("PUT", "/apps/other/endpoints/main.v1", fields.clone()).await.is(201);
    server.publish_to("other", json!({"eventType": "a", "data": 1})).await.is(202);
    let event = server.publish("a").await;
    server.ended(&event).await;
    assert_eq!(
        column(&server.read("/apps/shop/deliveries?endpointId=main.v1").await, "endpointId"),
        [text(&id)]
    );
    assert_eq!(items(&server.read("/deliveries?endpointId=main.v1").await).len(), 2);
    assert_eq!(items(&server.read("/apps/shop/history?endpointId=main.v1").await).len(), 1);
    let (named, since) = (json!({"endpointId": "main.v1"}), "2020-01-01T00:00:00Z");
    let replay =
        json!({"endpointId": "main.v1", "since": since, "includeSucceeded": true, "dryRun": true});
    assert_eq!(server.post("/apps/shop/replays", replay).await.is(200)["count"], 1);
    server.post(&format!("/apps/shop/events/{event}/replay"), named.clone()).await.is(202);
    for (path, body, status) in [
        ("/test", json!({}), 202),
        ("/verify", json!({}), 200),
        ("/rotate-secret", json!({}), 200),
        ("/recover", json!({"since": since}), 202),
    ] {
        server.post(&format!("{MAIN}{path}"), body).await.is(status);
    }
    server.post("/apps/shop/deliveries/cancel", named.clone()).await.is(200);

    let customer = server.token(json!({"role": "portal", "appId": "shop"})).await;
    let path = format!("/apps/shop/endpoints/{}", text(&id));
    let shown = customer.read(&path).await;
    assert!(shown.get("uid").or(shown.get("metadata")).is_none(), "{shown}");
    customer.patch(&path, shown).await.is(200);
    customer.get(MAIN).await.refuses(404004, None);
    customer
        .get("/apps/shop/deliveries?endpointId=main.v1")
        .await
        .refuses(404004, Some("endpointId"));
    customer.call("PUT", &path, fields).await.refuses(403001, None);
    customer.patch(&path, json!({"uid": null})).await.refuses(403001, Some("uid"));
    customer.patch(&path, json!({"metadata": {}})).await.refuses(403001, Some("metadata"));
    customer
        .post("/apps/shop/endpoints", json!({"callbackUrl": URL, "uid": "next"}))
        .await
        .refuses(403001, Some("uid"));
    assert_eq!(server.read(MAIN).await["metadata"]["plan"], "pro");
}

#[tokio::test]
async fn an_endpoint_with_channels_gets_only_events_that_share_one() {
    let (server, all, eu) =
        (Server::dev().await, Receiver::answering(200).await, Receiver::answering(200).await);
    server.endpoint(json!({"callbackUrl": all.url})).await;
    let (path, _) =
        server.endpoint(json!({"callbackUrl": eu.url, "channels": ["eu", "vip"]})).await;
    let event = |id: &str, channels: Value| json!({"eventType": "a", "eventId": id, "data": 1, "channels": channels});
    for (id, channels, count) in [
        ("none", json!(null), 1),
        ("empty", json!([]), 1),
        ("us", json!(["us", "EU"]), 1),
        ("both", json!(["us", "eu"]), 2),
    ] {
        assert_eq!(
            server.publish_to("shop", event(id, channels)).await.is(202)["deliveryCount"],
            count,
            "{id}"
        );
    }
    server.publish_to("shop", event("both", json!(["eu", "us"]))).await.is(200);
    server.publish_to("shop", event("both", json!(["eu"]))).await.refuses(409002, Some("eventId"));
    server.publish_to("shop", event("bad", json!(["a b"]))).await.refuses(400001, Some("channels"));
    server.patch(&path, json!({"channels": []})).await.refuses(400001, Some("channels"));
    server.nothing_is_pending().await;
    assert_eq!((all.count(), eu.event_ids()), (4, vec!["both".into()]));
    assert_eq!(
        keys(&eu.request(1).await.json()),
        ["appId", "data", "eventId", "eventType", "occurredAt"]
    );

    let to_eu = json!({"endpointId": id_in(&path)});
    server.post("/apps/shop/events/us/replay", to_eu).await.refuses(409005, Some("endpointId"));
    let backfill = json!({"endpointId": id_in(&path), "since": "2020-01-01T00:00:00Z", "backfill": true, "includeSucceeded": true, "dryRun": true});
    assert_eq!(server.post("/apps/shop/replays", backfill).await.is(200)["count"], 1);
}

#[tokio::test]
async fn an_event_type_can_only_describe_its_events() {
    let server = Server::dev().await;
    let fields = json!({"description": "Paid", "schema": {"type": "object"}, "enforce": false, "deprecated": true, "group": "Orders"});
    let saved = server.call("PUT", "/event-types/paid", fields).await.is(200);
    assert_eq!(
        (&saved["enforce"], &saved["deprecated"], &saved["group"]),
        (&json!(false), &json!(true), &json!("Orders"))
    );
    let publish =
        async || server.publish_to("shop", json!({"eventType": "paid", "data": 1})).await.status;
    assert_eq!(publish().await, 202);
    server.patch("/event-types/paid", json!({"enforce": true})).await.is(200);
    assert_eq!(publish().await, 422);
    server
        .patch(
            "/event-types/paid",
            json!({"enforce": false, "schema": {"$ref": "https://example.com/a"}, "hidden": true}),
        )
        .await
        .is(200);
    assert_eq!(publish().await, 202);
    server.patch("/event-types/paid", json!({"enforce": null})).await.is(400);

    let customer = server.token(json!({"role": "portal", "appId": "shop"})).await;
    assert!(items(&customer.read("/event-types").await).is_empty());
    customer.get("/event-types/paid").await.refuses(404013, None);
}
