//! The steps of retention, as the background job calls them.

use super::deleted_apps::PurgePass;
use super::pass::{RetentionPass, Sweep};
use super::policies::Policies;
use super::{bodies, deleted_apps, events, other_tables};
use crate::backend::{Connections, Dialect, LogIndex};
use crate::error::Result;
use crate::log::Statistics;
use crate::throttle::BulkThrottle;
use hookpost_core::ids::TenantKey;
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
    pub(crate) throttle: BulkThrottle,
    pub(crate) dialect: Dialect,
}

impl Retention {
    /// Returns the retention periods that tenants and apps have.
    pub async fn policies(&self) -> Result<Policies> {
        Policies::read(&*self.db).await
    }

    /// Removes the pass's next expired events, with their deliveries and attempts, or erases their
    /// content. Returns whether there may be more.
    ///
    /// An event has expired when it is older than the retention period, none of its deliveries is
    /// pending, and none has ended within the period.
    pub async fn prune_events(&self, pass: &mut RetentionPass) -> Result<bool> {
        match pass.sweep {
            Sweep::Events(_) => events::prune_events(&*self.db, self.dialect, pass).await,
            Sweep::Bodies(_) => bodies::erase_bodies(&*self.db, pass).await,
        }
    }

    /// Removes the next expired keys by which sources recognize duplicates. Returns whether there
    /// may be more.
    pub async fn prune_inbox(&self, pass: &mut RetentionPass) -> Result<bool> {
        events::prune_dedup_keys(&*self.db, pass).await
    }

    /// Removes the expired rows of all other tables, in steps. `longest` is the pass with the longest
    /// retention. It must have finished with the events, because those refer to some of these rows.
    pub async fn prune_other_tables(
        &self,
        pass: &RetentionPass,
        longest: &RetentionPass,
    ) -> Result<()> {
        self.statistics.roll_up(pass.cutoffs.now).await?;
        other_tables::prune(&*self.db, &self.throttle, pass, longest).await?;
        self.log_index.prune_index(pass.cutoffs.log).await
    }

    /// Returns the tenants, including deleted ones, that have a deleted app to purge.
    pub async fn tenants_to_purge(&self) -> Result<Vec<TenantKey>> {
        deleted_apps::tenants(&*self.db).await
    }

    /// Removes a little of the data of a tenant's deleted apps, and returns whether the pass has
    /// more steps. An app that was deleted in the last minute is finished by a later pass.
    pub async fn purge_deleted_apps(&self, pass: &mut PurgePass, now: Timestamp) -> Result<bool> {
        deleted_apps::purge_step(&*self.db, &*self.log_index, pass, now).await
    }
}
