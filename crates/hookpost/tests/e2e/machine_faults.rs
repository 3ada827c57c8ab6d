//! Tests a disk that fills up, and receivers that never finish their reply.
#![cfg(target_os = "linux")]

use crate::failures::assert_failed;
use crate::support::*;
use rustix::process::{Resource, Rlimit, prlimit};
use std::collections::HashSet;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

#[tokio::test]
async fn a_full_disk_gives_503_and_the_server_recovers_alone() {
    let server = Server::with_shop(Installation::sqlite(), &["--dev"]).await;
    let receiver = Receiver::answering(200).await;
    server.wk_endpoint(&receiver.url).await;
    let limit_files = |current| {
        let limit = Rlimit { current, maximum: None };
        prlimit(Some(server.process.pid()), Resource::Fsize, limit).unwrap()
    };
    let is_ready = async |wanted| {
        let status = async || server.raw("GET", "/readyz", "").await.status;
        eventually("readiness", async || (status().await == wanted).then_some(())).await
    };

    limit_files(Some(3 << 20));
    let (event, mut accepted) = (json!({"eventType": "a", "data": "x".repeat(20_000)}), Vec::new());
    let refusal = loop {
        match server.publish_to("shop", &event).await {
            answer if answer.status == 202 => accepted.push(text(&answer.json()["eventId"]).into()),
            answer => break answer,
        }
        assert!(accepted.len() < 1000, "the disk never filled");
    };
    refusal.refuses(503001, None);
    assert!(refusal.headers.contains_key("retry-after"));
    is_ready(503).await;

    limit_files(None);
    is_ready(200).await;
    accepted.push(server.publish("a").await);
    server.nothing_is_pending().await;
    assert_eq!(HashSet::<String>::from_iter(receiver.event_ids()), HashSet::from_iter(accepted));
    assert_eq!(server.installation.select("PRAGMA integrity_check"), ["ok"]);
}

#[tokio::test]
async fn a_receiver_that_resets_or_trickles_holds_no_attempt_past_its_timeout() {
    let server = Server::configured("[profiles.brief]\nextends = 'wk'\nread_timeout = '2s'").await;
    let attempt = async |event_type: &str, opening: Option<&'static [u8]>| {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        server
            .endpoint(json!({"callbackUrl": url, "profile": "brief", "eventTypes": [event_type]}))
            .await;
        let event = server.publish(event_type).await;
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.read_u8().await.unwrap();
        // If it sends nothing first, it closes with the request unread, which resets the
        // connection.
        if let Some(opening) = opening {
            stream.write_all(opening).await.unwrap();
            let trickle = async || stream.write_all(b"x").await.is_err().then_some(());
            eventually("Hookpost to hang up", trickle).await;
        }
        drop(stream);
        server.after_attempts(&event, 1).await["attempts"][0].clone()
    };
    let (reset, head, body) = tokio::join!(
        attempt("reset", None),
        attempt("head", Some(b"HTTP/1.1 200 OK\r\nX-Slow: ")),
        attempt("body", Some(b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n")),
    );
    assert_failed(&reset, "PROTOCOL", "connection");
    assert_failed(&head, "READ_TIMEOUT", "2s");
    assert_eq!(body["error"], Value::Null);
    assert!(Duration::from_millis(body["durationMs"].as_u64().unwrap()) >= Duration::from_secs(2));
}
