//! The steps of retention, as the background job calls them.

use super::pass::RetentionPass;
use super::{deleted_apps, events, other_tables};
use crate::backend::{Connections, LogIndex};
use crate::error::Result;
use crate::log::Statistics;
use hookpost_core::shard::ShardSet;
use hookpost_core::time::Timestamp;
use std::sync::Arc;

/// Removes expired data and the data of deleted apps.
///
/// For one pass, call [`Self::prune_events`] and then [`Self::prune_inbox`] until each returns
/// false, and finish with [`Self::prune_other_tables`].
#[derive(Clone)]
pub struct Retention {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) log_index: Arc<dyn LogIndex>,
    pub(crate) statistics: Statistics,
}

impl Retention {
    /// Removes the next expired events, with their deliveries and attempts. Returns whether there
    /// may be more.
    ///
    /// An event has expired when it is older than the retention period, none of its deliveries is
    /// pending, and none has ended within the period.
    pub async fn prune_events(&self, pass: &mut RetentionPass) -> Result<bool> {
        events::prune_events(&*self.db, pass).await
    }

    /// Removes the next expired keys by which sources recognize duplicates. Returns whether there
    /// may be more.
    pub async fn prune_inbox(&self, pass: &mut RetentionPass) -> Result<bool> {
        events::prune_dedup_keys(&*self.db, pass).await
    }

    /// Removes the expired rows of all other tables, in steps. The pass must have finished with the
    /// events, because those refer to some of these rows.
    pub async fn prune_other_tables(&self, pass: &RetentionPass) -> Result<()> {
        self.statistics.roll_up_hours(pass.cutoffs.now).await?;
        other_tables::prune(&*self.db, pass).await?;
        self.log_index.prune_index(pass.cutoffs.log).await
    }

    /// Removes a little of the data of one deleted app in the `owned` shards. Returns whether there
    /// may be more to remove immediately.
    pub async fn purge_deleted_apps(&self, owned: ShardSet, now: Timestamp) -> Result<bool> {
        deleted_apps::purge_step(&*self.db, &*self.log_index, owned, now).await
    }
}
