//! These tests take the list of tables from the schema. So they fail for a new table that they don't
//! fill, that a copy doesn't transfer, or that deleting an app or retention doesn't clear.

use crate::fixture::*;
use hookpost_core::breaker::CircuitId;
use hookpost_core::inbound::{DedupKeys, InboundOutcome, Recency};
use hookpost_core::queue::{CircuitChange, DeliveryResult, NextState};
use hookpost_core::replay::ReplaySelection;
use hookpost_core::secret::Secret;
use hookpost_store::*;
use hookpost_testkit::TestDatabase;
use rusqlite::types::ValueRef;
use std::collections::BTreeMap;
use std::path::Path;

const OF_ONE_DATABASE: [&str; 7] = [
    "log_spans",
    "span_types",
    "deferred_deliveries",
    "sqlite_sequence",
    "nodes",
    "shards",
    "rate_buckets",
];
const OF_NO_APP: [&str; 9] = [
    "idempotency_keys",
    "tenant_totals",
    "schema_version",
    "installation",
    "tenants",
    "event_types",
    "users",
    "memberships",
    "logins",
];

/// Each table's rows, sorted, as psql prints them.
type Contents = BTreeMap<String, Vec<String>>;

fn contents(tables: Vec<String>, rows_of: impl Fn(&str) -> Vec<String>) -> Contents {
    let shared = tables.into_iter().filter(|table| !OF_ONE_DATABASE.contains(&table.as_str()));
    let mut contents: Contents = shared.map(|table| (table.clone(), rows_of(&table))).collect();
    contents.values_mut().for_each(|rows| rows.sort());
    contents
}

fn in_postgres(database: &TestDatabase) -> Contents {
    contents(database.tables(), |table| {
        database.query(&format!("TABLE {table}")).lines().map(Into::into).collect()
    })
}

fn in_sqlite(folder: &Path) -> Contents {
    let connection = rusqlite::Connection::open(folder.join("hookpost.db")).unwrap();
    let show = |value: ValueRef<'_>| match value {
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Blob(bytes) => {
            bytes.iter().fold("\\x".into(), |text: String, byte| format!("{text}{byte:02x}"))
        }
        other => other.as_str_or_null().unwrap().unwrap_or_default().into(),
    };
    let select = |sql: &str| -> Vec<String> {
        let mut statement = connection.prepare(sql).unwrap();
        let width = statement.column_count();
        let line = |row: &rusqlite::Row<'_>| {
            Ok((0..width)
                .map(|column| show(row.get_ref_unwrap(column)))
                .collect::<Vec<_>>()
                .join("|"))
        };
        statement.query_map([], line).unwrap().map(Result::unwrap).collect()
    };
    contents(select("SELECT name FROM sqlite_schema WHERE type = 'table'"), |table| {
        select(&format!("SELECT * FROM {table}"))
    })
}

pub fn of(f: &Fixture) -> Contents {
    in_database(f.postgres.as_ref(), f.folder.path())
}

pub fn in_database(postgres: Option<&TestDatabase>, folder: &Path) -> Contents {
    postgres.map_or_else(|| in_sqlite(folder), in_postgres)
}

async fn fill_app(f: &Fixture) {
    let name = &f.app.id;
    let pending = f.publish(f.event(&format!("event-of-{name}"))).await;
    let id = CircuitId { app: f.app.key, name: "open".into() };
    let circuit = Some(CircuitChange { id, open_until: Some(NOW), resets: 0, by_probe: false });
    f.record(DeliveryResult { circuit, ..f.result(&pending, NextState::RetryAt(NOW)) }).await;

    f.store.log.statistics.roll_up(later(DAY)).await.unwrap();

    let source = name.as_str().parse().unwrap();
    f.store
        .catalog
        .sources
        .create(
            f.app.key,
            &source,
            &SourceSettings::new(hookpost_verify::Scheme::Wk.into()),
            &by(NOW),
        )
        .await
        .unwrap();
    let source = f.store.catalog.sources.get(&source).await.unwrap().unwrap().key;
    let keys = DedupKeys { remembered: vec!["e e".into()], ..DedupKeys::default() };
    let age = Some(("resource".into(), Recency { version: Some(i128::MAX), occurred_at: Some(1) }));
    let inbound = NewEvent {
        origin: Some(InboundOrigin { source, keys, age }),
        ..f.event(&format!("inbound-of-{name}"))
    };
    f.commit(vec![vec![inbound]], vec![]).await;
    let mut activity = SourceActivity::default();
    activity.add(SourceRequest {
        received_at: NOW,
        source_event_id: None,
        response_status: 401,
        outcome: InboundOutcome::BadSignature,
        message: "forged".into(),
        repeated_key: None,
    });
    f.store.log.source_requests.record(source, &activity).await.unwrap();

    let selection = ReplaySelection::new(NOW, NOW);
    f.store
        .log
        .replays
        .create(&f.app, &name.as_str().parse().unwrap(), &selection, 1, &by(NOW))
        .await
        .unwrap();
    f.add_portal_token(name.as_str()).await;
    let erasure = NewErasure {
        id: name.as_str().parse().unwrap(),
        tenant: f.app.tenant,
        app: Some(f.app.key),
        app_id: Some(name.as_str().parse().unwrap()),
        is_dry_run: false,
    };
    let selector = hookpost_core::erasure::ErasureSelector::Contains("text".into());
    f.store.log.erasure.create(&erasure, &selector, &by(NOW)).await.unwrap();
}

