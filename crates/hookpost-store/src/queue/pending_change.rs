//! Retries or cancels a list of pending deliveries.
//!
//! In its statements, `+ 0` makes the planner find the rows by their keys, and not by another index.

use crate::backend::Transaction;
use crate::batch::ordering::OrderingGroup;
use crate::error::Result;
use crate::sql::{Row, read_rows};
use crate::statements::audit::{AuditRecord, Place};
use hookpost_core::audit::AuditAction;
use hookpost_core::ids::{AppKey, DeliveryKey, EndpointKey, LaneId};
use hookpost_core::time::Timestamp;
use std::collections::BTreeSet;
use std::sync::Arc;

/// What a user can do to a pending delivery.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PendingChange {
    /// Makes it due now, unless a consumer holds it.
    Retry,
    /// Drops it. An attempt that is already in flight can still succeed.
    Cancel,
}

row! {
    struct ChangedDelivery {
        endpoint: EndpointKey = "endpoint_key",
        group: Option<Arc<str>> = "line",
    }
}

impl PendingChange {
    pub(super) fn record(self, app: AppKey) -> AuditRecord {
        let action = match self {
            Self::Retry => AuditAction::DeliveriesRetried,
            Self::Cancel => AuditAction::DeliveriesCancelled,
        };
        AuditRecord::new(action, Place::App(app))
    }

    /// Locks the app and changes the deliveries. Returns the endpoint of each that belonged to the
    /// app and was still pending, and the ordering groups that the caller must advance.
    pub(crate) async fn apply(
        self,
        tx: &mut Transaction,
        app: AppKey,
        deliveries: &[DeliveryKey],
        now: Timestamp,
    ) -> Result<(Vec<EndpointKey>, BTreeSet<OrderingGroup>)> {
        let of_app = "WHERE (SELECT app_key FROM deliveries WHERE key = delivery_key) = ?
                      AND delivery_key IN";
        let selected = sql!(of_app, app).list(deliveries).then(ChangedDelivery::returning());
        let make_due = "UPDATE pending
            SET due_at = CASE WHEN due_at > ? AND leased_at IS NULL THEN ? ELSE due_at END";
        let end = "UPDATE deliveries SET status = 'DROPPED', reason = 'CANCELLED', ended_at = ?
                   WHERE app_key + 0 = ? AND status = 'PENDING' AND key IN";
        let statements = match self {
            Self::Retry => vec![sql!(make_due, now, now).then(selected)],
            Self::Cancel => vec![
                sql!(end, now, app).list(deliveries),
                sql!("DELETE FROM pending").then(selected),
            ],
        };
        let changed = tx.run_locked([app], statements).await?;
        let (mut endpoints, mut groups) = (Vec::new(), BTreeSet::new());
        for delivery in read_rows(changed) {
            let ChangedDelivery { endpoint, group } = delivery?;
            endpoints.push(endpoint);
            let left = group.filter(|_| self == Self::Cancel);
            groups.extend(left.map(|name| OrderingGroup { lane: LaneId { app, endpoint }, name }));
        }
        Ok((endpoints, groups))
    }
}
