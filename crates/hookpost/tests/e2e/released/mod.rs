//! A release's database still opens, and its routes, fields, flags and settings still exist.
//! `testdata/released` has a folder for each release, which is never edited.

mod fixture;
mod format_1;
mod older_nodes;
mod surface;
mod tokens;

use crate::support::*;
use hookpost_testkit::TestDatabase;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The fixtures are older than any usual retention, and an alert would add an event to their log.
const FLAGS: [&str; 6] = [
    "--dev",
    "--retention=36500d",
    "--audit-retention=36500d",
    "--alert-after=36500d",
    "--master-key",
    MASTER_KEY,
];
const CHANGE_WITH_TIME: [&str; 3] = ["circuitState", "countedAt", "previousSecrets"];

fn releases() -> Vec<PathBuf> {
    let folders = std::fs::read_dir(in_repository("testdata/released")).unwrap();
    let folders: Vec<_> = folders.map(|entry| entry.unwrap().path()).collect();
    assert!(!folders.is_empty());
    folders
}

fn read_json(path: PathBuf) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// An object may have more fields than it had in the release.
fn assert_kept(place: &str, then: &Value, now: &Value) {
    match (then, now) {
        (Value::Object(fields), _) => {
            for (name, value) in
                fields.iter().filter(|(name, _)| !CHANGE_WITH_TIME.contains(&name.as_str()))
            {
                assert_kept(&format!("{place}/{name}"), value, &now[name]);
            }
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            then.iter().zip(now).for_each(|(then, now)| assert_kept(place, then, now));
        }
        _ => assert_eq!(then, now, "{place}"),
    }
}

/// The release's database, which no later version has opened yet.
fn unpack(release: &Path, installation: Arc<Installation>) -> Arc<Installation> {
    match &installation.postgres {
        Some(database) => TestDatabase::restore(database, &release.join("postgres.sql")),
        None => {
            std::fs::create_dir(installation.data()).unwrap();
            std::fs::copy(release.join("sqlite.db"), installation.data().join("hookpost.db"))
                .unwrap();
        }
    }
    installation
}

/// `changes` are statements to run before the server starts.
async fn restore(release: &Path, changes: &str) -> (Server, Value) {
    let installation = unpack(release, Installation::new());
    let name = if installation.postgres.is_some() { "postgres" } else { "sqlite" };
    if !changes.is_empty() {
        installation.execute(changes);
    }
    (Server::of(installation, &FLAGS).await, read_json(release.join(format!("{name}.json"))))
}

#[tokio::test]
async fn each_released_database_opens_whole() {
    for release in releases() {
        let (server, facts) = restore(&release, "").await;
        for (path, answer) in facts["answers"].as_object().unwrap() {
            assert_kept(path, answer, &server.read(path).await);
        }
        let login = server
            .post("/login", json!({"username": "support", "password": fixture::PASSWORD}))
            .await
            .is(200);
        for token in [&login["accessToken"], &facts["token"]] {
            server.with_token(token.as_str()).read("/apps/shop").await;
        }
        assert_eq!(
            fixture::post_to_source(&server, text(&facts["sourcePath"]), "first", 2).await.is(200)
                ["duplicate"],
            true
        );
        assert_eq!(server.publish_to("shop", fixture::REPEATED).await.is(200)["duplicate"], true);

        let would_expire_early = "SELECT CAST(count(*) AS TEXT) FROM pending
            JOIN deliveries ON key = delivery_key WHERE pending_since < created_at";
        assert_eq!(server.installation.select(would_expire_early), ["0"]);

        // Pending deliveries are sent, signed with the secret that the release stored.
        let receiver = Receiver::answering(200).await;
        let resumed = json!({"callbackUrl": receiver.url, "pausedUntil": null, "headers": {}});
        server.patch(text(&facts["pausedEndpoint"]), resumed).await.is(200);
        let request = receiver.request(1).await;
        assert!(request.passes_standard(text(&facts["secret"])));
        assert_eq!(request.json()["data"], "订单 1");
    }
}

#[tokio::test]
async fn nothing_that_was_released_has_been_taken_away() {
    let spec = Server::dev().await.raw("GET", "/openapi.json", "").await.json();
    let (api, commands) = (surface::of_api(&spec), surface::of_commands());
    for release in releases() {
        let then = surface::of_api(&read_json(release.join("openapi.json")));
        assert_eq!(surface::breaks(&then, &api), [""; 0]);
        let then = std::fs::read_to_string(release.join("commands.txt")).unwrap();
        assert_eq!(surface::breaks(&then.lines().map(Into::into).collect(), &commands), [""; 0]);
    }
}
