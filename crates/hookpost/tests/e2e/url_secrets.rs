//! The database never stores a URL's secret parts unencrypted.

use crate::support::*;

#[tokio::test]
async fn an_attempt_shows_its_url_and_stores_it_encrypted() {
    let server = Server::dev().await;
    let echo = "Location: https://example.com/hook/a-secret-of-the-path/\r\n";
    let reply = response(301, echo, b"Cannot POST /hook/a-secret-of-the-path");
    let receiver = Receiver::acting([Act::Write(reply), Act::Status(200)]).await;
    let urls =
        ["/a-secret-of-the-path", "?token=short-secret"].map(|end| receiver.url.clone() + end);
    let path = server.wk_endpoint(&urls[0]).await;
    let event = server.publish("a").await;
    let failed = server.after_attempts(&event, 1).await;
    server.patch(&path, json!({"callbackUrl": urls[1]})).await.is(200);
    server.act_on(&failed, "retry").await.is(200);
    server.ended(&event).await;
    server.delete(&path).await.is(204);

    let attempts = &server.ended(&event).await["attempts"];
    assert_eq!(column(attempts, "callbackUrl"), urls);
    assert_eq!(attempts[0]["responseBody"], "Cannot POST /hook/****");
    assert_mentions(text(&attempts[0]["error"]["message"]), "https://example.com/hook/****/");
    let stored = server.installation.stored_text();
    assert!(stored.contains("Cannot POST"));
    assert!(!stored.contains("a-secret-of") && !stored.contains("short-secret"));
}

#[tokio::test]
async fn those_who_can_only_read_see_no_secret_of_a_url() {
    let (server, receiver) = (Server::dev().await, Receiver::acting([Act::Status(500)]).await);
    let path = server.wk_endpoint(&format!("{}/hush0123456789abcd?key=hush", receiver.url)).await;
    let event = server.publish("a").await;
    let failed = server.after_attempts(&event, 1).await;
    let delivery = format!("/apps/shop/deliveries/{}", text(&failed["deliveryId"]));
    let link = server.post("/apps/shop/portal-links", json!({"readOnly": true})).await.is(201);
    let readers = [
        server.token(json!({"role": "viewer"})).await,
        server.with_token(link["accessToken"].as_str()),
    ];
    for path in [&path, "/apps/shop/backlog", &delivery, &format!("{delivery}/curl")] {
        assert_mentions(&server.read(path).await.to_string(), "/hush0123456789abcd?key=hush");
        for reader in &readers {
            let shown = reader.read(path).await.to_string();
            assert!(shown.contains("/****?key=****") && !shown.contains("hush"), "{shown}");
        }
    }
}
