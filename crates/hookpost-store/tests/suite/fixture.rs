//! A database for one test, and shortcuts for filling it.

use bytes::Bytes;
use hookpost_core::access::{AccessScope, Grant, Role};
use hookpost_core::audit::{Actor, Author};
use hookpost_core::delivery::Attempt;
use hookpost_core::endpoint::{Endpoint, EndpointSettings, Ordering};
use hookpost_core::event::{Fingerprint, Payload};
use hookpost_core::queue::{
    Cursor, DeliveryResult, NextState, PendingDelivery, Window, WindowRequest,
};
use hookpost_core::response::Reply;
use hookpost_core::secret::Secret;
use hookpost_core::shard::{Shard, ShardSet};
use hookpost_core::time::Timestamp;
use hookpost_store::*;
use hookpost_testkit::{TestDatabase, runs_on_postgres, trusting_nothing};
use std::sync::Arc;
use std::time::Duration;
use tempfile::TempDir;

pub const NOW: Timestamp = Timestamp(1_798_200_000_000);
pub const DAY: i64 = 86_400_000;
pub const EVERYTHING: PageRequest = PageRequest::newest(1000);
pub const LEASE: Duration = Duration::from_secs(600);
pub const BODY: &[u8] = b"\0\xff not text";

pub fn by(at: Timestamp) -> Author {
    Author { actor: Actor::AdminToken, address: Some([127, 0, 0, 1].into()), at }
}

/// A database of its own, with one app that has one endpoint.
pub struct Fixture {
    pub store: Store,
    pub app: App,
    pub endpoint: Endpoint,
    pub member: Option<(Cluster, Node)>,
    pub postgres: Option<TestDatabase>,
    pub folder: TempDir,
}

pub fn later(milliseconds: i64) -> Timestamp {
    Timestamp(NOW.0 + milliseconds)
}

pub async fn add_app(store: &Store, id: &str) -> (App, Endpoint) {
    let tenant = store.catalog.tenants.get(&"default".parse().unwrap()).await.unwrap().unwrap();
    let app = store
        .catalog
        .apps
        .create(tenant.key, &id.parse().unwrap(), Default::default(), &by(NOW))
        .await
        .unwrap()
        .unwrap();
    let endpoint = add_endpoint(store, &app, id).await;
    (app, endpoint)
}

pub async fn add_endpoint(store: &Store, app: &App, id: &str) -> Endpoint {
    let id: hookpost_core::ids::EndpointId = format!("ep_{id}").parse().unwrap();
    let url: hookpost_core::callback_url::CallbackUrl = "https://example.com/".parse().unwrap();
    let settings = EndpointSettings::new(url, "wk".parse().unwrap(), Secret::new("the secret"));
    let create =
        |_: Option<&Endpoint>| Ok::<_, StoreError>(EndpointEdit::Create(id.clone(), settings));
    store
        .catalog
        .endpoints
        .edit(app.key, EndpointSelector::Id(&id), &by(NOW), create)
        .await
        .unwrap()
}

pub fn event_for(app: &App, endpoint: &Endpoint, id: &str) -> NewEvent {
    let (event_id, event_type) = (id.parse().unwrap(), "a".parse().unwrap());
    NewEvent {
        message_id: None,
        tenant: app.tenant,
        app: app.key,
        payload: Arc::new(Payload {
            event_id,
            event_type,
            body: Bytes::from_static(BODY),
            content_type: None,
            inbound: None,
        }),
        id_was_given: true,
        fingerprint: Fingerprint([0; 16]),
        resource_id: Some("resource".into()),
        created_at: NOW,
        deliver_at: None,
        routes: vec![Route {
            endpoint: endpoint.key,
            ordering: Ordering::None,
            is_disabled: false,
            is_filtered: false,
            circuit_delay: None,
        }],
        labels: Default::default(),
        only_endpoint: None,
        origin: None,
    }
}

pub fn address(database: &TestDatabase) -> PostgresAddress {
    PostgresAddress::new(database.url.parse().unwrap(), trusting_nothing())
}

pub async fn open(database: Database) -> Store {
    let key =
        MasterKey::parse(&Secret::new("AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=")).unwrap();
    Store::open(database, key, NOW).await.unwrap()
}

