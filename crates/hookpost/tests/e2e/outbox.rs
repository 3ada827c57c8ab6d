//! The outbox relay, with a real database as the application's.

use crate::support::*;
use hookpost_testkit::{PrivateServer, TestDatabase};
use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const INSERT: &str = "INSERT INTO hookpost_outbox";

struct Shop {
    server: Server,
    receiver: Receiver,
    database: TestDatabase,
    token: String,
}

impl Shop {
    async fn new(flags: &[&str]) -> Self {
        Self::on(TestDatabase::new(), flags).await
    }

    async fn on(database: TestDatabase, flags: &[&str]) -> Self {
        let server = Server::with(&[&["--dev"], flags].concat()).await;
        let receiver = Receiver::answering(200).await;
        server.endpoint(json!({"callbackUrl": receiver.url, "ordering": "RESOURCE"})).await;
        let token =
            server.post("/tokens", json!({"name": "relay", "role": "publisher"})).await.is(201);
        let shop = Self { server, receiver, database, token: text(&token["accessToken"]).into() };
        shop.create_table(&[]).await;
        shop
    }

    fn outbox(&self, arguments: &[&str]) -> Command {
        let mut command = client(&self.server, &[&["outbox"], arguments].concat());
        command.env("HOOKPOST_TOKEN", &self.token).env("HOOKPOST_OUTBOX_FROM", &self.database.url);
        command
    }

    async fn create_table(&self, flags: &[&str]) {
        let schema = Process::succeeds(&mut self.outbox(&[&["schema"], flags].concat())).await;
        self.database.query(&schema.stdout());
    }

    async fn relay(&self, flags: &[&str], state: &str) -> Process {
        let relay = Process::spawn(&mut self.outbox(&[&["run"], flags].concat()));
        eventually(state, async || relay.stderr().contains(state).then_some(())).await;
        relay
    }

    fn insert(&self, table: &str, data: u32) {
        self.database.query(&format!(
            "INSERT INTO {table} (app_id, event_type, data) VALUES ('shop', 'a', '{data}')"
        ));
    }

    async fn is_relayed(&self) {
        let waiting = "SELECT count(*) FROM hookpost_outbox WHERE error IS NULL";
        eventually("an empty outbox", async || {
            (self.database.query(waiting).trim() == "0").then_some(())
        })
        .await;
        self.server.nothing_is_pending().await;
    }

    fn data(&self) -> Vec<Value> {
        self.receiver.received().iter().map(|request| request.json()["data"].take()).collect()
    }
}

