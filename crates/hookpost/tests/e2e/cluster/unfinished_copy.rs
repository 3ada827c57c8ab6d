use super::*;

#[tokio::test]
async fn no_node_starts_where_a_copy_was_killed_until_it_has_been_run_again() {
    let mut old = Server::with_shop(Installation::sqlite(), &["--master-key", MASTER_KEY]).await;
    old.process.terminate().await;
    let server = hookpost_testkit::PrivateServer::start("");
    let target = Installation::on(Some(TestDatabase::on(&server.url())));
    let database = target.postgres.as_ref().unwrap();
    let name = database.query("SELECT current_database()");

    // This blocks the copy at its first index, in the middle of its transaction.
    server.as_superuser(
        &name,
        "CREATE FUNCTION hold() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); END';
         CREATE EVENT TRIGGER hold ON ddl_command_start WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION hold()",
    );
    let mut copy = hookpost(
        old.installation.folder(),
        &["copy", "--from", "hookpost-data", "--to", &database.url],
    );
    let mut copying = Process::spawn(&mut copy);
    let held = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    eventually("the copy", async || {
        (database.query(&format!("SELECT count(*) {held}")) == "1").then_some(())
    })
    .await;
    copying.kill();
    server.as_superuser(&name, &format!("SELECT pg_terminate_backend(pid) {held}"));
    server.as_superuser(&name, "DROP EVENT TRIGGER hold");

    assert_mentions(
        &Process::fails(&mut target.serve(&[])).await,
        "copy` into this database did not finish",
    );
    Process::succeeds(&mut copy).await;
    assert!(!database.tables().contains(&"unfinished_copy".into()));
    Server::of(target.clone(), &[]).await.get("/apps/shop").await.is(200);
}
