//! Opens a database of storage format 1, which the first release wrote.

use crate::fixture::*;
use crate::tables;
use bytes::Bytes;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use hookpost_core::access::{AccessScope, Role};
use hookpost_core::audit::{Actor, AuditAction};
use hookpost_core::breaker::CircuitId;
use hookpost_core::controls::Controls;
use hookpost_core::delivery::{DeliveryStatus, ErrorKind, Reason};
use hookpost_core::endpoint::{EndpointStatus, Ordering};
use hookpost_core::ids::{AppKey, DeliveryKey, EventKey, SourceKey};
use hookpost_core::inbound::{DedupKeys, InboundOutcome, Recency};
use hookpost_core::replay::{ReplaySelection, ReplayStatus};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_store::*;
use hookpost_testkit::{TestDatabase, runs_on_postgres};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

/// Any JSON library would change its white space, its numbers or its escapes.
const FILTER: &str = "{ \"n\" :\t{\"$gte\": 123456789012345678901234567890.10},\r\n  \
                      \"e\":1E+2, \"it's\\u0041\" : \"订单 \\\\ \\\" ?\" }";

/// The fixture's master key, which is all zeros.
const KEY: [u8; 32] = [0; 32];

fn key_id() -> Vec<u8> {
    Sha256::new().chain_update("hookpost master key id").chain_update(KEY).finalize()[..8].into()
}

/// Encrypts without the store's code, so that this also checks the format of a sealed value.
fn seal(owner: &str, json: &str) -> Vec<u8> {
    let (nonce, payload) = ([7; 24], Payload { msg: json.as_bytes(), aad: owner.as_bytes() });
    let ciphertext = XChaCha20Poly1305::new(&KEY.into()).encrypt(&nonce.into(), payload).unwrap();
    [key_id(), nonce.into(), ciphertext].concat()
}

fn seal_endpoint(id: &str) -> Vec<u8> {
    let json = format!(
        r#"{{"url":"https://example.com/{id}","secret":"new","previous_secret":["old",500],
            "headers":[["X-Team","billing"]]}}"#
    );
    seal(id, &json)
}

/// A database with only the first migration applied, and with rows in every table.
struct Format1 {
    postgres: Option<TestDatabase>,
    folder: TempDir,
}

impl Format1 {
    fn new() -> Self {
        let postgres = runs_on_postgres().then(TestDatabase::new);
        let database = Self { postgres, folder: TempDir::new().unwrap() };
        let (schema, own_rows) = match database.postgres {
            Some(_) => (
                include_str!("../../migrations/postgres/0001_initial.sql"),
                "SELECT setval('log_keys', 4);
                 INSERT INTO nodes VALUES ('old', 'host', 'address', '0.1.0', 0, FALSE, now());",
            ),
            None => (
                include_str!("../../migrations/sqlite/0001_initial.sql"),
                "INSERT INTO log_spans VALUES (0, 1000, 1020, 4);
                 INSERT INTO span_types VALUES (0, 1, 'order.paid'), (0, 1, 'inbound');",
            ),
        };
        let source_secrets = r#"[{"id":"sec_1","secret":"theirs","event_type":null,
            "verification_token":null,"created_at":"1970-01-01T00:00:00.120Z"}]"#;
        let blobs = [
            ("<key id>", key_id()),
            ("<login hash>", Sha256::digest("login").to_vec()),
            ("<app token hash>", Sha256::digest("app token").to_vec()),
            ("<admin token hash>", Sha256::digest("admin token").to_vec()),
            ("<ep_controls>", seal_endpoint("ep_controls")),
            ("<ep_plain>", seal_endpoint("ep_plain")),
            ("<src_1>", seal("src_1", source_secrets)),
            ("<fingerprint>", vec![0; 16]),
            ("<body>", BODY.into()),
        ];
        let filter = format!("'{}'", FILTER.replace('\'', "''"));
        let mut rows = include_str!("format_1.sql").replace("<filter>", &filter);
        for (name, bytes) in blobs {
            rows = rows.replace(name, &database.blob(&bytes));
        }
        database.execute(&[schema, &rows, own_rows].concat());
        for (table, rows) in tables::in_database(database.postgres.as_ref(), database.folder.path())
        {
            assert!(!rows.is_empty(), "format_1.sql must fill {table}");
        }
        database
    }

    fn blob(&self, bytes: &[u8]) -> String {
        let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        if self.postgres.is_some() { format!("'\\x{hex}'") } else { format!("x'{hex}'") }
    }

    fn execute(&self, script: &str) {
        match &self.postgres {
            Some(database) => drop(database.query(script)),
            None => {
                let path = self.folder.path().join("hookpost.db");
                let connection = rusqlite::Connection::open(path).unwrap();
                connection.execute_batch("PRAGMA journal_mode = WAL").unwrap();
                connection.execute_batch(script).unwrap();
            }
        }
    }

    /// The fixture's app is `shop`, and its endpoint is `ep_controls`.
    async fn open(self) -> Fixture {
        let Self { postgres, folder } = self;
        let store = match &postgres {
            Some(database) => join(database, "upgraded").await.0,
            None => open(Database::sqlite(folder.path()).await.unwrap()).await,
        };
        let tenant = store.catalog.tenants.get(&id("default")).await.unwrap().unwrap();
        let app = store.catalog.apps.get(tenant.key, &id("shop")).await.unwrap().unwrap();
        let endpoint = store.catalog.endpoints.list_all(app.key).await.unwrap().remove(0);
        Fixture { store, app, endpoint, member: None, postgres, folder }
    }
}

