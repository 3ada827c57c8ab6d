//! The `Idempotency-Key` header of the native API.

use crate::support::*;
use futures_util::future::join_all;

const ENDPOINTS: &str = "/apps/shop/endpoints";

fn new_endpoint() -> Value {
    json!({"callbackUrl": "http://127.0.0.1:9/"})
}

#[tokio::test]
async fn every_post_that_creates_something_answers_a_repeat_as_it_did_first() {
    let server = Server::dev().await;
    let endpoint = server.paused_endpoint(json!({})).await;
    let event = server.publish("a").await;
    let source = server.post("/apps/shop/sources", json!({"scheme": "github"})).await.is(201);
    let since = json!({"since": "2020-01-01T00:00:00Z"});
    let requests = [
        ("/tenants".into(), json!({"tenantId": "staging"})),
        (
            "/users".into(),
            json!({"username": "support", "password": "a long enough password", "role": "admin"}),
        ),
        ("/tokens".into(), json!({"name": "a", "role": "publisher"})),
        ("/event-types".into(), json!({"eventType": "a", "description": "A"})),
        ("/apps".into(), json!({})),
        (ENDPOINTS.into(), new_endpoint()),
        ("/apps/shop/sources".into(), json!({"scheme": "github"})),
        (
            format!("/apps/shop/sources/{}/secrets", text(&source["sourceId"])),
            json!({"secret": "a long secret"}),
        ),
        ("/apps/shop/portal-links".into(), json!({})),
        ("/apps/shop/replays".into(), since.clone()),
        (format!("/apps/shop/events/{event}/replay"), json!({})),
        (format!("{endpoint}/test"), json!({})),
        (format!("{endpoint}/recover"), since),
        (format!("{endpoint}/rotate-secret"), json!({})),
    ];
    let mut firsts = Vec::new();
    for (path, body) in &requests {
        firsts.push(server.with_key("one key").post(path, body.clone()).await);
    }
    let server = server.crash_and_restart().await;
    for ((path, body), first) in requests.into_iter().zip(&firsts) {
        let again = server.with_key("one key").post(&path, body).await;
        assert!((200..300).contains(&first.status), "{path}: {first:?}");
        assert_eq!((again.status, &again.body), (first.status, &first.body), "{path}");
        assert_eq!(again.headers["idempotent-replayed"], "true");
    }
    let stored = server.installation.stored_text();
    assert!(
        !stored.contains(text(&firsts[2].json()["accessToken"])) && !stored.contains("one key")
    );
}

#[tokio::test]
async fn a_key_belongs_to_one_token_and_one_body() {
    let server = Server::dev().await;
    let keyed = server.with_key("k");
    keyed.post(ENDPOINTS, json!({})).await.refuses(400004, Some("callbackUrl"));
    let twins = join_all((0..8).map(|_| keyed.post(ENDPOINTS, new_endpoint()))).await;
    assert!(twins.iter().all(|twin| twin.is(201) == twins[0].json()));
    keyed
        .post(ENDPOINTS, json!({"callbackUrl": "http://127.0.0.1:10/"}))
        .await
        .refuses(409009, Some("Idempotency-Key"));
    server
        .with_key(&"k".repeat(257))
        .post(ENDPOINTS, new_endpoint())
        .await
        .refuses(400001, Some("Idempotency-Key"));

    let token = server.post("/tokens", json!({"name": "a", "role": "developer"})).await.is(201);
    let other = keyed.with_token(Some(text(&token["accessToken"])));
    assert_ne!(other.post(ENDPOINTS, new_endpoint()).await.is(201), twins[0].json());
    server.delete(&format!("/tokens/{}", text(&token["tokenId"]))).await.is(204);
    other.post(ENDPOINTS, new_endpoint()).await.refuses(401002, None);

    // This is what a crash leaves between the change and the saving of its response.
    server.installation.execute("UPDATE idempotency_keys SET sealed = NULL");
    keyed.post(ENDPOINTS, new_endpoint()).await.refuses(409010, None);
    assert_eq!(items(&server.read(ENDPOINTS).await).len(), 2);
    server.installation.execute("UPDATE idempotency_keys SET expires_at = 0");
    assert_ne!(keyed.post(ENDPOINTS, new_endpoint()).await.is(201), twins[0].json());
}

#[tokio::test]
async fn a_key_stands_in_for_an_event_id() {
    let server = Server::dev().await;
    server.create_app("other").await;
    let (keyed, event) = (
        server.with_key("k"),
        |data: u32| json!({"appId": "shop", "eventType": "a", "data": data}),
    );
    let first = keyed.publish_to("shop", event(1)).await.is(202);
    assert_eq!(keyed.publish_to("shop", event(1)).await.is(200)["eventId"], first["eventId"]);
    keyed.publish_to("shop", event(2)).await.refuses(409009, Some("Idempotency-Key"));
    keyed.publish_to("other", json!({"eventType": "a", "data": 1})).await.is(202);

    let batch = keyed.publish_batch(vec![event(1), event(1)]).await.is(202);
    assert_eq!(
        column(&keyed.publish_batch(vec![event(1), event(1)]).await.is(202), "eventId"),
        column(&batch, "eventId")
    );
    keyed.publish_batch(vec![event(1), event(2)]).await.refuses(409009, Some("Idempotency-Key"));
    assert_eq!(items(&server.read("/apps/shop/events").await).len(), 3);
}
