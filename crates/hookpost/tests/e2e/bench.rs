//! `hookpost bench`, at sizes that show that it works and say nothing about speed.

use crate::support::*;
use futures_util::{StreamExt, stream};
use hookpost_testkit::{PASSWORD, PrivateServer, TestDatabase, runs_on_postgres};
use std::process::Command;
use tempfile::TempDir;

const TINY: [&str; 4] = ["--scale", "0.002", "--duration", "200ms"];

/// A folder to run the benchmark in, and a database if the tests use PostgreSQL.
struct Place {
    folder: TempDir,
    database: Option<TestDatabase>,
}

impl Place {
    fn new() -> Self {
        let database = runs_on_postgres().then(TestDatabase::new);
        Self { folder: tempfile::tempdir().unwrap(), database }
    }

    fn bench(&self, arguments: &[&str]) -> Command {
        let mut bench = hookpost(self.folder.path(), &["bench"]);
        bench.args(arguments).arg("--json");
        bench.args(self.database.iter().flat_map(|database| ["--database", &database.url]));
        bench
    }

    /// Returns the rows and the notes, and checks that nothing is left behind.
    async fn run(&self, arguments: &[&str]) -> (Value, String) {
        // One run can start fifteen servers, and create a thousand apps or endpoints.
        let mut process = Process::spawn(&mut self.bench(arguments));
        assert!(process.exit_within(5 * PATIENCE).await.success(), "{}", process.stderr());
        self.assert_empty();
        (serde_json::from_str(&process.stdout()).unwrap(), process.stderr())
    }

    fn assert_empty(&self) {
        assert_eq!(std::fs::read_dir(self.folder.path()).unwrap().count(), 0);
        if let Some(database) = &self.database {
            assert_eq!(database.tables(), [""; 0]);
            assert_eq!(database.query("SELECT * FROM pg_namespace WHERE nspname ~ 'bench'"), "");
        }
    }
}

fn numbers(rows: &Value, field: &str) -> Vec<f64> {
    items(rows).iter().map(|row| row[field].as_f64().unwrap()).collect()
}

#[tokio::test]
async fn the_benchmark_runs_every_scenario_and_leaves_nothing_behind() {
    let (rows, notes) = Place::new().run(&["--events", "150", "--runs", "1"]).await;
    let (counts, delays) = (numbers(&rows, "eventCount"), numbers(&rows, "databaseDelayMs"));
    assert_eq!(counts[..10], [150.0, 150.0, 150.0, 75.0, 3.0, 150.0, 150.0, 150.0, 150.0, 30.0]);
    assert_eq!(delays[..10], [0.0; 10]);
    if runs_on_postgres() {
        assert_eq!(counts[10..], [38.0, 8.0, 30.0, 150.0, 8.0]);
        assert_eq!(delays[10..], [2.0, 20.0, 2.0, 0.0, 0.0]);
    } else {
        assert_eq!(counts.len(), 10);
        assert_mentions(
            &notes,
            "skipped: database-2ms, database-20ms, ordered-2ms, outbox-backlog",
        );
    }
}

#[tokio::test]
async fn a_database_delay_applies_to_any_scenario_but_not_to_sqlite() {
    let place = Place::new();
    let arguments = ["single", "--events", "5", "--runs", "1", "--database-delay", "40ms"];
    if !runs_on_postgres() {
        let error = Process::fails(&mut place.bench(&arguments)).await;
        return assert_mentions(&error, "--database-delay requires --database");
    }
    let (rows, _) = place.run(&arguments).await;
    assert_eq!(numbers(&rows, "databaseDelayMs"), [40.0]);
    // An event is committed before it is sent, so no machine can deliver one sooner.
    assert!(numbers(&rows, "p50Ms")[0] >= 40.0, "{rows}");
}

#[tokio::test]
async fn a_database_delay_works_with_tls_and_with_a_unix_socket() {
    if !runs_on_postgres() {
        return;
    }
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let (certificate, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
    let files = [("server.crt", &*certificate), ("server.key", &*key)];
    let server = PrivateServer::start_with_files("ssl = on", &files);
    server.as_superuser("postgres", "CREATE DATABASE bench OWNER hookpost");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("root.crt"), &certificate).unwrap();
    let port = url::Url::parse(&server.url()).unwrap().port().unwrap();
    let bench = |parameters: &str| {
        let url = format!("postgres://hookpost:{PASSWORD}@/bench?port={port}&{parameters}");
        let flags = ["--events", "5", "--runs", "1", "--field", "eventCount", "--database", &url];
        hookpost(folder.path(), &[&["bench", "ordered-2ms"], &flags[..]].concat())
    };
    let tls = "host=localhost&hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=root.crt";
    for parameters in [tls, &format!("host={}", server.socket_folder().display())] {
        assert_eq!(Process::succeeds(&mut bench(parameters)).await.stdout(), "5\n");
    }
    assert_mentions(&Process::fails(&mut bench("host=127.0.0.1,127.0.0.1")).await, "only one host");
}