async fn connect(url: &str) -> Result<tokio_postgres::Client, tokio_postgres::Error> {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

#[tokio::test]
async fn a_row_is_published_with_its_fields_and_its_exact_bytes() {
    let shop = Shop::new(&[]).await;
    shop.create_table(&[]).await;
    let _relay = shop.relay(&[], "Relaying").await;
    let data = "{ \"z\":1.10,\n\"a\":\"\\u00e9é\\u0000\", \"z\":123456789012345678901234567890}";
    shop.database.query(&format!(
        "{INSERT} (app_id, event_type, data, event_id, message_id, resource_id, resource_version, occurred_at, channels)
        VALUES ('shop', 'order.paid', '{data}', 'e1', 'm1', 42, 7, '2026-01-02 03:04:05.678+01', '{{eu}}')"
    ));
    let head = r#"{"eventId":"e1","eventType":"order.paid","appId":"shop","occurredAt":"2026-01-02T02:04:05.678Z","messageId":"m1","resourceId":"42","resourceVersion":7,"data":"#;
    assert_eq!(
        String::from_utf8(shop.receiver.request(1).await.body).unwrap(),
        format!("{head}{data}}}")
    );
    assert_eq!(shop.server.read("/apps/shop/events/e1").await["channels"], json!(["eu"]));

    shop.database
        .query(&format!("{INSERT} (app_id, event_type, body) VALUES ('shop', 'raw', '{data}')"));
    assert_eq!(shop.receiver.request(2).await.body, data.as_bytes());
    for _ in 0..2 {
        shop.database.query(&format!(
            "{INSERT} (app_id, event_type, data, event_id) VALUES ('shop', 'a', 'null', 'twice')"
        ));
    }
    shop.database.query(&format!("{INSERT} (app_id, event_type, data, event_id, deliver_at) VALUES ('shop', 'a', '1', 'later', '2999-01-01Z')"));
    let count = async || shop.database.query("SELECT count(*) FROM hookpost_outbox");
    eventually("no row", async || (count().await.trim() == "0").then_some(())).await;
    assert_eq!(
        shop.server.read("/apps/shop/events/later").await["deliverAt"],
        "2999-01-01T00:00:00.000Z"
    );
    assert_eq!(items(&shop.server.read("/apps/shop/events").await).len(), 4);
}

#[tokio::test]
async fn a_late_commit_is_sent_and_a_rollback_is_not() {
    let shop = Shop::new(&[]).await;
    let _relay = shop.relay(&[], "Relaying").await;
    let [late, undone] =
        [connect(&shop.database.url).await.unwrap(), connect(&shop.database.url).await.unwrap()];
    for (session, data) in [(&late, 1), (&undone, 2)] {
        session
            .batch_execute(&format!(
                "BEGIN; {INSERT} (app_id, event_type, data) VALUES ('shop', 'a', '{data}')"
            ))
            .await
            .unwrap();
    }
    shop.insert("hookpost_outbox", 3);
    shop.receiver.request(1).await;
    undone.batch_execute("ROLLBACK").await.unwrap();
    late.batch_execute("COMMIT").await.unwrap();
    shop.is_relayed().await;
    assert_eq!(shop.data(), [3, 1]);
}

#[tokio::test]
async fn refused_rows_are_set_aside_and_can_be_retried() {
    let shop = Shop::new(&["--max-batch-events", "7", "--max-event-size", "2KiB"]).await;
    let strict = json!({"description": "Strict", "schema": {"type": "object"}});
    shop.server.call("PUT", "/event-types/strict", strict).await.is(200);
    shop.database.query(&format!(
        "{INSERT} (app_id, event_type, data, resource_id) SELECT
            CASE WHEN n % 10 = 3 THEN 'soon' ELSE 'shop' END,
            CASE n WHEN 5 THEN 'no spaces' WHEN 6 THEN 'strict' ELSE 'a' END,
            CASE n WHEN 7 THEN to_json(repeat('x', 3000)) WHEN 8 THEN NULL ELSE to_json(n) END, 'r'
        FROM generate_series(1, 40) AS n"
    ));
    let _relay = shop.relay(&[], "Relaying").await;
    shop.is_relayed().await;
    let refused = [3, 5, 6, 7, 8, 13, 23, 33];
    assert_eq!(shop.data(), Vec::from_iter((1..=40).filter(|n| !refused.contains(n))));

    let listed = Process::succeeds(&mut shop.outbox(&["list", "--json"])).await.stdout();
    let listed: Vec<Value> = serde_json::from_str(&listed).unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(|row| row["id"].clone())), refused);
    for (row, cause) in
        listed.iter().zip(["no app soon", "eventType must", "422001", "at most", "data or body"])
    {
        assert_mentions(text(&row["error"]), cause);
    }
    shop.server.create_app("soon").await;
    shop.database.query("UPDATE hookpost_outbox SET event_type = 'a' WHERE id = 5");
    Process::succeeds(&mut shop.outbox(&["retry", "5"])).await;
    shop.is_relayed().await;
    assert_eq!(shop.data().last().unwrap(), 5);
    assert_mentions(&Process::fails(&mut shop.outbox(&["retry", "5"])).await, "no refused row");
    Process::succeeds(&mut shop.outbox(&["retry", "--all"])).await;
    shop.is_relayed().await;
    assert_eq!(items(&shop.server.read("/apps/soon/events").await).len(), 4);
    assert_eq!(shop.database.query("SELECT id FROM hookpost_outbox ORDER BY id").trim(), "6\n7\n8");
}

#[tokio::test]
async fn a_quota_delays_rows_and_refuses_none() {
    let shop = Shop::new(&[]).await;
    shop.server
        .patch("/tenants/default", json!({"publishRatePerSecond": 20, "maxPendingDeliveries": 15}))
        .await
        .is(200);
    shop.database.query(&format!("{INSERT} (app_id, event_type, data, resource_id) SELECT 'shop', 'a', to_json(n), 'r' FROM generate_series(1, 50) AS n"));
    let _relay = shop.relay(&[], "Relaying").await;
    shop.is_relayed().await;
    assert_eq!(shop.data(), Vec::from_iter(1..=50));
}

