//! A 0.1.0 node and a newer one never work on one PostgreSQL database together.

use super::{FLAGS, unpack};
use crate::support::*;
use hookpost_testkit::TestDatabase;

const JOIN: &str = "INSERT INTO nodes
    VALUES ('old', 'web-1', '10.0.0.5:8070', '0.1.0', 0, FALSE, now() + interval '1 hour')";

#[tokio::test]
async fn the_upgrade_waits_for_older_nodes_and_then_shuts_them_out() {
    let release = in_repository("testdata/released/0.1.0");
    let installation = unpack(&release, Installation::on(Some(TestDatabase::new())));
    installation.execute(JOIN);
    let refusal = Process::fails(&mut installation.serve(&FLAGS)).await;
    assert_mentions(&refusal, "still running: web-1 (10.0.0.5:8070, version 0.1.0)");
    assert_eq!(installation.select("SELECT version FROM schema_version"), ["1"]);

    installation.execute("UPDATE nodes SET expires_at = now() + interval '1 second'");
    let server = Server::of(installation, &FLAGS).await;
    server.installation.execute("DELETE FROM nodes WHERE id = 'old'");
    for (statement, failure) in [
        (JOIN, "check_violation"),
        ("PERFORM catalog_version FROM installation", "undefined_column"),
    ] {
        server.installation.execute(&format!(
            "DO $$ BEGIN {statement}; RAISE 'it was allowed'; EXCEPTION WHEN {failure} THEN END $$"
        ));
    }
}
