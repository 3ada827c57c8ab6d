//! Overload and slow clients.

use crate::support::*;
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

async fn begin(server: &Server, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(&server.url["http://".len()..]).await.unwrap();
    stream.write_all(bytes).await.unwrap();
    stream
}

/// Starts a publish request that the server begins to read, and never sends its last byte.
async fn unfinished_publish(server: &Server, body_len: usize) -> TcpStream {
    let head = format!(
        "POST /api/open/v1/apps/shop/events HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n\
         X-Open-Tenant-Id: default\r\nExpect: 100-continue\r\nContent-Length: {body_len}\r\n\r\n"
    );
    let mut stream = begin(server, head.as_bytes()).await;
    let mut go_on = [0; 25];
    stream.read_exact(&mut go_on).await.unwrap();
    assert_eq!(&go_on, b"HTTP/1.1 100 Continue\r\n\r\n");
    stream.write_all(&vec![b' '; body_len - 1]).await.unwrap();
    stream
}

async fn last_words(mut stream: TcpStream) -> String {
    let mut said = String::new();
    let _ = tokio::time::timeout(PATIENCE, stream.read_to_string(&mut said)).await.unwrap();
    said
}

async fn admitted(api: &Api) {
    let event = json!({"eventType": "a", "data": 1});
    eventually("a place", async || {
        (api.publish_to("shop", &event).await.status == 202).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_slow_head_is_cut_off_and_a_slow_body_gets_408() {
    let server = Server::dev().await;
    let (head, body) = (begin(&server, b"GET /hea").await, unfinished_publish(&server, 9).await);
    assert_eq!(last_words(head).await, "");
    assert_mentions(&last_words(body).await, "408001");
}

#[tokio::test]
async fn idle_connections_give_way_and_busy_ones_cause_a_503() {
    let server = Server::dev().await.restart(&["--max-connections", "4"]).await;
    let idle = join_all((0..4).map(|_| begin(&server, b""))).await;
    admitted(&server).await;
    let (said, ..) =
        futures_util::future::select_all(idle.into_iter().map(last_words).map(Box::pin)).await;
    assert_eq!(said, "");

    let server = server.restart(&["--max-connections", "4"]).await;
    let busy = join_all((0..4).map(|_| unfinished_publish(&server, 9))).await;
    let refusal = server.get("/apps").await;
    assert_mentions(&refusal.refuses(503003, None), "--max-connections");
    assert!(refusal.headers.contains_key("retry-after"));
    server.raw("GET", "/healthz", "").await.is(200);
    drop(busy);
    admitted(&server).await;
}

#[tokio::test]
async fn large_bodies_share_a_memory_limit_and_release_it() {
    let server = Server::with(&["--max-body-memory", "4MiB"]).await;
    let large = json!({"eventType": "a", "data": "x".repeat(1_000_000)});
    let under_way = join_all((0..2).map(|_| unfinished_publish(&server, 1_000_000))).await;
    server.metric_reaches("hookpost_body_memory_bytes", 1_900_000.0).await;
    let refusal = server.publish_to("shop", &large).await;
    assert_mentions(&refusal.refuses(503003, None), "--max-body-memory");
    assert_eq!(server.metric(r#"hookpost_overloads_total{bound="bodies"}"#).await, 1.0);
    server.publish("small").await;

    drop(under_way);
    let is_free = async || server.metric("hookpost_body_memory_bytes").await == 0.0;
    eventually("the memory", async || is_free().await.then_some(())).await;
    server.publish_to("shop", &large).await.is(202);
}

#[tokio::test]
async fn neither_clients_nor_hanging_receivers_use_up_the_file_descriptors() {
    let installation = Installation::sqlite();
    let mut command = std::process::Command::new("sh");
    command.args(["-c", r#"ulimit -n 256 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_hookpost")]);
    command.args(["serve", "--dev", "--listen", "127.0.0.1:0", "--admin-token", ADMIN_TOKEN]);
    let server =
        Server::run(installation.clone(), command.current_dir(installation.folder())).await;
    server.create_app("shop").await;
    let (hanging, healthy) =
        (Receiver::acting([Act::Held(200)]).await, Receiver::answering(200).await);
    server.subscribe("a", &healthy.url).await;
    server.ended(&server.publish("a").await).await;
    for _ in 0..40 {
        server.endpoint(json!({"callbackUrl": hanging.url, "eventTypes": ["hangs"]})).await;
    }
    server
        .publish_batch(vec![json!({"appId": "shop", "eventType": "hangs", "data": 1}); 8])
        .await
        .is(202);
    hanging.request(40).await;
    let mut idle = Vec::new();
    for _ in 0..300 {
        idle.push(begin(&server, b"").await);
    }

    admitted(&Api::new(server.url.clone())).await;
    healthy.request(2).await;
    assert!(!server.process.stderr().contains("can't accept"), "{}", server.process.stderr());
}
