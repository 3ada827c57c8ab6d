//! The status decides an attempt, however unusual the rest of the reply is, and whenever it
//! arrives.

use crate::failures::assert_failed;
use crate::support::*;
use std::sync::Arc;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;

const OK: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

async fn first_attempt(server: &Server, event_type: &str, reply: String) -> Value {
    let receiver = Receiver::acting([Act::WriteAndClose(reply.into())]).await;
    let fields = json!({"callbackUrl": receiver.url, "profile": "wk", "eventTypes": [event_type]});
    server.endpoint(fields).await;
    server.after_attempts(&server.publish(event_type).await, 1).await["attempts"][0].clone()
}

#[tokio::test]
async fn a_200_succeeds_whatever_its_headers_and_its_body() {
    let server = Server::dev().await;
    let with = |headers: &str| format!("HTTP/1.1 200 OK\r\n{headers}Content-Length: 2\r\n\r\nok");
    let many = |count| (0..count).map(|n| format!("X-{n}: {n}\r\n")).collect::<String>();
    let chunked = "Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n";
    let cases = [
        (with(&many(100)), "ok"),
        (with(&many(50_000)), "ok"),
        (with(&format!("Set-Cookie: {}\r\n", "x".repeat(300_000))), "ok"),
        (with(&format!("{}: x\r\n", "n".repeat(70_000))), "ok"),
        (with("No colon\r\nA b: \0\r\n folded\r\nLocation: \x01\r\n"), "ok"),
        (
            format!(
                "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\n{}\r\n{}",
                many(200),
                with("")
            ),
            "ok",
        ),
        ("HTTP/1.1  200\nContent-Length: 2\n\nok".into(), "ok"),
        ("HTTP/2 200 \x01\r\n\r\nok".into(), "ok"),
        (format!("HTTP/1.0 200 OK\r\n{chunked}0\r\n\r\n"), "ok"),
        (format!("HTTP/1.1 200 OK\r\n{chunked}not a chunk\r\n"), "ok"),
        (format!("HTTP/1.1 200 OK\r\n{chunked}0\r\n{}\r\n", many(200)), "ok"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok".into(), "ok"),
        (with("Content-Length: 3\r\n"), ""),
        ("HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\nok".into(), ""),
        ("HTTP/1.1 200 OK\r\nContent-Length: 18446744073709551615\r\n\r\nok".into(), ""),
    ];
    for (number, (reply, body)) in cases.into_iter().enumerate() {
        let attempt = first_attempt(&server, &format!("t{number}"), reply).await;
        assert_eq!(
            (&attempt["error"], &attempt["responseStatus"]),
            (&Value::Null, &json!(200)),
            "case {number}"
        );
        assert_eq!(attempt["responseBody"].as_str().unwrap_or_default(), body, "case {number}");
    }

    let moved = format!("HTTP/1.1 301 Moved\r\n{}Location: /new\r\n\r\n", many(500));
    assert_failed(&first_attempt(&server, "moved", moved).await, "STATUS", "pointing to /new");
    let cut = "HTTP/1.1 200 OK\r\nA: b\r\n".into();
    assert_failed(&first_attempt(&server, "cut", cut).await, "PROTOCOL", "closed the connection");
}

trait Stream: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

/// A receiver that the test drives by hand. Its buffer is small, so a large request stays partly
/// unsent until it is read.
struct RawReceiver {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    event_type: &'static str,
}

impl RawReceiver {
    async fn plain_and_tls(flags: &[&str]) -> (Server, [Self; 2]) {
        let authority = Authority::new();
        let server =
            Server::with(&[&["--dev", "--ca-cert", authority.path()], flags].concat()).await;
        let tls = Arc::new(authority.issue("127.0.0.1", |_| {}).server_config()).into();
        let receivers = [("http", None), ("https", Some(tls))].map(|(event_type, tls)| {
            let socket = TcpSocket::new_v4().unwrap();
            socket.set_recv_buffer_size(64 << 10).unwrap();
            socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
            Self { listener: socket.listen(8).unwrap(), tls, event_type }
        });
        for Self { listener, event_type, .. } in &receivers {
            let url = format!("{event_type}://{}/", listener.local_addr().unwrap());
            server.endpoint(json!({"callbackUrl": url, "eventTypes": [event_type]})).await;
        }
        (server, receivers)
    }

    /// Publishes an event that ends in `end`, and accepts the connection that brings it.
    async fn await_event(&self, server: &Server, len: usize) -> (String, Box<dyn Stream>) {
        let event = json!({"eventType": self.event_type, "data": "x".repeat(len) + "end"});
        let publishing = async { server.publish_to("shop", event).await.is(202) };
        let accepting = async {
            let (tcp, _) = self.listener.accept().await.unwrap();
            // Closing would discard any bytes that Nagle's algorithm has not sent yet.
            tcp.set_nodelay(true).unwrap();
            match &self.tls {
                Some(tls) => Box::new(tls.accept(tcp).await.unwrap()) as Box<dyn Stream>,
                None => Box::new(tcp),
            }
        };
        let (accepted, stream) = tokio::join!(publishing, accepting);
        (text(&accepted["eventId"]).into(), stream)
    }
}

async fn answer(stream: &mut dyn Stream, reply: &[u8]) {
    stream.write_all(reply).await.unwrap();
    stream.flush().await.unwrap();
}

#[tokio::test]
async fn an_answer_counts_though_the_receiver_closes_before_it_has_read_the_request() {
    let (server, receivers) = RawReceiver::plain_and_tls(&[]).await;
    for receiver in receivers {
        for _ in 0..8 {
            let (event, mut stream) = receiver.await_event(&server, 900_000).await;
            stream.read_u8().await.unwrap();
            answer(&mut stream, OK).await;
            drop(stream);
            let delivery = server.after_attempts(&event, 1).await;
            assert_eq!(delivery["status"], "SUCCEEDED", "{delivery}");
        }
    }
}

#[tokio::test]
async fn a_receiver_that_answers_before_it_reads_still_gets_the_whole_request() {
    // This is more than fits in the kernel's buffers.
    const LEN: usize = 6 << 20;
    let (server, receivers) = RawReceiver::plain_and_tls(&["--max-event-size", "8MiB"]).await;
    for receiver in receivers {
        let closing = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
        for reply in [&closing[..], OK] {
            let (event, mut stream) = receiver.await_event(&server, LEN).await;
            answer(&mut stream, reply).await;
            let mut request = Vec::new();
            while !request[LEN.min(request.len())..].windows(4).any(|part| part == b"xend") {
                let read = stream.read_buf(&mut request).await.unwrap();
                assert!(read > 0, "it ended after {} bytes", request.len());
            }
            assert_eq!(server.after_attempts(&event, 1).await["status"], "SUCCEEDED");
        }
    }
}