#[tokio::test]
async fn two_tables_and_a_table_made_anew_share_no_id() {
    let shop = Shop::new(&[]).await;
    shop.database.query("CREATE SCHEMA billing");
    let other = ["--table", "billing.Outbox"];
    shop.create_table(&other).await;
    let _relays = [shop.relay(&[], "Relaying").await, shop.relay(&other, "Relaying").await];
    shop.insert("hookpost_outbox", 1);
    shop.insert(r#"billing."Outbox""#, 1);
    shop.receiver.request(2).await;
    shop.is_relayed().await;

    // The server is stopped while it has the old table's row, whose id the new table uses again.
    shop.server.process.freeze();
    shop.database.query("TRUNCATE hookpost_outbox RESTART IDENTITY");
    shop.insert("hookpost_outbox", 1);
    let has_read = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
        AND query = 'SELECT' AND state = 'idle'";
    eventually("a request in flight", async || {
        (shop.database.query(has_read).trim() == "1").then_some(())
    })
    .await;
    shop.database.query("DROP TABLE hookpost_outbox");
    shop.create_table(&[]).await;
    shop.insert("hookpost_outbox", 1);
    shop.server.process.signal(rustix::process::Signal::CONT);
    shop.receiver.request(4).await;
    assert_eq!(BTreeSet::from_iter(shop.receiver.event_ids()).len(), 4);
}

#[tokio::test]
async fn a_relay_takes_over_from_one_that_hangs() {
    let shop = Shop::new(&[]).await;
    let first = shop.relay(&[], "Relaying").await;
    let second = shop.relay(&[], "standing by").await;
    first.freeze();
    shop.insert("hookpost_outbox", 1);
    shop.receiver.request(1).await;
    first.signal(rustix::process::Signal::CONT);
    eventually("the first to stand by", async || {
        first.stderr().contains("standing by").then_some(())
    })
    .await;
    assert_mentions(&second.stderr(), "Relaying");
    shop.is_relayed().await;
    assert_eq!(shop.data(), [1]);
}

#[tokio::test]
async fn a_relay_that_is_set_up_wrongly_says_so_and_keeps_the_rows() {
    let shop = Shop::new(&[]).await;
    shop.insert("hookpost_outbox", 1);
    assert_mentions(
        &Process::fails(&mut shop.outbox(&["run", "--table", "other"])).await,
        "hookpost outbox schema",
    );
    assert_mentions(
        &Process::fails(&mut shop.outbox(&["run", "--token", "wrong"])).await,
        "401002",
    );
    assert_mentions(
        &Process::fails(&mut shop.outbox(&["run", "--tenant", "other"])).await,
        "--tenant",
    );
    // Any server can answer 200, so only Hookpost's own reply deletes a row.
    let impostor = Receiver::answering(202).await;
    let _relay = shop.relay(&["--url", &impostor.url], "not from Hookpost").await;
    assert_eq!(
        shop.database.query("SELECT count(*) FROM hookpost_outbox WHERE error IS NULL").trim(),
        "1"
    );
    shop.database
        .query("ALTER TABLE hookpost_outbox ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY");
    assert_mentions(&Process::fails(&mut shop.outbox(&["run"])).await, "row-level security");
}

/// Inserts one resource's events, one transaction after another, and records each in a ledger.
async fn keep_inserting(url: String, resource: usize, is_done: Arc<AtomicBool>) {
    let mut number = 0;
    while !is_done.load(Ordering::Relaxed) {
        if let Ok(session) = connect(&url).await {
            for _ in 0..20 {
                number += 1;
                let end = if number % 7 == 0 { "ROLLBACK" } else { "COMMIT" };
                let _ = session.batch_execute(&format!(
                    "BEGIN; INSERT INTO ledger VALUES ({resource}, {number});
                    {INSERT} (app_id, event_type, data, resource_id) VALUES ('shop', 'a', '[{resource},{number}]', {resource});
                    SELECT pg_sleep(random() / 50); {end}"
                )).await;
            }
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
}

#[tokio::test]
async fn nothing_is_lost_doubled_or_reordered_when_each_part_is_killed() {
    let postgres = PrivateServer::start("");
    let listen = format!("127.0.0.1:{}", PrivateServer::free_port());
    let mut shop = Shop::on(TestDatabase::on(&postgres.url()), &["--listen", &listen]).await;
    shop.database.query("CREATE TABLE ledger (resource int, number int)");
    let mut relays = [shop.relay(&[], "Relaying").await, shop.relay(&[], "standing by").await];
    let is_done = Arc::new(AtomicBool::new(false));
    let writers: Vec<_> = (0..4)
        .map(|resource| {
            tokio::spawn(keep_inserting(shop.database.url.clone(), resource, is_done.clone()))
        })
        .collect();
    for round in 0..sized(8, 80) {
        shop.receiver.request(shop.receiver.count() + 40).await;
        match round % 4 {
            1 => {
                shop.server.process.kill();
                shop.server =
                    Server::of(shop.server.installation.clone(), &["--dev", "--listen", &listen])
                        .await;
            }
            3 => {
                postgres.kill();
                postgres.resume();
            }
            _ => {
                let relay = &mut relays[round / 2 % 2];
                relay.kill();
                *relay = Process::spawn(&mut shop.outbox(&["run"]));
                eventually("its start", async || (!relay.stderr().is_empty()).then_some(())).await;
            }
        }
    }
    is_done.store(true, Ordering::Relaxed);
    for writer in writers {
        writer.await.unwrap();
    }
    shop.is_relayed().await;

    // A crash of the server repeats attempts, which a receiver recognises by their ids.
    let (mut seen, mut arrived) = (BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
    for (_, data) in shop
        .receiver
        .event_ids()
        .into_iter()
        .zip(shop.data())
        .filter(|(id, _)| seen.insert(id.clone()))
    {
        arrived.entry(data[0].to_string()).or_default().push(data[1].to_string());
    }
    let mut committed = BTreeMap::<_, Vec<_>>::new();
    for row in
        shop.database.query("SELECT resource || ' ' || number FROM ledger ORDER BY number").lines()
    {
        let (resource, number) = row.split_once(' ').unwrap();
        committed.entry(resource.to_owned()).or_default().push(number.to_owned());
    }
    assert_eq!(arrived, committed);
    assert_eq!(shop.database.query("SELECT count(*) FROM hookpost_outbox").trim(), "0");
}

#[tokio::test]
async fn a_row_that_commits_while_a_backlog_is_relayed_is_not_overtaken() {
    let shop = Shop::new(&[]).await;
    let insert = |first, last| {
        format!("{INSERT} (app_id, event_type, data, resource_id)
            SELECT 'shop', 'a', to_json(n), CASE WHEN n <= 0 THEN 'late' END FROM generate_series({first}, {last}) AS n")
    };
    let session = connect(&shop.database.url).await.unwrap();
    session.batch_execute(&format!("BEGIN; {}", insert(-1, -1))).await.unwrap();
    let _relay = shop.relay(&[], "Relaying").await;
    shop.server.process.freeze();
    shop.database.query(&insert(1, 2500));
    let has_read_ahead = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
        AND query = 'SELECT' AND state = 'idle'";
    eventually("a batch in flight", async || {
        (shop.database.query(has_read_ahead).trim() == "1").then_some(())
    })
    .await;
    session.batch_execute("COMMIT").await.unwrap();
    shop.database.query(&insert(0, 0));
    shop.server.process.signal(rustix::process::Signal::CONT);
    shop.is_relayed().await;
    let mut data = Vec::from_iter(shop.data().iter().map(|it| it.as_i64().unwrap()));
    assert_eq!(Vec::from_iter(data.iter().filter(|&&n| n <= 0)), [&-1, &0]);
    data.sort();
    assert_eq!(data, Vec::from_iter(-1..=2500));
}

#[tokio::test]
async fn a_backlog_is_not_read_again_for_each_batch() {
    const ROWS: u32 = 20_000;
    let shop = Shop::new(&[]).await;
    shop.server.create_app("quiet").await;
    let insert = format!(
        "{INSERT} (app_id, event_type, data) SELECT 'quiet', 'a', '1' FROM generate_series(1, {ROWS})"
    );
    // The statistics then say that the table is empty, as they usually do.
    shop.database.query("ALTER TABLE hookpost_outbox SET (autovacuum_enabled = false)");
    for statement in
        [&insert, "DELETE FROM hookpost_outbox", "VACUUM ANALYZE hookpost_outbox", &insert]
    {
        shop.database.query(statement);
    }
    let mut relay = shop.relay(&[], "Relaying").await;
    let has_arrived = "SELECT CAST(count(*) AS TEXT) FROM events";
    eventually("all events", async || {
        (shop.server.installation.select(has_arrived) == [ROWS.to_string()]).then_some(())
    })
    .await;
    shop.is_relayed().await;
    relay.terminate().await;
    let fetched =
        format!("SELECT idx_tup_fetch FROM pg_stat_user_tables WHERE n_tup_del = 2 * {ROWS}");
    let fetched: u32 =
        eventually("statistics", async || shop.database.query(&fetched).trim().parse().ok()).await;
    assert!(fetched < 5 * ROWS, "{fetched}");
}
