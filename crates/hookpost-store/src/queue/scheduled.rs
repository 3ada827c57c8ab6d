//! Adds scheduled deliveries to their ordering groups when they are due. Until then they stay
//! outside, so that they don't block the deliveries published after them.

use crate::backend::Connections;
use crate::batch::ordering::OrderingGroup;
use crate::error::Result;
use hookpost_core::ids::{AppKey, DeliveryKey, EndpointKey, LaneId};
use hookpost_core::time::Timestamp;
use std::collections::BTreeSet;
use std::sync::Arc;

const RELEASES_PER_STEP: usize = 512;

row! {
    struct DueDelivery {
        key: DeliveryKey = "delivery_key",
        app: AppKey = "(SELECT app_key FROM endpoints WHERE key = endpoint_key)",
        endpoint: EndpointKey = "endpoint_key",
        group: Arc<str> = "line",
    }
}

/// The deliveries that have a `deliver_at` and an ordering group, and are not due yet.
#[derive(Clone)]
pub struct ScheduledDeliveries {
    pub(crate) db: Arc<dyn Connections>,
}

impl ScheduledDeliveries {
    /// Returns when the next of them is due.
    pub async fn next_due(&self) -> Result<Option<Timestamp>> {
        let select = sql!("SELECT min(due_at) FROM pending WHERE waiting = 2");
        self.db.read_urgently().await?.value(select).await
    }

    /// Adds some of those that are due to the tails of their groups, and returns their lanes.
    /// Several nodes may call it at the same time.
    pub async fn release_due(&self, now: Timestamp) -> Result<BTreeSet<LaneId>> {
        let from =
            "FROM pending WHERE waiting = 2 AND due_at <= ? ORDER BY due_at, delivery_key LIMIT ?";
        let mut tx = self.db.begin().await?;
        let due = tx.all(select!(DueDelivery, from, now, RELEASES_PER_STEP)).await?;
        let (deliveries, groups): (Vec<_>, BTreeSet<_>) = (due.into_iter())
            .map(|DueDelivery { key, app, endpoint, group }| {
                (key, OrderingGroup { lane: LaneId { app, endpoint }, name: group })
            })
            .unzip();
        let lanes: BTreeSet<LaneId> = groups.iter().map(|group| group.lane).collect();
        for app in lanes.iter().map(|lane| lane.app).collect::<BTreeSet<_>>() {
            tx.queue().lock_groups(app).await?;
        }
        // A new key is greater than the position of everything that is already in the groups.
        let position = tx.queue().allocate_log_keys(1, now).await?[0];
        let join =
            "UPDATE pending SET waiting = 1, place = ? WHERE waiting = 2 AND delivery_key IN";
        tx.execute(sql!(join, position).list(deliveries)).await?;
        tx.queue().advance_groups(groups).await?;
        tx.commit().await?;
        Ok(lanes)
    }
}