/// Returns a node that has joined the cluster, and owns no shard yet.
pub async fn join(database: &TestDatabase, id: &str) -> (Store, Cluster, Node) {
    let (host, listen, version) = Default::default();
    let node = Node { id: id.parse().unwrap(), host, address: listen, version, started_at: NOW };
    let database =
        Database::postgres(&address(database), &address(database), node.id.clone()).await.unwrap();
    let (cluster, store) = (database.cluster.clone().unwrap(), open(database).await);
    cluster.heartbeat(&node, false, LEASE).await.unwrap();
    (store, cluster, node)
}

impl Fixture {
    /// Runs a statement behind the store's back.
    pub fn execute(&self, statement: &str) {
        match &self.postgres {
            Some(database) => drop(database.query(statement)),
            None => {
                let connection = rusqlite::Connection::open(self.folder.path().join("hookpost.db"));
                connection.unwrap().execute_batch(statement).unwrap();
            }
        }
    }

    /// Uses the kind of database that this run tests.
    pub async fn new() -> Self {
        Self::on(runs_on_postgres().then(TestDatabase::new)).await
    }

    pub async fn on(postgres: Option<TestDatabase>) -> Self {
        let folder = TempDir::new().unwrap();
        let (store, member) = match &postgres {
            Some(database) => {
                let (store, cluster, node) = join(database, "first").await;
                cluster.acquire(ShardSet::ALL, Shard::COUNT, false, LEASE).await.unwrap();
                (store, Some((cluster, node)))
            }
            None => (open(Database::sqlite(folder.path()).await.unwrap()).await, None),
        };
        let (app, endpoint) = add_app(&store, "shop").await;
        Self { store, app, endpoint, member, postgres, folder }
    }

    pub fn log(&self) -> LogScope {
        LogScope::of_app(self.app.tenant, self.app.key)
    }

    pub fn event(&self, id: &str) -> NewEvent {
        event_for(&self.app, &self.endpoint, id)
    }

    pub async fn commit(
        &self,
        publishes: Vec<Vec<NewEvent>>,
        results: Vec<DeliveryResult>,
    ) -> CommittedBatch {
        let publishes = publishes
            .into_iter()
            .map(|events| events.into_iter().map(Arc::new).collect())
            .collect();
        self.store
            .queue
            .commit(&WriteBatch { publishes, results, alerts: Vec::new() })
            .await
            .unwrap()
    }

    pub async fn publish(&self, event: NewEvent) -> PendingDelivery {
        self.commit(vec![vec![event]], vec![]).await.deliveries.remove(0).pending
    }

    pub async fn record(&self, result: DeliveryResult) {
        self.commit(vec![], vec![result]).await;
    }

    /// Returns the result of an attempt, which got a 200 if `next` is a success, and otherwise a 500.
    pub fn result(&self, pending: &PendingDelivery, next: NextState) -> DeliveryResult {
        let reply = Reply {
            status: if next == NextState::Succeeded { 200 } else { 500 },
            ..Reply::default()
        };
        let attempt = Attempt {
            headers: None,
            request: Some(hookpost_core::transformation::EncodedRequest("{}".into())),
            number: pending.attempt_count + 1,
            started_at: NOW,
            duration_ms: 7,
            url_key: self.endpoint.url_key,
            internal: false,
            response_status: Some(reply.status),
            response_body: Some(Bytes::from_static(BODY)),
            error: reply.error(),
        };
        DeliveryResult {
            hold: None,
            is_from_scheduler: true,
            tenant: self.app.tenant,
            lane: self.endpoint.lane(),
            delivery: pending.delivery,
            is_ordered: pending.is_ordered,
            attempt_count: pending.attempt_count,
            at: NOW,
            attempt: Some(attempt),
            next,
            circuit: None,
            disables: None,
        }
    }

    pub async fn window(
        &self,
        due_by: Timestamp,
        limit: usize,
        skip: &[&PendingDelivery],
    ) -> Window {
        let skip = skip.iter().map(|pending| pending.delivery).collect();
        let request = WindowRequest { due_by, limit, skip, ..self.window_request() };
        self.store.queue.windows(&[request]).await.unwrap().remove(0)
    }

