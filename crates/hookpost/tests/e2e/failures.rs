//! Each way in which an attempt can fail has its own error kind and message.

use crate::support::*;
use tokio::net::{TcpListener, TcpSocket};

/// The first attempt of a `wk` delivery to each URL.
async fn attempts_at<const N: usize>(server: &Server, urls: [&str; N]) -> [Value; N] {
    let attempts = urls.iter().enumerate().map(async |(number, url)| {
        let event_type = format!("t{number}");
        server
            .endpoint(json!({"callbackUrl": url, "profile": "wk", "eventTypes": [event_type]}))
            .await;
        server.after_attempts(&server.publish(&event_type).await, 1).await["attempts"][0].clone()
    });
    futures_util::future::join_all(attempts).await.try_into().unwrap()
}

#[track_caller]
pub fn assert_failed(attempt: &Value, kind: &str, words: &str) {
    assert_eq!(attempt["error"]["kind"], kind, "{attempt}");
    assert_mentions(text(&attempt["error"]["message"]), words);
}

#[tokio::test]
async fn a_refused_port_a_broken_reply_and_a_status() {
    let server = Server::dev().await;
    let unlistened = TcpSocket::new_v4().unwrap();
    unlistened.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let refusing = format!("http://{}/", unlistened.local_addr().unwrap());
    let garbled = Receiver::acting([Act::Write(b"SSH-2.0-OpenSSH\r\n".into())]).await;
    let closing = Receiver::acting([Act::WriteAndClose(Vec::new())]).await;
    let elsewhere = Receiver::answering(200).await;
    let location = format!("Location: {}?token=hush\r\n", elsewhere.url);
    let redirecting =
        Receiver::acting([Act::Write(response(302, &location, b"\xff\0moved"))]).await;

    let urls = [&refusing, &garbled.url, &closing.url, &redirecting.url].map(String::as_str);
    let [refused, not_http, closed, redirected] = attempts_at(&server, urls).await;
    assert_failed(&refused, "CONNECT", "refused");
    assert_eq!([&refused["responseStatus"], &refused["responseBody"]], [&Value::Null; 2]);
    assert_failed(&not_http, "PROTOCOL", "not valid HTTP");
    assert_failed(&closed, "PROTOCOL", "closed the connection");
    assert_failed(&redirected, "STATUS", &format!("pointing to {};", elsewhere.url));
    assert_eq!(
        (&redirected["responseStatus"], text(&redirected["responseBody"])),
        (&json!(302), "\u{fffd}\0moved")
    );
    assert_eq!((elsewhere.count(), closing.count()), (0, 1));
}

#[tokio::test]
async fn timeouts_and_replies_that_never_end() {
    let server = Server::dev().await;
    let mute = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let no_handshake = format!("https://{}/", mute.local_addr().unwrap());
    let hanging = Receiver::acting([Act::Held(200)]).await;
    let head = b"HTTP/1.1 200 OK\r\nContent-Length: 999999999\r\n\r\n";
    let stalling = Receiver::acting([Act::Write([head, &b"part"[..]].concat())]).await;
    let endless = Receiver::acting([Act::Write([head, &[b'x'; 10_000][..]].concat())]).await;

    let urls = [&no_handshake, &hanging.url, &stalling.url, &endless.url].map(String::as_str);
    let [unconnected, unanswered, stalled, cut] = attempts_at(&server, urls).await;
    let seconds = |attempt: &Value| attempt["durationMs"].as_u64().unwrap() / 1000;
    assert_failed(&unconnected, "CONNECT_TIMEOUT", "TLS handshake");
    assert!((3..8).contains(&seconds(&unconnected)));
    assert_failed(&unanswered, "READ_TIMEOUT", "8s");
    assert!((8..15).contains(&seconds(&unanswered)));
    assert_eq!((&stalled["error"], text(&stalled["responseBody"])), (&Value::Null, "part"));
    assert_eq!((&cut["error"], text(&cut["responseBody"]).len()), (&Value::Null, 4096));
    assert!(seconds(&cut) < 8);
}

