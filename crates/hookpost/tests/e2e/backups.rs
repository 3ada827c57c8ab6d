//! `backup` and `rotate-master-key`.

use crate::durability::{grown_by, publish_until_refused};
use crate::support::*;
use rustix::process::Signal;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};

const NEW_KEY: &str = "YSBuZXcgbWFzdGVyIGtleSBmb3IgdGhlIHRlc3RzLi4=";

#[tokio::test]
async fn a_backup_made_under_load_restores_all_that_was_accepted_before_it() {
    let server = Server::with_shop(Installation::sqlite(), &["--dev"]).await;
    let receiver = Receiver::answering(200).await;
    let paused = json!({"callbackUrl": receiver.url, "pausedUntil": "2999-01-01T00:00:00Z"});
    let (path, secret) = server.endpoint(paused).await;
    let (restored, accepted) = (Installation::sqlite(), Mutex::default());
    let mut backup = hookpost(server.installation.folder(), &["backup", "--to"]);
    backup.arg(restored.data());
    let ((), before) = tokio::join!(publish_until_refused(&server, &accepted), async {
        grown_by(&accepted, 300).await;
        let before = accepted.lock().unwrap().clone();
        Process::succeeds(&mut backup).await;
        server.process.signal(Signal::KILL);
        before
    });
    assert_mentions(&Process::fails(&mut backup).await, "is not empty");

    let server = Server::of(restored, &["--dev"]).await;
    server.patch(&path, json!({"pausedUntil": null})).await.is(200);
    server.nothing_is_pending().await;
    let arrived: HashSet<String> = receiver.event_ids().into_iter().collect();
    assert!(before.iter().all(|id| arrived.contains(id)));
    assert!(receiver.request(1).await.passes_standard(&secret));
}

/// A stopped installation with an endpoint and a source.
struct Stopped {
    installation: Arc<Installation>,
    receiver: Receiver,
    secret: String,
    source: Source,
}

impl Stopped {
    async fn on(installation: Arc<Installation>) -> Self {
        let mut server = Server::with_shop(installation, &["--dev"]).await;
        let receiver = Receiver::answering(200).await;
        let (_, secret) = server.endpoint(json!({"callbackUrl": receiver.url})).await;
        let source = Source::create(&server, "wk", json!({})).await;
        server.process.terminate().await;
        Self { installation: server.installation, receiver, secret, source }
    }

    async fn still_has_its_secrets(&self, flags: &[&str]) {
        let mut server = Server::of(self.installation.clone(), &[&["--dev"], flags].concat()).await;
        let number = self.receiver.count() + 1;
        self.source.send(&server, json!({"eventId": number})).await.is(200);
        assert!(self.receiver.request(number).await.passes_standard(&self.secret));
        server.process.terminate().await;
    }
}

#[tokio::test]
async fn after_a_rotation_only_the_new_key_opens_the_database() {
    let stopped = Stopped::on(Installation::new()).await;
    let installation = &stopped.installation;
    let mut rotate = hookpost(installation.folder(), &["rotate-master-key", "--yes"]);
    let old_key = match &installation.postgres {
        Some(database) => {
            rotate.env("HOOKPOST_DATABASE", &database.url);
            MASTER_KEY.into()
        }
        None => std::fs::read_to_string(installation.data().join("master.key")).unwrap(),
    };
    rotate.env("HOOKPOST_MASTER_KEY", &old_key).env("HOOKPOST_NEW_MASTER_KEY", NEW_KEY);
    let mut running = Server::of(installation.clone(), &[]).await;
    assert_mentions(&Process::fails(&mut rotate).await, "stop");
    running.process.terminate().await;

    assert_mentions(&Process::succeeds(&mut rotate).await.stdout(), "2 endpoints and sources");
    assert_mentions(&Process::succeeds(&mut rotate).await.stdout(), "already");
    let mut with_old_key = installation.serve(&["--master-key", &old_key]);
    assert_mentions(&Process::fails(&mut with_old_key).await, "master key");
    stopped.still_has_its_secrets(&["--master-key", NEW_KEY]).await;
}

#[tokio::test]
async fn a_rotation_of_the_key_file_survives_an_interruption_on_either_side_of_its_commit() {
    let stopped = Stopped::on(Installation::sqlite()).await;
    let [key, next] =
        ["master.key", "master.key.next"].map(|name| stopped.installation.data().join(name));
    let old_key = std::fs::read(&key).unwrap();
    std::fs::write(&next, NEW_KEY).unwrap();
    stopped.still_has_its_secrets(&[]).await;
    assert!(!next.exists() && std::fs::read(&key).unwrap() == old_key);

    Process::succeeds(&mut hookpost(
        stopped.installation.folder(),
        &["rotate-master-key", "--yes"],
    ))
    .await;
    std::fs::rename(&key, &next).unwrap();
    std::fs::write(&key, &old_key).unwrap();
    stopped.still_has_its_secrets(&[]).await;
    assert!(!next.exists() && std::fs::read(&key).unwrap() != old_key);
}