    pub fn window_request(&self) -> WindowRequest {
        let (lane, tenant) = (self.endpoint.lane(), self.app.tenant);
        WindowRequest { lane, tenant, from: Cursor::START, due_by: NOW, limit: 9, skip: Vec::new() }
    }

    pub async fn history(&self, pending: &PendingDelivery) -> DeliveryHistory {
        self.store.log.deliveries.get(self.app.key, pending.delivery).await.unwrap().unwrap()
    }

    pub async fn current_endpoint(&self) -> Endpoint {
        self.store
            .catalog
            .endpoints
            .get(self.app.key, EndpointSelector::Id(&self.endpoint.id))
            .await
            .unwrap()
            .unwrap()
    }

    /// Runs one whole pass of retention, with a period of one day.
    pub async fn prune(&self, now: Timestamp) {
        let mut pass = RetentionPass::new(
            Sweep::DEFAULT,
            RetentionCutoffs::new(now, Duration::from_millis(DAY as u64)),
        );
        while self.store.retention.prune_events(&mut pass).await.unwrap() {}
        while self.store.retention.prune_inbox(&mut pass).await.unwrap() {}
        self.store.retention.prune_other_tables(&pass, &pass).await.unwrap();
    }

    /// Runs one whole pass of the purge for each tenant that has a deleted app.
    pub async fn purge(&self, now: Timestamp) {
        for tenant in self.store.retention.tenants_to_purge().await.unwrap() {
            let mut pass = PurgePass::new(tenant);
            while self.store.retention.purge_deleted_apps(&mut pass, now).await.unwrap() {}
        }
    }

    pub async fn set_ordering(&self, ordering: Ordering) {
        let settings = EndpointSettings { ordering, ..self.endpoint.settings.clone() };
        self.edit(EndpointEdit::Update { settings, clears_failures: false }, NOW).await;
    }

    /// Begins the endpoint's regrouping or runs its next step. Returns false if it has finished.
    pub async fn regroup_once(&self) -> bool {
        let store = &self.store.regrouping;
        match store.get(self.endpoint.key).await.unwrap() {
            Some(regrouping) if regrouping.has_begun() => {
                !store.step(&regrouping, NOW).await.unwrap()
            }
            Some(regrouping) => store.begin(&regrouping).await.map(|()| true).unwrap(),
            None => false,
        }
    }

    pub async fn next_replay(&self, turns: &mut ReplayTurns) -> Option<Replay> {
        self.store.log.replays.next(self.app.tenant, turns).await.unwrap()
    }

    /// Returns the app's history, newest first.
    pub async fn app_history(&self) -> Vec<AuditEntry> {
        self.store.catalog.audit.history(self.log(), None, EVERYTHING).await.unwrap().items
    }

    pub async fn add_portal_token(&self, id: &str) {
        let token = NewToken {
            id: id.parse().unwrap(),
            name: "名前".parse().unwrap(),
            grant: Grant::new(Role::Portal, AccessScope::of_app(self.app.tenant, self.app.key)),
            is_portal_link: false,
        };
        let hash = TokenHash::of(&Secret::new(id));
        self.store.catalog.tokens.create(&token, hash, &by(NOW), false).await.unwrap().unwrap();
    }

    /// Adds a developer of the tenant.
    pub async fn add_user(&self) -> User {
        let (users, tenant) =
            (&self.store.catalog.users, (self.app.tenant, "default".parse().unwrap()));
        let new = NewUser {
            username: "dev".parse().unwrap(),
            password_hash: Secret::new("hash"),
            sso: None,
            role: Role::Developer,
            memberships: vec![UserAccess { tenant, app: None }],
        };
        users.create(new.clone(), &by(NOW)).await.unwrap();
        users.get(&new.username).await.unwrap().unwrap()
    }

    pub async fn reset_circuits(&self) {
        self.store.catalog.circuits.reset(self.app.key, None, &by(NOW), |_| None).await.unwrap();
    }

    pub async fn edit(&self, edit: EndpointEdit, now: Timestamp) -> Endpoint {
        let selector = EndpointSelector::Id(&self.endpoint.id);
        self.store
            .catalog
            .endpoints
            .edit(self.app.key, selector, &by(now), |_| Ok::<_, StoreError>(edit))
            .await
            .unwrap()
    }
}
