//! The headers that the log keeps for each attempt, and the `curl` command that repeats it.

use crate::support::*;
use std::process::Command;

fn logged(attempt: &Value) -> Vec<(String, String)> {
    let headers = attempt["requestHeaders"].as_object().unwrap().iter();
    let mut headers: Vec<_> =
        headers.map(|(name, value)| (name.clone(), text(value).into())).collect();
    headers.sort();
    headers
}

fn sent(request: &Received) -> Vec<(String, String)> {
    let mut headers = request.headers.clone();
    headers.sort();
    headers
}

#[tokio::test]
async fn the_log_has_the_headers_exactly_as_each_profile_sent_them() {
    let server = Server::dev().await;
    for profile in ["open", "wk", "standard", "svix.v1"] {
        let receiver = Receiver::answering(200).await;
        let (endpoint, _) = server
            .endpoint(
                json!({"callbackUrl": receiver.url, "profile": profile, "eventTypes": [profile]}),
            )
            .await;
        let attempt = server.first_attempt_of_test(&endpoint, json!({})).await;
        assert_eq!(logged(&attempt), sent(&receiver.request(1).await), "{profile}");
    }

    let receiver = Receiver::answering(200).await;
    server.endpoint(json!({"callbackUrl": receiver.url, "eventTypes": ["received"]})).await;
    let source = Source::create(&server, "wk", json!({})).await;
    source.send(&server, json!({"eventId": "in-1", "eventType": "received"})).await.is(200);
    let event = server.read("/events?eventId=in-1").await["items"][0]["eventId"].take();
    assert_eq!(
        logged(&server.ended(text(&event)).await["attempts"][0]),
        sent(&receiver.request(1).await)
    );
}

#[tokio::test]
async fn credentials_are_masked_in_both_directions() {
    let server = Server::dev().await;
    let reply = "X-Trace: t1\r\nX-Trace: t2\r\nSet-Cookie: session=the-receivers-cookie\r\nX-Echo: the-key-of-the-shop\r\n";
    let receiver = Receiver::acting([Act::Write(response(
        200,
        reply,
        b"the-password first-cookie 7f3a9c21d4 production",
    ))])
    .await;
    let url = receiver.url.replace("://", "://user:the-password@");
    let (endpoint, _) = server
        .endpoint(json!({"callbackUrl": url, "headers": {"X-Api-Key": "the-key-of-the-shop", "Cookie": "a=first-cookie; b=2", "X-Shop": "7f3a9c21d4", "X-Stage": "production"}}))
        .await;

    let attempt = server.first_attempt_of_test(&endpoint, json!({})).await;
    let request = logged(&attempt);
    let value =
        |name: &str| &request.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).unwrap().1;
    assert_eq!([value("authorization"), value("x-api-key")], ["****", "****shop"]);
    assert_eq!(attempt["responseBody"], "**** **** **** production");
    let response = &attempt["responseHeaders"];
    assert_eq!(
        ["x-trace", "set-cookie", "x-echo"].map(|name| text(&response[name])),
        ["t1, t2", "****", "****"]
    );
    let stored = server.installation.stored_text();
    let basic = receiver.request(1).await.header("authorization").unwrap().to_owned();
    for secret in ["the-key-of-the-shop", "the-receivers-cookie", &basic] {
        assert!(!stored.contains(secret), "{secret} is stored");
    }
}

#[tokio::test]
async fn only_an_admin_sees_the_response_headers_of_an_internal_endpoint() {
    let (server, receiver) = (Server::dev().await, Receiver::answering(200).await);
    server.endpoint(json!({"callbackUrl": receiver.url, "internal": true})).await;
    let event = server.publish("a").await;
    assert!(server.ended(&event).await["attempts"][0]["responseHeaders"].is_object());
    let viewer = server.token(json!({"role": "viewer"})).await;
    assert_eq!(viewer.ended(&event).await["attempts"][0]["responseHeaders"], Value::Null);
}

#[tokio::test]
async fn the_curl_command_sends_an_attempt_again_byte_for_byte() {
    let server = Server::dev().await;
    let transformation =
        json!({"code": "const handler = (it) => ({ payload: { changed: it.payload.data } })"});
    for (name, data, transformation) in [
        ("short", json!("it's $(quoted) `x`"), Value::Null),
        ("long", json!("多\n%s".repeat(20_000)), Value::Null),
        ("transformed", json!(1), transformation),
    ] {
        let receiver = Receiver::answering(200).await;
        let url = format!("{}?a[0]=1&b={{c}}", receiver.url);
        server
            .endpoint(
                json!({"callbackUrl": url, "eventTypes": [name], "transformation": transformation}),
            )
            .await;
        server
            .publish_to("shop", json!({"eventId": name, "eventType": name, "data": data}))
            .await
            .is(202);
        let delivery = server.ended(name).await["deliveryId"].take();

        let script = server.installation.folder().join("again.sh");
        std::fs::write(
            &script,
            run(&server, &format!("delivery curl --app shop {}", text(&delivery))).await,
        )
        .unwrap();
        Process::succeeds(Command::new("sh").arg(script).env("no_proxy", "*")).await;
        let [first, again] =
            [receiver.request(1).await, receiver.request(2).await].map(|mut it| {
                it.headers.iter_mut().for_each(|(name, _)| name.make_ascii_lowercase());
                (sent(&it), it.request_line, it.body)
            });
        assert!(first == again, "{name}: {:?} and {:?}", (first.0, first.1), (again.0, again.1));
        let missing = format!("/apps/shop/deliveries/{}/curl?attempt=2", text(&delivery));
        server.get(&missing).await.refuses(404_015, None);
    }
}
