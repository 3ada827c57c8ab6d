//! Assembles the store's types, and passes each of them only what it needs.

use crate::backend::Connections;
use crate::catalog::changes::CatalogWriter;
use crate::catalog::endpoint_rows::EndpointReader;
use crate::catalog::{
    AppStore, AuditStore, ChangeFeed, CircuitStore, EndpointLookups, EndpointStore, EventTypeStore,
    RegroupStore, SourceStore, TenantStore, TokenStore, UserStore,
};
use crate::database::Database;
use crate::erasure::{Eraser, ErasureStore};
use crate::error::OpenError;
use crate::idempotency::IdempotencyStore;
use crate::log::{
    BodySearch, DeliveryCounts, DeliveryLog, EventLog, ReplayStore, Search, SourceRequestLog,
    Statistics,
};
use crate::maintenance::{ClockCorrection, DatabaseMonitor, DiskSpace, KeyRotation};
use crate::master_key::MasterKey;
use crate::queue::{
    AlertStore, Backlog, ExpiryStore, LeaseStore, PendingCounts, Queue, ScheduledDeliveries,
};
use crate::retention::Retention;
use crate::schema;
use crate::throttle::BulkThrottle;
use hookpost_core::time::Timestamp;
use std::sync::Arc;

/// All parts of an open database. The database is closed when the last part is dropped.
#[derive(Clone)]
pub struct Store {
    /// Commits events and results, and loads what the scheduler needs.
    pub queue: Queue,
    /// Cancels and retries pending deliveries.
    pub backlog: Backlog,
    /// Leases the deliveries of pull endpoints.
    pub leases: LeaseStore,
    /// Finds expired deliveries and idle pull endpoints.
    pub expiry: ExpiryStore,
    /// Counts pending deliveries.
    pub pending: PendingCounts,
    /// Moves pending deliveries into other ordering groups after their endpoint has changed.
    pub regrouping: RegroupStore,
    /// Adds scheduled deliveries to their ordering groups when they are due.
    pub scheduled: ScheduledDeliveries,
    /// Looks up what alerts need, and records which outages have been reported.
    pub alerts: AlertStore,
    /// Remembers the responses to requests that had an idempotency key.
    pub idempotency: IdempotencyStore,
    /// Removes expired data and the data of deleted apps.
    pub retention: Retention,
    /// Gives tenants turns at bulk work, and slows it down while events are being published.
    pub throttle: BulkThrottle,
    /// What users set up.
    pub catalog: Catalog,
    /// What has happened.
    pub log: Log,
    /// Work on the database as a whole.
    pub maintenance: Maintenance,
}

/// The parts of the store for what users set up.
#[derive(Clone)]
pub struct Catalog {
    /// Tenants, which own apps.
    pub tenants: TenantStore,
    /// Apps, which own endpoints, sources and events.
    pub apps: AppStore,
    /// Endpoints, including subscriptions.
    pub endpoints: EndpointStore,
    /// Reads endpoints to fill a cache.
    pub endpoint_lookups: EndpointLookups,
    /// Each tenant's event types and their schemas.
    pub event_types: EventTypeStore,
    /// Sources and their secrets.
    pub sources: SourceStore,
    /// Access tokens.
    pub tokens: TokenStore,
    /// Users and their logins.
    pub users: UserStore,
    /// The circuits that are not closed.
    pub circuits: CircuitStore,
    /// Who has done what.
    pub audit: AuditStore,
    /// Tells caches and the scheduler what has changed.
    pub changes: ChangeFeed,
}

/// The parts of the store for reading and replaying what has happened.
#[derive(Clone)]
pub struct Log {
    /// Events and their bodies.
    pub events: EventLog,
    /// Finds events by a text in their bodies.
    pub body_search: BodySearch,
    /// Deliveries and their attempts.
    pub deliveries: DeliveryLog,
    /// The number of an endpoint's deliveries in each state.
    pub counts: DeliveryCounts,
    /// Erases the content of events and responses.
    pub erasure: ErasureStore,
    /// Hourly totals, failing endpoints and open circuits.
    pub statistics: Statistics,
    /// Lookups that don't need the app to be known.
    pub search: Search,
    /// The requests that sources did not forward.
    pub source_requests: SourceRequestLog,
    /// Replays of one event or of a period.
    pub replays: ReplayStore,
}