#[tokio::test]
async fn every_isolation_scenario_applies_its_load_and_the_bystander_loses_nothing() {
    let program = hookpost::cli::definition();
    let command = program.find_subcommand("bench").unwrap().find_subcommand("isolation").unwrap();
    let scenarios = command.get_positionals().next().unwrap().get_possible_values();
    let names: Vec<&str> = scenarios.iter().map(|scenario| scenario.get_name()).collect();
    // The scenarios mostly wait, so several run at once.
    let runs = names.chunks(2).map(async |names| {
        items(&Place::new().run(&[&["isolation"], names, &TINY].concat()).await.0).to_vec()
    });
    let rows = stream::iter(runs).buffered(3).concat().await;

    // The status that the other tenant gets, and the fewest requests that its receiver gets.
    let expected = [
        ("wide-batch-100", "202", 2),
        ("wide-batch-1000", "202", 2),
        ("wide-batch-10000", "202", 20),
        ("fan-out-batches", "202", 2),
        ("fan-out-events", "202", 2),
        ("slow-receivers", "202", 2),
        ("large-bodies", "202", 2),
        ("many-batches", "202", 1),
        ("filters", "202", 4),
        ("revoked-token", "401", 0),
        ("hanging-endpoints", "202", 2),
        ("endless-scripts", "202", 0),
        ("replay", "202", 2),
        ("drain", "200", 2),
        ("change-ordering", "200", 2),
        ("many-changes", "200", 0),
        ("delete-app", "204", 0),
        ("many-replays", "202", 2),
        ("delete-tenant", "204", 0),
    ];
    assert_eq!(rows.len(), expected.len());
    for (row, (name, status, deliveries)) in rows.iter().zip(expected) {
        assert_eq!(row["scenario"], name);
        assert!(row["otherReplies"][status].as_u64() > Some(0), "{row}");
        assert!(row["otherDeliveries"].as_u64() >= Some(deliveries), "{row}");
        assert!(row["eventCount"].as_u64() > Some(0), "{row}");
        assert_eq!([&row["errors"], &row["missing"], &row["duplicates"]], [0, 0, 0], "{row}");
        assert_eq!(row["memoryMib"].as_u64() > Some(0), cfg!(target_os = "linux"), "{row}");
        let has_replay = ["many-replays", "delete-tenant"].contains(&name);
        assert_eq!(row["replayMs"].is_number(), has_replay, "{row}");
        let delay = if name == "revoked-token" && runs_on_postgres() { 20.0 } else { 0.0 };
        assert_eq!(row["databaseDelayMs"], delay, "{row}");
        assert_eq!(row["targetsMet"], items(&row["missedTargets"]).is_empty(), "{row}");
    }
}

#[tokio::test]
async fn a_load_that_a_limit_rejects_is_reported_with_the_setting() {
    // This is a batch of 101 events to 1,010 endpoints.
    let arguments = ["isolation", "wide-batch-10000", "--scale", "0.101", "--duration", "200ms"];
    let place = Place { folder: tempfile::tempdir().unwrap(), database: None };
    let row = &place.run(&arguments).await.0[0];
    assert_eq!(row["rejectedBy"], "--max-batch-deliveries", "{row}");
    assert_eq!(row["otherReplies"], json!({"413": 1}), "{row}");
    assert_eq!(row["otherDeliveries"], 0, "{row}");
}

#[tokio::test]
async fn an_interrupted_benchmark_leaves_nothing_behind() {
    let place = Place::new();
    let mut process = Process::spawn(&mut place.bench(&["isolation", "--duration", "1h"]));
    let has_started = async || std::fs::read_dir(place.folder.path()).unwrap().next();
    eventually("the server's folder", has_started).await.unwrap();
    process.signal(rustix::process::Signal::INT);
    assert_eq!(process.exit().await.code(), Some(130), "{}", process.stderr());
    place.assert_empty();
}

#[tokio::test]
async fn the_benchmark_rejects_the_database_of_a_real_installation() {
    let installation = Installation::new();
    let Some(database) = &installation.postgres else { return };
    let _server = Server::of(installation.clone(), &["--dev"]).await;
    let folder = tempfile::tempdir().unwrap();
    let mut bench = hookpost(folder.path(), &["bench", "--database", &database.url]);
    assert_mentions(&Process::fails(&mut bench).await, "contains a Hookpost installation");
}