#[tokio::test]
async fn each_certificate_fault_is_named() {
    let authority = Authority::new();
    let server = Server::with(&["--dev", "--ca-cert", authority.path()]).await;
    let expired =
        authority.issue("localhost", |params| params.not_after = rcgen::date_time_ymd(2020, 1, 2));
    let early =
        authority.issue("localhost", |params| params.not_before = rcgen::date_time_ymd(3000, 1, 2));
    let stranger = Authority::new();
    for (number, (identity, words)) in [
        (expired, "expired at 2020-01-02"),
        (early, "not valid until 3000-01-02"),
        (authority.issue("other.example", |_| {}), "another host name"),
        (stranger.issue("localhost", |_| {}), "issuer is unknown"),
        (stranger.itself(), "self-signed"),
    ]
    .into_iter()
    .enumerate()
    {
        let receiver = Receiver::over_tls(&identity).await;
        let event_type = format!("t{number}");
        server
            .endpoint(
                json!({"callbackUrl": receiver.url, "profile": "wk", "eventTypes": [event_type]}),
            )
            .await;
        assert_failed(
            &server.after_attempts(&server.publish(&event_type).await, 1).await["attempts"][0],
            "TLS",
            words,
        );
        assert_eq!(receiver.count(), 0);
    }
}

#[tokio::test]
async fn a_trusted_self_signed_certificate_still_needs_its_name_and_dates() {
    let good = Authority::new();
    let expired = Authority::with(|params| params.not_after = rcgen::date_time_ymd(2020, 1, 2));
    let bundle = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &bundle,
        [&good, &expired].map(|one| std::fs::read(one.path()).unwrap()).concat(),
    )
    .unwrap();
    let server = Server::with(&["--dev", "--ca-cert", bundle.path().to_str().unwrap()]).await;
    let (current, old) =
        (Receiver::over_tls(&good.itself()).await, Receiver::over_tls(&expired.itself()).await);

    let by_address = current.url.replace("localhost", "127.0.0.1");
    let [trusted, misnamed, outdated] =
        attempts_at(&server, [&current.url, &by_address, &old.url]).await;
    assert_eq!(trusted["responseStatus"], 200);
    assert_failed(&misnamed, "TLS", "another host name");
    assert_failed(&outdated, "TLS", "expired");
}

#[tokio::test]
async fn a_reused_connection_that_closes_in_silence_is_replaced_within_the_attempt() {
    let server = Server::dev().await;
    let (silence, part) =
        (Act::WriteAndClose(Vec::new()), Act::WriteAndClose(b"HTTP/1.1 2".into()));
    let receiver = Receiver::acting([Act::Status(200), silence, Act::Status(200), part]).await;
    server.wk_endpoint(&receiver.url).await;
    for _ in 0..2 {
        let delivery = server.after_attempts(&server.publish("a").await, 1).await;
        assert_eq!(delivery["status"], "SUCCEEDED");
    }
    let begun = server.after_attempts(&server.publish("a").await, 1).await;
    assert_failed(&begun["attempts"][0], "PROTOCOL", "closed the connection");
    assert_eq!(
        receiver.received().iter().map(|request| request.connection).collect::<Vec<_>>(),
        [0, 0, 1, 1]
    );
}

#[tokio::test]
async fn a_reused_connection_that_closes_late_is_a_failure() {
    let server = Server::dev().await;
    let receiver = Receiver::acting([
        Act::Status(200),
        Act::CloseAfter(std::time::Duration::from_millis(1500)),
    ])
    .await;
    server.wk_endpoint(&receiver.url).await;
    server.ended(&server.publish("a").await).await;
    let closed = server.after_attempts(&server.publish("a").await, 1).await;
    assert_failed(&closed["attempts"][0], "PROTOCOL", "closed the connection");
    assert_eq!(receiver.count(), 2);
}
