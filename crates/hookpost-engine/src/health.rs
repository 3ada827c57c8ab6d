//! Whether this node can do its work.

use crate::catalog::CatalogSync;
use crate::dispatch::{SchedulerHandle, WriterHandle};
use crate::error::NotReady;
use hookpost_core::shard::ShardSet;

/// Answers readiness checks.
#[derive(Clone)]
pub struct Health {
    pub(crate) catalog: CatalogSync,
    pub(crate) scheduler: SchedulerHandle,
    pub(crate) writer: WriterHandle,
}

impl Health {
    /// Succeeds if events can be accepted and sent now. It reads from the database.
    pub async fn check_ready(&self) -> Result<(), NotReady> {
        self.catalog.refresh().await?;
        let freshness = self.scheduler.freshness();
        if self.writer.has_stopped() || self.scheduler.has_stopped() {
            Err(NotReady::Stopped)
        } else if !freshness.has_lease() {
            Err(NotReady::NoLease)
        } else if freshness.is_database_too_slow() {
            Err(NotReady::SlowDatabase)
        } else if self.writer.is_stuck().await {
            Err(NotReady::WritesFail)
        } else {
            Ok(())
        }
    }

    /// The shards that this node sends for.
    pub fn owned_shards(&self) -> ShardSet {
        self.scheduler.owned_shards()
    }
}