/// The parts of the store that work on the database as a whole.
#[derive(Clone)]
pub struct Maintenance {
    /// Returns unused space to the file system.
    pub disk: DiskSpace,
    /// Replaces the master key.
    pub keys: KeyRotation,
    /// Corrects stored times after the clock has been set back.
    pub clock: ClockCorrection,
    /// Reads the figures for monitoring.
    pub monitor: DatabaseMonitor,
}

impl Store {
    /// Opens the store, and creates or migrates its schema. Nothing is written if the schema is too
    /// new for this version, or if the database was encrypted with another key.
    pub async fn open(
        database: Database,
        master_key: MasterKey,
        now: Timestamp,
    ) -> Result<Self, OpenError> {
        let backend = database.backend;
        schema::migrate(&*backend, &master_key, schema::MIGRATIONS, now).await?;

        let master_key = Arc::new(master_key);
        let db = || -> Arc<dyn Connections> { backend.clone() };
        let throttle = BulkThrottle::new();
        let catalog_writer = CatalogWriter {
            db: db(),
            master_key_id: master_key.id(),
            throttle: throttle.clone(),
            next_to_begin: Arc::default(),
        };
        let writer = || catalog_writer.clone();
        let endpoints = || EndpointReader { master_key: master_key.clone() };
        let events = || EventLog { db: db(), log_index: backend.clone() };
        let eraser = Eraser {
            db: db(),
            queue: backend.clone(),
            writer: writer(),
            throttle: throttle.clone(),
        };
        Ok(Self {
            queue: Queue {
                db: db(),
                backend: backend.clone(),
                endpoints: endpoints(),
                throttle: throttle.clone(),
            },
            backlog: Backlog {
                db: db(),
                writer: writer(),
                throttle: throttle.clone(),
                endpoints: endpoints(),
            },
            leases: LeaseStore { db: db(), dialect: backend.dialect() },
            expiry: ExpiryStore { db: db() },
            pending: PendingCounts { db: db(), dialect: backend.dialect() },
            regrouping: RegroupStore { db: db(), writer: writer() },
            scheduled: ScheduledDeliveries { db: db() },
            alerts: AlertStore { db: db(), endpoints: endpoints() },
            idempotency: IdempotencyStore { db: db(), master_key: master_key.clone() },
            retention: Retention {
                db: db(),
                log_index: backend.clone(),
                statistics: Statistics { db: db() },
                throttle: throttle.clone(),
                dialect: backend.dialect(),
            },
            catalog: Catalog {
                tenants: TenantStore { db: db(), writer: writer() },
                apps: AppStore { db: db(), writer: writer() },
                endpoints: EndpointStore {
                    db: db(),
                    writer: writer(),
                    reader: endpoints(),
                    master_key: master_key.clone(),
                    max_per_app: None,
                },
                endpoint_lookups: EndpointLookups { db: db(), reader: endpoints() },
                event_types: EventTypeStore { db: db(), writer: writer() },
                sources: SourceStore { db: db(), writer: writer(), master_key: master_key.clone() },
                tokens: TokenStore { db: db(), writer: writer() },
                users: UserStore { db: db(), writer: writer() },
                circuits: CircuitStore { db: db(), writer: writer() },
                audit: AuditStore { db: db() },
                changes: ChangeFeed { db: db(), server_start_sql: backend.server_start_sql() },
            },
            log: Log {
                events: events(),
                body_search: BodySearch { events: events(), throttle: throttle.clone() },
                deliveries: DeliveryLog {
                    db: db(),
                    log_index: backend.clone(),
                    master_key: master_key.clone(),
                },
                statistics: Statistics { db: db() },
                counts: DeliveryCounts {
                    db: db(),
                    log_index: backend.clone(),
                    throttle: throttle.clone(),
                },
                erasure: ErasureStore {
                    eraser,
                    db: db(),
                    disk: backend.clone(),
                    events: events(),
                    master_key: master_key.clone(),
                },
                search: Search { db: db() },
                source_requests: SourceRequestLog { db: db() },
                replays: ReplayStore {
                    db: db(),
                    queue: backend.clone(),
                    log_index: backend.clone(),
                    endpoints: endpoints(),
                    throttle: throttle.clone(),
                },
            },
            maintenance: Maintenance {
                disk: DiskSpace { disk: backend.clone() },
                keys: KeyRotation { db: db(), writer: writer(), master_key: master_key.clone() },
                clock: ClockCorrection { db: db(), writer: writer(), throttle: throttle.clone() },
                monitor: DatabaseMonitor { db: db(), info: backend.clone() },
            },
            throttle,
        })
    }
}
