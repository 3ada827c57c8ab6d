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
pub use copy::{CopyError, Table, copy};
pub use error::{OpenError, Result, StoreError};
pub use log::*;
pub use page::{Page, PageRequest};
pub use postgres::{Census, Cluster, Listener, Node, NodeStatus, Notice};
pub use postgres::{PostgresAddress, PostgresUrl, RootCertificates, TlsOptions};
pub use queue::*;
pub use retention::{Expiry, Sweep};
pub use rotation::RotationError;
pub use sqlite::backup::{BackupDraft, BackupError, BackupSource, is_unused_folder};
pub use vault::MasterKey;
pub use vitals::Vitals;

use backend::Backend;
use hookpost_core::time::Timestamp;
use std::sync::Arc;

#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    master_key: Arc<MasterKey>,
    last_publish: Arc<bulk::LastPublish>,
}

impl Store {
    /// Checks the schema's version and the master key, and only then migrates.
    pub async fn open(
        database: Database,
        master_key: MasterKey,
        now: Timestamp,
    ) -> Result<Self, OpenError> {
        schema::prepare(&*database.backend, &master_key, schema::MIGRATIONS, now).await?;
        Ok(Self {
            backend: database.backend,
            master_key: Arc::new(master_key),
            last_publish: Arc::default(),
        })
    }
}
