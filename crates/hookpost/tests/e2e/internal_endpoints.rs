//! The portal sees nothing of an internal endpoint, and only an admin cancels its deliveries.

use crate::replays::{LONG_AGO, REPLAYS, completed};
use crate::support::*;

const CANCEL: &str = "/apps/shop/deliveries/cancel";

/// An internal subscription to `a` with one delivery that failed and one that is pending.
async fn with_internal(receiver: &Receiver) -> (Server, String, [Value; 2]) {
    let server = Server::dev().await;
    let url = format!("{}/inside", receiver.url);
    let fields =
        json!({"callbackUrl": url, "profile": "open", "eventTypes": ["a"], "internal": true});
    let (path, _) = server.endpoint(fields).await;
    let failed = server.ended(&server.publish("a").await).await;
    server.patch(&path, json!({"pausedUntil": "9999-01-01T00:00:00Z"})).await.is(200);
    let pending = server.delivery_when(&server.publish("a").await, |_| true).await;
    (server, path, [failed, pending])
}

#[tokio::test]
async fn the_portal_sees_and_sends_nothing_of_an_internal_endpoint() {
    let receiver = Receiver::answering(400).await;
    let (server, path, [failed, pending]) = with_internal(&receiver).await;
    let portal = server.token(json!({"role": "portal", "appId": "shop"})).await;
    let (id, event) = (id_in(&path), format!("/apps/shop/events/{}", text(&failed["eventId"])));
    let delivery = format!("/apps/shop/deliveries/{}", text(&pending["deliveryId"]));
    let nothing = json!({"since": now(), "endpointId": id});
    let replay = server.post(REPLAYS, nothing.clone()).await.is(202);

    let lists = ["endpoints", "subscriptions", "deliveries", "backlog", "history", "replays"];
    for list in lists.map(|list| format!("/apps/shop/{list}")) {
        assert!(!items(&server.read(&list).await).is_empty(), "{list}");
        assert_eq!(items(&portal.read(&list).await).len(), 0, "{list}");
    }
    assert_eq!(portal.read(&event).await["deliveries"], json!([]));
    for page in [&*format!("events/{}", text(&failed["eventId"])), &format!("search?q={id}")]
        .into_iter()
        .chain(lists)
    {
        let html = portal.raw("GET", &format!("/portal/default/shop/{page}"), "").await;
        let html = String::from_utf8_lossy(&html.body);
        assert!(!html.contains("/inside") && !html.contains(&format!("endpoints/{id}")), "{page}");
    }
    for (method, path, body) in [
        ("GET", path.clone(), Value::Null),
        ("PATCH", path.clone(), json!({})),
        ("DELETE", path.clone(), Value::Null),
        ("POST", format!("{path}/rotate-secret"), Value::Null),
        ("POST", format!("{path}/recover"), json!({"since": LONG_AGO})),
        ("GET", "/apps/shop/subscriptions/a".into(), Value::Null),
        ("DELETE", "/apps/shop/subscriptions/a".into(), Value::Null),
        ("GET", delivery.clone(), Value::Null),
        ("POST", format!("{delivery}/cancel"), Value::Null),
        ("POST", format!("{delivery}/retry"), Value::Null),
        ("POST", CANCEL.into(), json!({"endpointId": id})),
        ("POST", format!("{event}/replay"), json!({"endpointId": id})),
        ("POST", REPLAYS.into(), nothing),
        ("DELETE", format!("{REPLAYS}/{}", text(&replay["replayId"])), Value::Null),
    ] {
        assert_eq!(portal.call(method, &path, body).await.status, 404, "{method} {path}");
    }
    let taken = portal.put_subscription("a", json!({"callbackUrl": receiver.url})).await;
    assert!(!taken.refuses(403003, None).contains(id));

    assert_eq!(portal.post(CANCEL, Value::Null).await.is(200)["count"], 0);
    assert_eq!(
        portal.post(&format!("{event}/replay"), Value::Null).await.is(202)["deliveryCount"],
        0
    );
    let started = portal.post(REPLAYS, json!({"since": LONG_AGO})).await.is(202);
    assert_eq!(completed(&portal, &started).await["replayedCount"], 0);

    // Attempts that were made while it was internal stay hidden.
    server.patch(&path, json!({"callbackUrl": receiver.url, "internal": false})).await.is(200);
    assert_eq!(portal.read(&event).await["deliveries"][0]["attempts"][0]["callbackUrl"], "****");
    let html = portal.raw("GET", "/portal/default/shop/deliveries", "").await.body;
    let html = String::from_utf8_lossy(&html);
    assert!(html.contains("/hook") && !html.contains("/inside"));
}

#[tokio::test]
async fn the_portal_sees_no_test_event_of_an_internal_endpoint() {
    let receiver = Receiver::answering(400).await;
    let (server, path, _) = with_internal(&receiver).await;
    let portal = server.token(json!({"role": "portal", "appId": "shop"})).await;
    let test = server.post(&format!("{path}/test"), json!({"data": "private"})).await.is(202);
    let id = text(&test["eventId"]);

    let event = format!("/apps/shop/events/{id}");
    for path in [format!("{event}/body"), event] {
        assert_eq!(server.call("GET", &path, Value::Null).await.status, 200, "{path}");
        assert_eq!(portal.call("GET", &path, Value::Null).await.status, 404, "{path}");
    }
    for (query, others) in [(String::new(), 2), (format!("?eventId={id}"), 0)] {
        let list = format!("/apps/shop/events{query}");
        assert_eq!(items(&server.read(&list).await).len(), others + 1, "{list}");
        assert_eq!(items(&portal.read(&list).await).len(), others, "{list}");
    }
}

#[tokio::test]
async fn only_an_admin_cancels_an_internal_endpoints_deliveries() {
    let (server, path, [_, pending]) = with_internal(&Receiver::answering(400).await).await;
    let developer = server.token(json!({"role": "developer"})).await;
    developer.act_on(&pending, "cancel").await.refuses(403003, None);
    developer.post(CANCEL, json!({"endpointId": id_in(&path)})).await.refuses(403003, None);
    assert_eq!(developer.post(CANCEL, Value::Null).await.is(200)["count"], 0);
    assert_eq!(server.post(CANCEL, Value::Null).await.is(200)["count"], 1);
}
