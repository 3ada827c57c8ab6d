//! Tells the scheduler and the background jobs that the store has work for them.

use crate::consumers::Consumers;
use crate::dispatch::SchedulerHandle;
use hookpost_core::ids::LaneId;
use hookpost_store::{Cluster, Notification};
use std::sync::Arc;
use tokio::sync::Notify;

/// Call it after a write to the store. Work that it is not told about waits for the next poll.
#[derive(Clone)]
pub struct Waker {
    pub(crate) scheduler: SchedulerHandle,
    pub(crate) cluster: Option<Cluster>,
    pub(crate) consumers: Consumers,
    pub(crate) signals: Arc<Signals>,
}

/// What the background jobs wait for.
#[derive(Default)]
pub struct Signals {
    /// There may be a backlog to regroup, a replay or an erasure to run, or a deleted app to purge.
    pub bulk_work: Notify,
    /// There may be pending deliveries that the scheduler has not been told about.
    pub pending_deliveries: Notify,
    /// A scheduled delivery may have to join its ordering group sooner than was known.
    pub scheduled_deliveries: Notify,
    /// An endpoint may have got a setting that makes something expire.
    pub expiry_settings: Notify,
}

impl Waker {
    /// Deliveries of these lanes were created, made due or reordered. Whichever node owns a lane
    /// reads it again.
    pub fn deliveries_changed(&self, lanes: impl IntoIterator<Item = LaneId>) {
        self.scheduler.wake_anywhere(lanes);
        self.schedule_changed();
    }

    /// A scheduled delivery of an ordered endpoint was created, or its due time has changed.
    pub fn schedule_changed(&self) {
        self.signals.scheduled_deliveries.notify_one();
    }

    /// An endpoint was saved with `expireAfterSeconds` or `deleteAfterIdleSeconds`.
    pub async fn expiry_set(&self) {
        self.signals.expiry_settings.notify_one();
        self.notify_other_nodes().await;
    }

    /// A replay or an erasure was created, an app was deleted, or a backlog has to be regrouped. The node that
    /// owns the tenant's shard starts on it.
    pub async fn bulk_work_added(&self) {
        self.signals.bulk_work.notify_one();
        self.notify_other_nodes().await;
    }

    async fn notify_other_nodes(&self) {
        if let Some(cluster) = &self.cluster {
            // If this fails, the other nodes find the work at their next poll.
            let _ = cluster.notify(&Notification::Changed).await;
        }
    }

    /// The catalog was changed without this node's [`crate::CatalogSync`] being told.
    pub fn catalog_changed(&self) {
        self.scheduler.freshness().request_check();
        self.signals.expiry_settings.notify_one();
        self.signals.bulk_work.notify_one();
    }

    /// Has the whole queue searched for lanes with pending deliveries.
    pub(crate) fn poll_queue(&self) {
        self.signals.pending_deliveries.notify_one();
    }
}
