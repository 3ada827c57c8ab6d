//! On a full disk, the API can still cancel and delete, and then publishing works again.
#![cfg(target_os = "linux")]

use crate::support::*;
use rustix::process::{Resource, Rlimit, prlimit};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

fn event(len: usize) -> Value {
    json!({"eventType": "a", "data": "x".repeat(len)})
}

/// Makes the app `hoard`, whose only endpoint is paused.
async fn create_hoard(server: &Server, receiver: &Receiver) {
    server.create_app("hoard").await;
    let paused = json!({"callbackUrl": receiver.url, "pausedUntil": "2999-01-01T00:00:00Z"});
    server.post("/apps/hoard/endpoints", paused).await.is(201);
}

/// Publishes to `hoard` until not even a small event fits, and returns how many were accepted.
async fn fill(server: &Server) -> usize {
    let mut accepted = 0;
    for len in [200_000, 20_000, 10] {
        let refusal = loop {
            match server.publish_to("hoard", event(len)).await {
                answer if answer.status == 202 => accepted += 1,
                answer => break answer,
            }
            assert!(accepted < 2000, "the disk never filled");
        };
        refusal.refuses(503001, None);
    }
    accepted
}

async fn publish_once_there_is_room(server: &Server) -> String {
    eventually("room", async || {
        let answer = server.publish_to("shop", event(500_000)).await;
        (answer.status == 202).then(|| text(&answer.json()["eventId"]).to_owned())
    })
    .await
}

async fn make_room_by_deleting(server: &Server, pending: usize) {
    let cancelled = server.post("/apps/hoard/deliveries/cancel", json!({})).await.is(200);
    assert_eq!(cancelled["count"], pending);
    server.delete("/apps/hoard").await.is(204);
    let event = publish_once_there_is_room(server).await;
    assert_eq!(server.ended(&event).await["status"], "SUCCEEDED");
}

fn limit_files(server: &Server, bytes: u64) {
    let limit = Rlimit { current: Some(bytes), maximum: None };
    prlimit(Some(server.process.pid()), Resource::Fsize, limit).unwrap();
}

#[tokio::test]
async fn under_a_limit_on_file_size_results_are_recorded_and_deleting_makes_room() {
    let server = Server::with_shop(Installation::sqlite(), &["--dev"]).await;
    let receiver = Receiver::acting([Act::Held(200)]).await;
    server.endpoint(json!({"callbackUrl": receiver.url})).await;
    create_hoard(&server, &receiver).await;
    limit_files(&server, 6 << 20);
    let in_flight = server.publish("a").await;
    let pending = fill(&server).await;
    assert!(pending > 20, "only {pending} events fit");
    assert_mentions(&server.process.stderr(), "the disk is full");

    receiver.release();
    assert_eq!(server.ended(&in_flight).await["status"], "SUCCEEDED");
    make_room_by_deleting(&server, pending).await;
    assert_eq!(server.installation.select("PRAGMA integrity_check"), ["ok"]);
}

#[tokio::test]
async fn cancelling_lets_retention_make_room() {
    let server = Server::with_shop(Installation::sqlite(), &["--dev", "--retention", "1s"]).await;
    create_hoard(&server, &Receiver::answering(200).await).await;
    limit_files(&server, 3 << 20);
    let pending = fill(&server).await;
    let cancelled = server.post("/apps/hoard/deliveries/cancel", json!({})).await.is(200);
    assert_eq!(cancelled["count"], pending);
    publish_once_there_is_room(&server).await;
}

/// A file system of 16 MiB on the data folder. It is mounted in a namespace of its own, which needs
/// no privilege, and which ends with the process that holds it.
struct SmallDisk {
    installation: Arc<Installation>,
    holder: Process,
}

impl SmallDisk {
    async fn new() -> Self {
        let installation = Installation::sqlite();
        std::fs::create_dir(installation.data()).unwrap();
        let script = r#"mount -t tmpfs -o size=16m tmpfs "$0" && echo mounted && exec sleep 600"#;
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(installation.data());
        let mut holder = Process::spawn(&mut command);
        holder.prints("mounted").await;
        Self { installation, holder }
    }

    async fn serve(&self) -> Server {
        let serve = self.installation.serve(&["--dev", "--data"]);
        let mut command = Command::new("nsenter");
        command.args(["--user", "--mount", "--preserve-credentials", "--target", &self.pid()]);
        command.arg(serve.get_program()).args(serve.get_args()).arg(self.installation.data());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Server::run(self.installation.clone(), &mut command).await
    }

    /// Takes every byte that is free, as another program would.
    fn take_the_rest(&self) {
        let data = self.installation.data();
        let path = PathBuf::from(format!("/proc/{}/root{}/other", self.pid(), data.display()));
        let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
        let failure = (0..8192).find_map(|_| file.write_all(&[1; 4096]).err());
        assert_eq!(failure.map(|error| error.kind()), Some(std::io::ErrorKind::StorageFull));
    }

    fn pid(&self) -> String {
        self.holder.pid().as_raw_nonzero().to_string()
    }
}

#[tokio::test]
async fn on_a_disk_with_no_byte_free_the_server_starts_and_deleting_makes_room() {
    let (disk, receiver) = (SmallDisk::new().await, Receiver::answering(200).await);
    let mut server = disk.serve().await;
    server.create_app("shop").await;
    server.endpoint(json!({"callbackUrl": receiver.url})).await;
    for restarts in [false, true] {
        create_hoard(&server, &receiver).await;
        let pending = fill(&server).await;
        assert!(pending > 20, "only {pending} events fit");
        if restarts {
            server.process.terminate().await;
            disk.take_the_rest();
            server = disk.serve().await;
        } else {
            disk.take_the_rest();
        }
        server.publish_to("shop", event(500_000)).await.refuses(503001, None);
        make_room_by_deleting(&server, pending).await;
    }
    server.post("/erasures", json!({"appId": "shop", "contains": "anything"})).await.is(202);
    let has_asked = async || server.process.stderr().contains("restart the server").then_some(());
    eventually("the erasure to wait for a rewrite", has_asked).await;
    // Another erasure doesn't wait for that one.
    let count = json!({"appId": "shop", "contains": "other", "dryRun": true});
    assert_eq!(server.post("/erasures", count).await.is(200)["status"], "COMPLETED");
}
