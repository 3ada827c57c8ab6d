use crate::support::*;
use rustix::process::Signal;
use std::collections::HashMap;
use std::sync::Mutex;

/// Publishes from 16 clients until the server stops answering, and notes what was accepted.
pub async fn publish_until_refused(api: &Api, accepted: &Mutex<Vec<String>>) {
    let client = async || {
        for _ in 0..5000 {
            let event = r#"{"eventType":"a","data":1}"#;
            match api.try_raw("POST", "/api/open/v1/apps/shop/events", event).await {
                Ok(answer) => {
                    accepted.lock().unwrap().push(text(&answer.is(202)["eventId"]).into())
                }
                Err(_) => return,
            }
        }
    };
    futures_util::future::join_all((0..16).map(|_| client())).await;
}

pub async fn grown_by(accepted: &Mutex<Vec<String>>, count: usize) {
    let goal = accepted.lock().unwrap().len() + count;
    eventually("more accepted events", async || {
        (accepted.lock().unwrap().len() >= goal).then_some(())
    })
    .await;
}

#[tokio::test]
async fn kill_9_at_random_moments_loses_nothing_and_doubles_nothing_that_was_recorded() {
    let mut server = Server::dev().await;
    let receiver = Receiver::answering(200).await;
    server.wk_endpoint(&receiver.url).await;
    let accepted = Mutex::default();
    // For each event whose success was on disk at a crash: how many requests had come by then.
    let mut recorded = HashMap::new();
    for _ in 0..sized(5, 100) {
        tokio::join!(publish_until_refused(&server, &accepted), async {
            grown_by(&accepted, rand::random_range(1..400)).await;
            server.process.signal(Signal::KILL);
        });
        server.process.kill();
        let succeeded = "SELECT e.id FROM deliveries d JOIN events e ON e.key = d.event_key
                         WHERE d.status = 'SUCCEEDED'";
        for id in server.installation.select(succeeded) {
            recorded.entry(id).or_insert(receiver.count());
        }
        if let Some(database) = &server.installation.postgres {
            // This saves waiting for the lease to expire after each crash. The next test covers
            // that wait.
            database.query("UPDATE shards SET expires_at = now(); DELETE FROM nodes");
        }
        server = server.crash_and_restart().await;
    }
    server.nothing_is_pending().await;
    let last_arrival: HashMap<String, usize> = receiver.event_ids().into_iter().zip(1..).collect();
    assert_eq!(accepted.lock().unwrap().iter().find(|id| !last_arrival.contains_key(*id)), None);
    assert!(!recorded.is_empty());
    assert_eq!(recorded.iter().find(|(id, count)| last_arrival[*id] > **count), None);
}

#[tokio::test]
async fn sending_resumes_soon_after_a_new_start() {
    let server = Server::dev().await;
    let receiver = Receiver::acting([Act::Held(200), Act::Status(200)]).await;
    server.wk_endpoint(&receiver.url).await;
    let event = server.publish("a").await;
    receiver.request(1).await;
    let server = server.crash_and_restart().await;
    let started = now().0;
    let delivery = server.ended(&event).await;
    assert_eq!(delivery["attemptCount"], 1);
    // On PostgreSQL, the lease of the process that crashed must run out first.
    let limit = if server.installation.postgres.is_some() { 15_000 } else { 2000 };
    assert!(millis(&delivery["attempts"][0]["startedAt"]) < started + limit);
}

#[tokio::test]
async fn sigterm_lets_attempts_finish_and_records_them() {
    let mut server = Server::dev().await;
    let receiver = Receiver::acting([Act::Held(200)]).await;
    server.wk_endpoint(&receiver.url).await;
    let accepted = Mutex::default();
    tokio::join!(publish_until_refused(&server, &accepted), async {
        grown_by(&accepted, 100).await;
        receiver.request(8).await;
        server.process.signal(Signal::TERM);
    });
    receiver.release();
    assert_eq!(server.process.exit().await.code(), Some(0));
    assert_eq!(receiver.count(), 8);

    let server = Server::of(server.installation, &["--dev"]).await;
    server.nothing_is_pending().await;
    let (mut arrived, mut accepted) = (receiver.event_ids(), accepted.into_inner().unwrap());
    arrived.sort();
    accepted.sort();
    assert_eq!(arrived, accepted);
}

/// `kill -9` leaves the operating system's cache intact, so only a trace can show the sync.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_log_is_synced_between_a_publish_and_its_202() {
    let installation = Installation::sqlite();
    let trace = installation.folder().join("trace");
    let mut command = std::process::Command::new("strace");
    // With -D the server itself is the child, so it gets the signals.
    command.args([
        "-D",
        "-f",
        "-y",
        "-s",
        "48",
        "-e",
        "trace=read,recvfrom,write,writev,sendto,pwrite64,fsync,fdatasync",
        "-o",
    ]);
    command.arg(&trace).args([
        env!("CARGO_BIN_EXE_hookpost"),
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--admin-token",
        ADMIN_TOKEN,
    ]);
    command.current_dir(installation.folder());
    let server = Server::run(installation, &mut command).await;
    server.create_app("shop").await;
    server.publish("a").await;

    let between = eventually("the trace", async || {
        let trace = std::fs::read_to_string(&trace).unwrap();
        Some(trace.split_once("POST /api/open/v1/")?.1.split_once("HTTP/1.1 202")?.0.to_owned())
    });
    let between = between.await;
    let last_on_wal = between.lines().rfind(|line| line.contains("hookpost.db-wal>")).unwrap();
    assert!(between.contains("pwrite64(") && last_on_wal.contains("sync("), "{between}");
}
