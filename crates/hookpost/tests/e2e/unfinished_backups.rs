//! A server must never mistake a killed or failed backup for an empty installation.

use crate::support::*;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::process::Command;

fn files(installation: &Installation) -> BTreeSet<OsString> {
    installation.data().read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect()
}

async fn assert_refused(backup: &Installation) {
    let before = files(backup);
    assert_mentions(&Process::fails(&mut backup.serve(&[])).await, "backup that did not finish");
    assert_eq!(files(backup), before);
}

#[tokio::test]
async fn the_folder_of_a_backup_that_was_killed_or_failed_is_refused() {
    let mut server = Server::with_shop(Installation::sqlite(), &[]).await;
    server.process.terminate().await;
    let source = &server.installation;

    // Reading the key from a pipe blocks, so the backup is killed before it has copied anything.
    let (killed, pipe) = (Installation::sqlite(), source.data().join("admin.token"));
    Process::succeeds(Command::new("mkfifo").arg(&pipe)).await;
    let mut backup =
        Process::spawn(hookpost(source.folder(), &["backup", "--to"]).arg(killed.data()));
    eventually("the first key", async || killed.data().join("master.key").exists().then_some(()))
        .await;
    backup.kill();
    assert!(files(&killed).contains(&OsString::from("hookpost.db.partial")));
    assert_refused(&killed).await;
    for command in [
        &["backup", "--to", "again"][..],
        &["rotate-master-key", "--yes"],
        &["copy", "--from", "hookpost-data", "--to", "postgres://u@127.0.0.1:1/d"],
    ] {
        assert_mentions(
            &Process::fails(&mut hookpost(killed.folder(), command)).await,
            "did not finish",
        );
    }

    let failed = Installation::sqlite();
    std::fs::write(source.data().join("hookpost.db"), "not a database").unwrap();
    let backup = Process::fails(
        hookpost(source.folder(), &["backup", "--without-keys", "--to"]).arg(failed.data()),
    )
    .await;
    for message in [backup, Process::fails(&mut source.serve(&[])).await] {
        assert_eq!(message.matches("file is not a database").count(), 1, "{message}");
    }
    assert_refused(&failed).await;
}

#[tokio::test]
async fn the_folders_that_a_killed_backup_of_0_1_0_left_are_refused() {
    let holding = |names: &[&str]| {
        let installation = Installation::sqlite();
        std::fs::create_dir(installation.data()).unwrap();
        for name in names {
            std::fs::write(installation.data().join(name), MASTER_KEY).unwrap();
        }
        installation
    };
    for names in [
        &["master.new"][..],
        &["master.key"],
        &["admin.token"],
        &["master.key", "admin.token", "hookpost.db.partial", "hookpost.db.partial-journal"],
        &["hookpost.db.partial"],
    ] {
        assert_refused(&holding(names)).await;
    }

    // These folders are not backups: a setting names the key, or a server has left its lock file.
    Server::with_shop(holding(&["master.key"]), &["--master-key-file", "hookpost-data/master.key"])
        .await;
    Server::with_shop(holding(&["master.key", "hookpost.lock"]), &[]).await;
}
