//! Retries or cancels a list of pending deliveries, within the caller's transaction.
//!
//! Like a commit, both lock a delivery's row in `deliveries` before its row in `pending`. In their
//! statements, `+ 0` makes the planner find the rows by their keys, and not by another index.

use crate::backend::Transaction;
use crate::batch::ordering::OrderingGroup;
use crate::error::Result;
use crate::sql::Row;
use hookpost_core::ids::{AppKey, DeliveryKey, EndpointKey, LaneId};
use hookpost_core::time::Timestamp;
use std::sync::Arc;

/// What a user can do to a pending delivery.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PendingChange {
    /// Makes it due now.
    Retry,
    /// Drops it. An attempt that is already in flight can still succeed.
    Cancel,
}

impl PendingChange {
    /// Returns how many of the deliveries belonged to the app and were still pending.
    pub(super) async fn apply(
        self,
        tx: &mut Transaction,
        app: AppKey,
        deliveries: &[DeliveryKey],
        now: Timestamp,
    ) -> Result<usize> {
        match self {
            Self::Retry => retry(tx, app, deliveries, now).await,
            Self::Cancel => cancel(tx, app, deliveries, now).await,
        }
    }
}

async fn retry(
    tx: &mut Transaction,
    app: AppKey,
    deliveries: &[DeliveryKey],
    now: Timestamp,
) -> Result<usize> {
    let lock = "UPDATE deliveries SET status = status
                WHERE app_key + 0 = ? AND status = 'PENDING' AND key IN";
    let lock = sql!(lock, app).list(deliveries).then(sql!("RETURNING key"));
    let pending: Vec<DeliveryKey> = tx.values(lock).await?;
    let make_due = "UPDATE pending SET due_at = ? WHERE due_at + 0 > ? AND delivery_key IN";
    tx.execute(sql!(make_due, now, now).list(&pending)).await?;
    Ok(pending.len())
}

row! {
    struct RemovedDelivery {
        endpoint: EndpointKey = "endpoint_key",
        group: Option<Arc<str>> = "line",
    }
}

async fn cancel(
    tx: &mut Transaction,
    app: AppKey,
    deliveries: &[DeliveryKey],
    now: Timestamp,
) -> Result<usize> {
    tx.queue().lock_groups(app).await?;
    let end = "UPDATE deliveries SET status = 'DROPPED', reason = 'CANCELLED', ended_at = ?
               WHERE app_key + 0 = ? AND status = 'PENDING' AND key IN";
    let end = sql!(end, now, app).list(deliveries).then(sql!("RETURNING key"));
    let ended: Vec<DeliveryKey> = tx.values(end).await?;
    let remove = sql!("DELETE FROM pending WHERE delivery_key IN")
        .list(&ended)
        .then(RemovedDelivery::returning());
    let removed = tx.all(remove).await?;
    let group_of = |RemovedDelivery { endpoint, group }| {
        group.map(|name| OrderingGroup { lane: LaneId { app, endpoint }, name })
    };
    let groups = removed.into_iter().filter_map(group_of).collect();
    tx.queue().advance_groups(groups).await?;
    Ok(ended.len())
}
