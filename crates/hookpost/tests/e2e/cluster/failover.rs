//! A node follows the server that accepts writes.

use super::*;
use hookpost_testkit::{PASSWORD, PrivateServer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

fn url_of(ports: &[u16], query: &str) -> String {
    let hosts: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
    format!("postgres://hookpost:{PASSWORD}@{}/hookpost{query}", hosts.join(","))
}

fn primary() -> PrivateServer {
    let primary = PrivateServer::start("");
    primary.as_superuser("postgres", "CREATE DATABASE hookpost OWNER hookpost");
    primary
}

/// A node with the app `shop`, whose endpoint is `receiver`.
async fn node_on(url: &str, receiver: &Receiver) -> Server {
    let flags = ["--dev", "--database", url, "--master-key", MASTER_KEY];
    let node = Server::with_shop(Installation::sqlite(), &flags).await;
    node.wk_endpoint(&receiver.url).await;
    node
}

/// Waits until the node accepts an event, and until it has sent and recorded it.
async fn works(node: &Server, event_id: &str) {
    let event = json!({"eventType": "a", "eventId": event_id, "data": 1});
    let is_accepted = async || [200, 202].contains(&node.publish_to("shop", &event).await.status);
    eventually("a publish", async || is_accepted().await.then_some(())).await;
    let path = format!("/apps/shop/events/{event_id}");
    let is_sent = async || node.get(&path).await.json()["deliveries"][0]["status"] == "SUCCEEDED";
    eventually("its delivery", async || is_sent().await.then_some(())).await;
}

async fn answers(server: &PrivateServer, condition: &str) {
    let holds = || server.as_superuser("hookpost", &format!("SELECT {condition}")).trim() == "t";
    eventually(condition, async || holds().then_some(())).await;
}

async fn catches_up(standby: &PrivateServer, primary: &PrivateServer) {
    let written = primary.as_superuser("postgres", "SELECT pg_current_wal_lsn()");
    answers(standby, &format!("pg_last_wal_replay_lsn() >= '{}'", written.trim())).await;
}

#[tokio::test]
async fn a_node_waits_for_its_primary_and_then_follows_a_promotion() {
    let (primary, receiver) = (primary(), Receiver::answering(200).await);
    let standby = primary.standby();
    let node = node_on(&url_of(&[primary.port, standby.port], ""), &receiver).await;
    works(&node, "first").await;

    primary.crash();
    let passed_over = format!("port {}: it is read-only", standby.port);
    eventually("a look at the standby", async || {
        node.process.stderr().contains(&passed_over).then_some(())
    })
    .await;
    node.raw("GET", "/readyz", "").await.refuses(503001, None);
    primary.resume();
    works(&node, "back").await;

    // The standby misses the last app, as one that lags would.
    catches_up(&standby, &primary).await;
    standby.crash();
    node.create_app("lost").await;
    let event = json!({"eventType": "a", "data": 1});
    node.publish_to("lost", &event).await.is(202);
    primary.crash();
    standby.resume();
    standby.promote();
    works(&node, "promoted").await;
    node.publish_to("lost", &event).await.is(404);
    node.get("/apps/shop/events/back").await.is(200);
    assert_eq!(HashSet::<String>::from_iter(receiver.event_ids()).len(), 3);
}

#[tokio::test]
async fn a_node_leaves_a_server_that_becomes_read_only_under_its_open_connections() {
    let (primary, receiver) = (primary(), Receiver::answering(200).await);
    let standby = primary.standby();
    let node =
        node_on(&url_of(&[standby.port, primary.port], "?target_session_attrs=any"), &receiver)
            .await;
    works(&node, "first").await;

    primary.as_superuser("postgres", "ALTER SYSTEM SET default_transaction_read_only = on");
    primary.as_superuser("postgres", "SELECT pg_reload_conf()");
    answers(&primary, "count(*) = 0 FROM pg_stat_activity WHERE usename = 'hookpost'").await;
    catches_up(&standby, &primary).await;
    standby.as_superuser("postgres", "ALTER SYSTEM SET log_statement = 'all'");
    standby.as_superuser("postgres", "SELECT pg_reload_conf()");
    standby.promote();
    works(&node, "promoted").await;
    eventually("its listener", async || standby.log().contains("'LISTEN '").then_some(())).await;
}

/// A host that passes connections on until it is silenced. Then it leaves them open, and discards
/// what comes.
struct Relay {
    port: u16,
    silence: CancellationToken,
    /// Each open connection holds a clone.
    connections: Arc<()>,
    _serving: AbortOnDropHandle<()>,
}

impl Relay {
    async fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let (silence, connections) = (CancellationToken::new(), Arc::new(()));
        let (silenced, counted) = (silence.clone(), Arc::downgrade(&connections));
        let serving = tokio::spawn(async move {
            let mut tasks = JoinSet::new();
            while let Ok((mut client, _)) = listener.accept().await {
                let (silenced, counted) = (silenced.clone(), counted.upgrade());
                tasks.spawn(async move {
                    let _counted = counted;
                    let relaying = async {
                        let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
                        client.set_nodelay(true).and(server.set_nodelay(true))?;
                        tokio::io::copy_bidirectional(&mut client, &mut server).await
                    };
                    if silenced.run_until_cancelled(relaying).await.is_none() {
                        let _ = tokio::io::copy(&mut client, &mut tokio::io::sink()).await;
                    }
                });
            }
        });
        Self { port, silence, connections, _serving: AbortOnDropHandle::new(serving) }
    }
}

#[tokio::test]
async fn a_silent_host_is_passed_over_at_the_start_and_later() {
    let (postgres, receiver) = (primary(), Receiver::answering(200).await);
    let (first, second) = (Relay::to(postgres.port).await, Relay::to(postgres.port).await);
    first.silence.cancel();
    let node = node_on(&url_of(&[first.port, second.port, postgres.port], ""), &receiver).await;
    works(&node, "started").await;

    second.silence.cancel();
    works(&node, "moved").await;
    let is_left = || Arc::strong_count(&second.connections) == 1;
    eventually("its connections to close", async || is_left().then_some(())).await;
}
