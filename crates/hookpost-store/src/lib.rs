//! What Hookpost asks of storage, in the domain's words. Each call of [`Store`] is one
//! transaction, and a write is on disk when its call returns.

#[macro_use]
mod sql;

mod backend;
mod bulk;
mod catalog;
mod clock_step;
mod copy;
mod error;
mod log;
mod page;
mod postgres;
mod queue;
mod retention;
mod rotation;
mod schema;
mod sqlite;
mod vault;
mod vitals;

pub use backend::Database;
pub use catalog::*;
pub use clock_step::ClockStep;
pub use copy::{CopiedTable, CopyError, copy};
pub use error::{OpenError, Result, StoreError};
pub use log::*;
pub use page::{Page, PageRequest};
pub use postgres::{Cluster, Membership, Node, NodeStatus, Notification, NotificationListener};
pub use postgres::{PostgresAddress, PostgresUrl, RootCertificates, TlsOptions};
pub use queue::*;
pub use retention::{RetentionCutoffs, RetentionPass};
pub use rotation::RotationError;
pub use sqlite::backup::{BackupError, BackupSource, PartialBackup, is_unused_folder};
pub use vault::MasterKey;
pub use vitals::DatabaseStats;

use backend::Backend;
use hookpost_core::time::Timestamp;
use std::sync::Arc;

#[doc(hidden)]
#[derive(Clone)]
pub struct Shared {
    backend: Arc<dyn Backend>,
    master_key: Arc<MasterKey>,
    last_publish: Arc<bulk::LastPublish>,
}

macro_rules! parts {
    ($($name:ident)*) => {$(
        #[derive(Clone)]
        pub struct $name(Shared);

        impl std::ops::Deref for $name {
            type Target = Shared;

            fn deref(&self) -> &Shared {
                &self.0
            }
        }
    )*};
}
parts!(TenantStore AppStore EndpointStore EventTypeStore SourceStore TokenStore UserStore CircuitStore HistoryStore ChangeFeed Queue Backlog ScheduledDeliveries AlertStore EventLog DeliveryLog Statistics Search SourceRequestLog ReplayStore Retention DiskSpace KeyRotation ClockCorrection DatabaseMonitor BulkThrottle);

#[derive(Clone)]
pub struct Store {
    pub queue: Queue,
    pub backlog: Backlog,
    pub scheduled: ScheduledDeliveries,
    pub alerts: AlertStore,
    pub retention: Retention,
    pub throttle: BulkThrottle,
    pub catalog: Catalog,
    pub log: Log,
    pub maintenance: Maintenance,
}

#[derive(Clone)]
pub struct Catalog {
    pub tenants: TenantStore,
    pub apps: AppStore,
    pub endpoints: EndpointStore,
    pub event_types: EventTypeStore,
    pub sources: SourceStore,
    pub tokens: TokenStore,
    pub users: UserStore,
    pub circuits: CircuitStore,
    pub history: HistoryStore,
    pub changes: ChangeFeed,
}

#[derive(Clone)]
pub struct Log {
    pub events: EventLog,
    pub deliveries: DeliveryLog,
    pub statistics: Statistics,
    pub search: Search,
    pub source_requests: SourceRequestLog,
    pub replays: ReplayStore,
}

#[derive(Clone)]
pub struct Maintenance {
    pub disk: DiskSpace,
    pub keys: KeyRotation,
    pub clock: ClockCorrection,
    pub monitor: DatabaseMonitor,
}

impl Store {
    /// Checks the schema's version and the master key, and only then migrates.
    pub async fn open(
        database: Database,
        master_key: MasterKey,
        now: Timestamp,
    ) -> Result<Self, OpenError> {
        schema::prepare(&*database.backend, &master_key, schema::MIGRATIONS, now).await?;
        let shared = Shared {
            backend: database.backend,
            master_key: Arc::new(master_key),
            last_publish: Arc::default(),
        };
        Ok(Self {
            queue: Queue(shared.clone()),
            backlog: Backlog(shared.clone()),
            scheduled: ScheduledDeliveries(shared.clone()),
            alerts: AlertStore(shared.clone()),
            retention: Retention(shared.clone()),
            throttle: BulkThrottle(shared.clone()),
            catalog: Catalog {
                tenants: TenantStore(shared.clone()),
                apps: AppStore(shared.clone()),
                endpoints: EndpointStore(shared.clone()),
                event_types: EventTypeStore(shared.clone()),
                sources: SourceStore(shared.clone()),
                tokens: TokenStore(shared.clone()),
                users: UserStore(shared.clone()),
                circuits: CircuitStore(shared.clone()),
                history: HistoryStore(shared.clone()),
                changes: ChangeFeed(shared.clone()),
            },
            log: Log {
                events: EventLog(shared.clone()),
                deliveries: DeliveryLog(shared.clone()),
                statistics: Statistics(shared.clone()),
                search: Search(shared.clone()),
                source_requests: SourceRequestLog(shared.clone()),
                replays: ReplayStore(shared.clone()),
            },
            maintenance: Maintenance {
                disk: DiskSpace(shared.clone()),
                keys: KeyRotation(shared.clone()),
                clock: ClockCorrection(shared.clone()),
                monitor: DatabaseMonitor(shared.clone()),
            },
        })
    }
}