async fn fill_everything(f: &Fixture) {
    fill_app(f).await;
    let definition = EventTypeDefinition::new("Paid".parse().unwrap());
    f.store
        .catalog
        .event_types
        .put_if(f.app.tenant, &"a".parse().unwrap(), &definition, &by(NOW), |_| true)
        .await
        .unwrap();
    let login = Login { user: f.add_user().await, expires_at: later(1) };
    f.store
        .catalog
        .users
        .create_login(TokenHash::of(&Secret::new("login")), &login, &by(NOW))
        .await
        .unwrap();
    f.store.idempotency.claim("key", NOW, later(DAY)).await.unwrap();
    f.store.idempotency.finish("key", b"response").await.unwrap();
    for (table, rows) in of(f) {
        assert!(!rows.is_empty(), "this test must fill {table}");
    }
}

#[tokio::test]
async fn deleting_an_app_clears_every_table_of_its_rows_and_of_no_others() {
    let mut f = Fixture::new().await;
    fill_everything(&f).await;
    let mut before = of(&f);
    (f.app, f.endpoint) = add_app(&f.store, "doomed").await;
    fill_app(&f).await;
    for (table, rows) in of(&f) {
        assert_eq!(
            rows.len() == before[&table].len(),
            OF_NO_APP.contains(&table.as_str()),
            "{table}"
        );
    }

    // The tenant's totals are summed again, so that they include this app's attempts.
    f.execute("DELETE FROM tenant_totals");
    f.store.log.statistics.roll_up(later(DAY)).await.unwrap();
    assert_ne!(of(&f)["tenant_totals"], before["tenant_totals"]);

    f.store.catalog.apps.delete(f.app.key, &by(NOW)).await.unwrap();
    f.purge(later(59_000)).await;
    assert_eq!(of(&f)["apps"].len(), 2, "the row stays while late writes can arrive");
    f.purge(later(3_600_000)).await;
    let after = of(&f);
    for table in ["audit_log", "erasures"] {
        assert!(after[table].len() > before[table].len(), "{table} outlives the app");
    }
    for table in ["installation", "catalog_changes", "audit_log", "erasures"] {
        before.insert(table.into(), after[table].clone());
    }
    assert_eq!(after, before);
}

#[tokio::test]
async fn retention_leaves_only_what_users_keep_and_for_30_days_what_sources_have_seen() {
    let f = Fixture::new().await;
    fill_everything(&f).await;
    f.store.backlog.cancel(BacklogSelection::of(f.app.key), &by(NOW)).await.unwrap();
    while let Some(replay) = f.next_replay(&mut ReplayTurns::default()).await {
        f.store.log.replays.stop(&replay, &by(NOW)).await.unwrap();
    }
    let filled = || {
        Vec::from_iter(
            of(&f).into_iter().filter(|(_, rows)| !rows.is_empty()).map(|(table, _)| table),
        )
    };
    let mut kept = vec![
        "apps",
        "audit_log",
        "catalog_changes",
        "circuits",
        "endpoint_urls",
        "endpoints",
        "erasures",
        "event_types",
        "inbox_keys",
        "installation",
        "memberships",
        "routed_ages",
        "schema_version",
        "sources",
        "tenants",
        "tokens",
        "users",
    ];
    f.prune(later(29 * DAY)).await;
    assert_eq!(filled(), kept);
    f.prune(later(31 * DAY)).await;
    kept.retain(|table| !["inbox_keys", "routed_ages"].contains(table));
    assert_eq!(filled(), kept);
}

#[tokio::test]
async fn a_copy_carries_every_table_over_even_after_an_interruption() {
    let f = Fixture::on(None).await;
    fill_everything(&f).await;
    let (gone, _) = add_app(&f.store, "gone").await;
    f.store.catalog.apps.delete(gone.key, &by(NOW)).await.unwrap();
    f.purge(later(3_600_000)).await;
    let last = f.publish(f.event("last")).await;
    let Fixture { store, folder, .. } = f;
    let (target, source) = (TestDatabase::new(), folder.path());
    let to = address(&target);
    assert!(matches!(
        copy(source, &to, |_, _| {}).await,
        Err(CopyError::Open(OpenError::InUse(_)))
    ));
    drop(store);

    let halfway = tokio::sync::Notify::new();
    tokio::select! {
        ended = copy(source, &to, |done, total| if done == total / 2 { halfway.notify_one() }) => panic!("it was not interrupted: {ended:?}"),
        () = halfway.notified() => {}
    }
    assert_eq!(target.tables(), ["unfinished_copy"]);
    let tables = copy(source, &to, |_, _| {}).await.unwrap();
    let expected = in_sqlite(source);
    assert_eq!(in_postgres(&target), expected);
    assert_eq!(
        tables.iter().map(|table| table.rows as usize).sum::<usize>(),
        expected.values().map(Vec::len).sum::<usize>()
    );
    assert!(matches!(copy(source, &to, |_, _| {}).await, Err(CopyError::TargetInUse)));

    let moved = Fixture {
        store: join(&target, "node").await.0,
        member: None,
        postgres: Some(target),
        folder,
        app: gone.clone(),
        endpoint: f.endpoint,
    };
    let (app, endpoint) = add_app(&moved.store, "new").await;
    assert!(
        app.key > gone.key
            && moved.publish(event_for(&app, &endpoint, "next")).await.event.0 > last.delivery.0
    );
}
