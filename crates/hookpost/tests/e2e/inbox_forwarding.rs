//! What a receiver gets of an inbound request's headers and compression.

use crate::inbox::forwarding;
use crate::support::*;
use flate2::Compression;
use flate2::read::{GzEncoder, ZlibEncoder};
use hookpost_verify::Scheme;
use std::io::Read;
use std::time::SystemTime;

async fn send(api: &Api, source: &Source, more: &[(&'static str, &str)], body: &[u8]) -> Answer {
    let mut headers = source.headers("id", "orders/create", body, SystemTime::now());
    for (name, value) in more {
        headers.append(*name, value.parse().unwrap());
    }
    source.post(api, headers, body.to_vec()).await
}

fn read(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(plain: &[u8]) -> Vec<u8> {
    read(GzEncoder::new(plain, Compression::fast()))
}

#[tokio::test]
async fn the_senders_own_headers_are_stored_and_forwarded_and_override_nothing() {
    let (server, receiver) = (Server::dev().await, Receiver::answering(200).await);
    let fields = json!({"callbackUrl": receiver.url, "headers": {"X-Team": "the endpoint's"}});
    let (_, secret) = server.endpoint(fields).await;
    let source = Source::create(&server, "shopify", json!({})).await;
    let sent = [
        ("x-shopify-shop-domain", "shop.example.com"),
        ("x-team", "the sender's"),
        ("user-agent", "the sender's"),
        ("authorization", "Bearer left out"),
        ("cookie", "left out"),
        ("x-forwarded-host", "left out"),
        ("webhook-id", "left out"),
        ("hookpost-source-id", "left out"),
    ];
    send(&server, &source, &sent, br#"{"id":7}"#).await.is(200);
    let first = receiver.request(1).await;
    let event = format!("/apps/shop/events/{}", first.header("webhook-id").unwrap());
    server.nothing_is_pending().await;
    let server = server.restart(&["--dev"]).await;
    server.post(&format!("{event}/replay"), Value::Null).await.is(202);

    for request in [first, receiver.request(2).await] {
        assert!(request.passes_standard(&secret));
        assert_eq!(request.header("X-Shopify-Shop-Domain"), Some("shop.example.com"));
        assert_eq!(request.header("X-Shopify-Hmac-Sha256"), None);
        assert_eq!(request.header("X-Team"), Some("the endpoint's"));
        let is_senders = |value: &str| value.contains("left out") || value == "the sender's";
        assert_eq!(request.headers.iter().find(|(_, value)| is_senders(value)), None);
    }
    let shown = json!({"x-shopify-shop-domain": "shop.example.com", "x-shopify-topic": "orders/create",
        "x-shopify-webhook-id": "id", "x-team": "the sender's", "user-agent": "the sender's"});
    assert_eq!(server.read(&event).await["headers"], shown);
    assert!(!server.installation.stored_text().contains("left out"));
}

#[tokio::test]
async fn a_compressed_body_is_identified_and_forwarded_plain() {
    let (server, receiver) = forwarding().await;
    let plain = br#"{"eventId":"e1","eventType":"a","header":{"event_id":"e1","event_type":"a"}}"#;
    let encrypted = Scheme::Feishu.encrypt(SOURCE_SECRET, &[7; 16], plain).unwrap();
    for (number, (scheme, encoding, body)) in (1..).zip([
        ("wk", "gzip", gzip(plain)),
        ("wk", "Deflate", read(ZlibEncoder::new(&plain[..], Compression::fast()))),
        ("feishu", "gzip", gzip(&encrypted)),
    ]) {
        let source = Source::create(&server, scheme, json!({})).await;
        for duplicate in [false, true] {
            let answer = send(&server, &source, &[("content-encoding", encoding)], &body).await;
            assert_eq!(answer.is(200)["duplicate"], duplicate);
        }
        let request = receiver.request(number).await;
        let told = ["Hookpost-Source-Event-Id", "Hookpost-Event-Type", "Content-Encoding"];
        assert_eq!(told.map(|name| request.header(name)), [Some("e1"), Some("a"), None]);
        assert_eq!(request.body, plain);
    }

    let source = Source::create(&server, "wk", json!({})).await;
    send(&server, &source, &[("content-encoding", "br")], b"\x0b\x00\x80a\x03").await.is(200);
    assert_eq!(receiver.request(4).await.header("Content-Encoding"), Some("br"));
}

#[tokio::test]
async fn a_signed_body_that_cannot_be_decompressed_is_forwarded_as_it_came() {
    let (server, receiver) = forwarding().await;
    let source = Source::create(&server, "wk", json!({})).await;
    let padded = [gzip(b"{}"), vec![0; 16]].concat();
    for (number, (body, encoding, event_type)) in (1..).zip([
        (&padded[..], Some("gzip"), "unknown"),
        (&padded[..12], Some("gzip"), "unknown"),
        (br#"{"eventType":"a"}"#, None, "a"),
        (b"", None, "unknown"),
    ]) {
        send(&server, &source, &[("content-encoding", "gzip")], body).await.is(200);
        let request = receiver.request(number).await;
        assert_eq!(request.body, body);
        assert_eq!(request.header("Content-Encoding"), encoding);
        assert_eq!(request.header("Hookpost-Event-Type"), Some(event_type));
    }
}

#[tokio::test]
async fn decompression_keeps_to_the_size_limit_and_needs_a_valid_signature() {
    let server = Server::with(&["--dev", "--max-inbound-size", "1MiB"]).await;
    let source = Source::create(&server, "wk", json!({})).await;
    let encoded = [("content-encoding", "gzip")];
    let (largest, too_large) = (gzip(&vec![0; 1 << 20]), gzip(&vec![0; (1 << 20) + 1]));
    send(&server, &source, &encoded, &largest).await.is(200);
    let refusal = send(&server, &source, &encoded, &too_large).await.refuses(413005, None);
    assert_mentions(&refusal, "once decompressed");
    let mut forged = source.headers("", "", b"another body", SystemTime::now());
    forged.insert("content-encoding", "gzip".parse().unwrap());
    source.post(&server, forged, too_large).await.refuses(401004, None);
    assert_eq!(column(&source.requests(&server).await, "outcome"), ["BAD_SIGNATURE", "TOO_LARGE"]);
}