fn id<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn hash(token: &str) -> TokenHash {
    TokenHash::of(&Secret::new(token))
}

#[tokio::test]
async fn everything_in_a_format_1_database_survives_the_migrations() {
    let f = Format1::new().open().await;
    check_accounts(&f).await;
    check_endpoints(&f).await;
    check_log(&f).await;
    check_source(&f).await;
    check_queue(&f).await;
}

async fn check_accounts(f: &Fixture) {
    let catalog = &f.store.catalog;
    let tenant = catalog.tenants.get(&id("default")).await.unwrap().unwrap();
    assert_eq!((tenant.settings.name, tenant.alert_app_id), (Some(id("Main")), Some(id("alerts"))));
    assert_eq!((&f.app.settings.name, f.app.circuit_resets), (&Some(id("商店")), 3));

    let apps = catalog.apps.look_up(&[(tenant.key, id("shop"))]).await.unwrap();
    let endpoints = catalog.endpoints.list_all(f.app.key).await.unwrap();
    assert_eq!(Vec::from_iter(apps.into_values()), [(f.app.clone(), endpoints.len())]);

    let entry = catalog.event_types.get(tenant.key, &id("order.paid")).await.unwrap().unwrap();
    assert_eq!(entry.definition.schema.unwrap().get(), r#"{"required": ["n"]}"#);
    assert_eq!(entry.definition.example.unwrap().get(), r#"{"n":1.50}"#);
    assert_eq!((entry.created_at, entry.updated_at), (Timestamp(103), Timestamp(104)));

    let Login { user, expires_at } =
        catalog.users.look_up_logins(&[hash("login")]).await.unwrap()[&hash("login")].clone();
    assert_eq!(
        (user.username, user.role, expires_at),
        (id("dev"), Role::Developer, Timestamp(106))
    );
    assert_eq!(
        (
            user.password_hash.expose(),
            Vec::from_iter(
                user.memberships.into_iter().filter(|it| it.app.is_none()).map(|it| it.tenant)
            )
        ),
        ("hash", vec![(tenant.key, tenant.id)])
    );

    let tokens = catalog.tokens.look_up(&[hash("app token"), hash("admin token")]).await.unwrap();
    let token = tokens[&hash("app token")].clone();
    assert_eq!(token.grant.scope, AccessScope::of_app(tenant.key, f.app.key));
    assert_eq!((token.grant.role, token.grant.expires_at), (Role::Portal, Some(Timestamp(900))));
    assert_eq!((token.app_id, token.created_by, token.owner), (Some(id("shop")), None, None));
    let token = tokens[&hash("admin token")].clone();
    assert_eq!((token.grant.scope, token.tenant_id), (AccessScope::AllTenants, None));
}

async fn check_endpoints(f: &Fixture) {
    let catalog = &f.store.catalog;
    let (endpoint, settings) = (&f.endpoint, &f.endpoint.settings);
    let controls = &settings.controls;
    assert_eq!(controls.filter.as_ref().unwrap().json().get(), FILTER);
    assert_eq!((controls.rate_limit_per_second, controls.max_concurrency), (Some(50), Some(4)));
    assert_eq!(
        (controls.paused_until, controls.disable_after_seconds),
        (Some(later(123)), Some(3600))
    );
    assert_eq!(settings.masked_url().unwrap(), "https://example.com/ep_controls");
    let (previous, until) = &settings.previous_secrets[0];
    assert_eq!(
        (settings.secret.expose(), previous.expose(), *until),
        ("new", "old", Timestamp(500))
    );
    assert_eq!(
        settings.headers.iter().map(|(_, value)| value.expose()).collect::<String>(),
        "billing"
    );
    assert_eq!(settings.event_types, [id("order.*"), id("inbound")]);
    assert_eq!((settings.ordering, settings.internal), (Ordering::Resource, true));
    assert_eq!(settings.description, Some(id("Every control")));
    assert_eq!((endpoint.revision, endpoint.failure_count), (7, 2));
    assert_eq!(
        (endpoint.failing_since, endpoint.updated_at),
        (Some(Timestamp(1010)), Timestamp(111))
    );

    let event_type = id("order.paid");
    let plain = catalog.endpoints.get(f.app.key, EndpointSelector::Subscription(&event_type));
    let plain = plain.await.unwrap().unwrap().settings;
    assert_eq!((plain.controls, plain.status), (Controls::default(), EndpointStatus::Disabled));

    let circuit = CircuitId { app: f.app.key, name: "ep_controls".into() };
    let circuits = catalog.circuits.of_app(f.app.key).await.unwrap();
    assert_eq!(circuits.open_until(Some(&circuit)), Some(Timestamp(2000)));
    let history = f.app_history().await;
    let entry = AuditEntry {
        cursor: history[0].cursor,
        created_at: Timestamp(111),
        action: AuditAction::EndpointCreated,
        tenant_id: Some(id("default")),
        app_id: Some(f.app.id.clone()),
        address: None,
        subject: Some(endpoint.id.to_string()),
        fields: vec!["filter".into(), "ordering".into()],
        cause: None,
        actor: Actor::Token(id("tok_all"), id("Admin")),
    };
    assert_eq!(history, [entry]);

    f.edit(EndpointEdit::Update { settings: settings.clone(), clears_failures: false }, NOW).await;
    assert_eq!(&f.current_endpoint().await.settings.controls, controls, "saving changes nothing");
}

async fn check_log(f: &Fixture) {
    let log = &f.store.log;
    let events = log.events.list(f.log(), &EventFilter::default(), EVERYTHING).await.unwrap().items;
    let [received, published] = &events[..] else { panic!("{events:?}") };
    assert_eq!((&published.id, &received.source_id), (&id("published"), &Some(id("src_1"))));
    let payload = log.events.payload(received.key).await.unwrap().unwrap();
    let inbound = payload.inbound.as_ref().unwrap();
    assert_eq!((&payload.body[..], &*inbound.source_event_id), (BODY, "first"));
    assert_eq!(payload.content_type.as_deref(), Some("text/plain"));

    let failed = log.deliveries.get(f.app.key, DeliveryKey(2)).await.unwrap().unwrap();
    let DeliveryHistory { delivery, attempts } = failed;
    assert_eq!(
        (delivery.status, delivery.reason),
        (DeliveryStatus::Failed, Some(Reason::FinalStatus))
    );
    let [LoggedAttempt { attempt, callback_url, request_headers: None, response_headers: None }] =
        &attempts[..]
    else {
        panic!("{attempts:?}")
    };
    assert_eq!(callback_url.as_deref(), Some("https://example.com/earlier"));
    assert_eq!((attempt.started_at, attempt.duration_ms), (Timestamp(1003), 7));
    assert_eq!(attempt.response_body, Some(Bytes::from_static(BODY)));
    assert_eq!(attempt.error.as_ref().unwrap().kind, ErrorKind::Status);

    let replay = log.replays.get(f.log(), &id("rpl_1")).await.unwrap().unwrap();
    let selection = ReplaySelection {
        until: Some(Timestamp(1500)),
        endpoint_id: Some(id("ep_controls")),
        event_types: vec![id("order.*")],
        include_succeeded: true,
        ..ReplaySelection::new(Timestamp(500), Timestamp(1600))
    };
    assert_eq!((replay.status, replay.selection), (ReplayStatus::Completed, selection));
    assert_eq!(replay.tenant, f.app.tenant);
    assert_eq!((replay.event_count, replay.scanned_count, replay.replayed_count), (2, 2, 1));

    let hours = [Timestamp(0), Timestamp(3_600_000)];
    let totals = log.statistics.totals(LogScope { app: None, ..f.log() }, &hours).await;
    let mut totals = totals.unwrap();
    totals.sort_by_key(|(hour, _)| *hour);
    let expected = [(7, 2, 90), (1, 3, 13)].map(|(succeeded, failed, duration_ms)| AttemptTotals {
        succeeded,
        failed,
        duration_ms,
    });
    assert_eq!(totals, Vec::from_iter(hours.into_iter().zip(expected)));
}

async fn check_source(f: &Fixture) {
    let source = f.store.catalog.sources.get(&id("src_1")).await.unwrap().unwrap();
    let settings = &source.settings;
    assert_eq!((source.app_id, source.missed_ids, source.missed_types), (id("shop"), 4, 5));
    assert_eq!((settings.skip_stale, settings.deduplicate_by_body), (true, false));
    assert_eq!(serde_json::to_string(&settings.pointers).unwrap(), r#"{"eventId":"/id"}"#);
    assert_eq!(settings.secrets[0].secret.expose(), "theirs");
    let requests =
        f.store.log.source_requests.list(source.key, Default::default(), EVERYTHING).await.unwrap();
    assert_eq!(
        Vec::from_iter(requests.items.iter().map(|it| it.request.outcome)),
        [InboundOutcome::Duplicate]
    );

    for (name, status) in
        [("first", PublishStatus::DuplicateEvent), ("older", PublishStatus::Stale)]
    {
        let same_event = vec![format!("e {name}")];
        let keys = DedupKeys { same_event, ..DedupKeys::default() };
        let age = Recency { version: Some(i128::MAX - 1), occurred_at: None };
        let origin =
            InboundOrigin { source: SourceKey(1), keys, age: Some(("order-1".into(), age)) };
        let event = NewEvent { origin: Some(origin), ..f.event(name) };
        let committed = f.commit(vec![vec![event]], vec![]).await;
        assert_eq!(committed.publish_results[0].as_ref().unwrap()[0].status, status);
    }
}

async fn check_queue(f: &Fixture) {
    let due = f.window(NOW, 9, &[]).await.due;
    let pending = Vec::from_iter(due.iter().map(|it| (it.delivery, it.event, it.due_at)));
    assert_eq!(pending, [(DeliveryKey(4), EventKey(3), Timestamp(1020))]);

    let repeated = f.commit(vec![vec![f.event("published")]], vec![]).await;
    assert_eq!(
        repeated.publish_results[0].as_ref().unwrap()[0].status,
        PublishStatus::DuplicateEvent
    );
    let (app, endpoint) = add_app(&f.store, "new").await;
    assert!(app.key == AppKey(3) && endpoint.url_key > f.endpoint.url_key);
    assert!(f.publish(event_for(&app, &endpoint, "next")).await.event > EventKey(4));
}

#[tokio::test]
async fn every_time_of_a_pause_keeps_its_text() {
    let times = [
        "0000-01-01T00:00:00.001Z",
        "0000-02-29T12:00:00.000Z",
        "0001-01-01T00:00:00.000Z",
        "1969-12-31T23:59:59.999Z",
        "1970-01-01T00:00:00.000Z",
        "2027-03-28T01:30:00.020Z",
        "9999-12-31T23:59:59.999Z",
        // This is later than the last time that can be written in UTC, and is shown as that time.
        "9999-12-31T23:59:59.000-12:00",
    ]
    .map(id::<Timestamp>);
    let database = Format1::new();
    let insert = |(number, time): (usize, &Timestamp)| {
        let sealed = database.blob(&seal_endpoint(&format!("ep_{number}")));
        format!(
            "INSERT INTO endpoints (id, app_key, profile, event_types, status, internal, ordering,
                 paused_until, created_at, updated_at, sealed)
             VALUES ('ep_{number}', 2, 'wk', '*', 'ACTIVE', 0, 'NONE', {}, 0, 0, {sealed});",
            time.0
        )
    };
    database.execute(&times.iter().enumerate().map(insert).collect::<String>());

    let f = database.open().await;
    let endpoints = f.store.catalog.endpoints.list_all(AppKey(2)).await.unwrap();
    let migrated =
        endpoints.iter().map(|it| it.settings.controls.paused_until.unwrap().to_string());
    assert_eq!(Vec::from_iter(migrated), times.map(|time| time.to_string()));
}
