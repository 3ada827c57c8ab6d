//! These tests connect only to loopback. For other ranges, they check only that saving is rejected.

use crate::failures::assert_failed;
use crate::support::*;

#[tokio::test]
async fn saving_needs_every_address_to_be_public() {
    let (api, resolver, _folder) = with_stub_resolver(Default::default()).await;
    let save =
        async || api.put_subscription("a", json!({"callbackUrl": "https://hooks.test/"})).await;
    for (addresses, culprit) in
        [("8.8.8.8 10.0.0.1", "10.0.0.1"), ("2606:4700::1 64:ff9b::a9fe:1", "169.254.0.1")]
    {
        resolver.answer(addresses);
        assert_mentions(
            &save().await.refuses(400008, Some("callbackUrl")),
            &format!("--allow-net {culprit}/32"),
        );
    }
    resolver.answer("fail");
    assert_mentions(&save().await.refuses(400007, Some("callbackUrl")), "hooks.test");
    assert_eq!(api.get("/apps/shop/subscriptions").await.body, "[]");
    resolver.answer("8.8.8.8 2606:4700::1");
    save().await.is(200);
}

#[tokio::test]
async fn every_connection_resolves_and_checks_again() {
    let (api, resolver, _folder) = with_stub_resolver(Default::default()).await;
    let receiver = Receiver::answering(200).await;
    resolver.answer("127.0.0.1");
    let endpoint = api.wk_endpoint(&format!("http://hooks.test:{}/", receiver.port)).await;

    for (answer, kind, words) in [
        ("fail", "DNS", "hooks.test doesn't resolve"),
        ("stall", "CONNECT_TIMEOUT", "DNS lookup"),
        ("127.0.0.1 127.0.0.2", "BLOCKED_ADDRESS", "--allow-net 127.0.0.2/32"),
    ] {
        resolver.answer(answer);
        let delivery = api.after_attempts(&api.publish("a").await, 1).await;
        assert_failed(&delivery["attempts"][0], kind, words);
        assert_eq!(delivery["status"], "PENDING");
    }
    assert_eq!(receiver.count(), 0);
    resolver.answer("fail");
    api.patch(&endpoint, json!({"description": "still editable"})).await.is(200);

    resolver.answer("::1 127.0.0.3 127.0.0.1");
    assert_eq!(api.after_attempts(&api.publish("a").await, 1).await["status"], "SUCCEEDED");
}

#[tokio::test]
async fn by_default_loopback_and_http_are_refused_in_every_spelling() {
    let server = Server::with(&[]).await;
    let save =
        async |url: &str| server.post("/apps/shop/endpoints", json!({"callbackUrl": url})).await;
    for host in
        ["localhost", "127.0.0.1", "2130706433", "0x7f.1", "0177.0.0.1", "[::1]", "[::ffff:7f00:1]"]
    {
        assert_mentions(
            &save(&format!("https://{host}/")).await.refuses(400008, Some("callbackUrl")),
            "--allow-net",
        );
    }
    assert_mentions(
        &save("http://127.0.0.1/").await.refuses(400006, Some("callbackUrl")),
        "--allow-http",
    );
}

#[tokio::test]
async fn narrower_allowed_addresses_block_what_was_saved_but_not_an_internal_endpoint() {
    let server = Server::dev().await;
    let receiver = Receiver::answering(200).await;
    let fields = |name: &str| json!({"callbackUrl": receiver.url, "profile": "wk", "eventTypes": [name], "internal": name == "inner"});
    let (outer, _) = server.endpoint(fields("outer")).await;
    let server = server.restart(&["--allow-http"]).await;
    let (inner, _) = server.endpoint(fields("inner")).await;

    // This leaves an idle connection to the very same receiver.
    assert_eq!(server.ended(&server.publish("inner").await).await["status"], "SUCCEEDED");
    let blocked = server.after_attempts(&server.publish("outer").await, 1).await;
    assert_failed(&blocked["attempts"][0], "BLOCKED_ADDRESS", "--allow-net");
    assert_eq!(server.post(&format!("{outer}/verify"), Value::Null).await.is(200)["value"], false);
    server.patch(&inner, json!({"internal": false})).await.refuses(400008, Some("callbackUrl"));

    let server = server.restart(&["--allow-net", "127.0.0.1"]).await;
    let blocked = server.after_attempts(&server.publish("outer").await, 1).await;
    assert_failed(&blocked["attempts"][0], "BLOCKED_ADDRESS", "--allow-http");
    assert_eq!(receiver.count(), 1);
}

#[tokio::test]
async fn only_an_admin_touches_an_internal_endpoint_or_reads_its_replies() {
    let server = Server::with(&[]).await;
    let developer = server.token(json!({"role": "developer"})).await;
    let receiver =
        Receiver::acting([Act::Write(response(302, "Location: /private\r\n", b"private"))]).await;
    let fields = json!({"callbackUrl": receiver.url, "profile": "open", "eventTypes": ["a"], "internal": true});
    developer.post("/apps/shop/endpoints", fields.clone()).await.refuses(403003, Some("internal"));
    let (endpoint, _) = server.endpoint(fields).await;

    let subscription = "/apps/shop/subscriptions/a";
    for (method, path, body) in [
        ("PATCH", endpoint.clone(), json!({"internal": false})),
        ("DELETE", endpoint.clone(), Value::Null),
        ("POST", format!("{endpoint}/rotate-secret"), Value::Null),
        ("POST", format!("{endpoint}/verify"), Value::Null),
        ("POST", format!("{endpoint}/test"), Value::Null),
        ("PUT", subscription.into(), json!({"callbackUrl": receiver.url})),
        ("DELETE", subscription.into(), Value::Null),
        ("POST", format!("{subscription}/verify"), Value::Null),
        ("DELETE", "/apps/shop".into(), Value::Null),
    ] {
        developer.call(method, &path, body).await.refuses(403003, None);
    }
    server.subscribe("a", &receiver.url).await;

    let event = developer.publish("a").await;
    assert_eq!(server.ended(&event).await["attempts"][0]["responseBody"], "private");
    server.delete(&endpoint).await.is(204);
    assert!(!developer.ended(&event).await.to_string().contains("private"));
}
