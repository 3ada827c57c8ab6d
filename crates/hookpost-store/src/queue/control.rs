//! What a person does to the queue: retry, cancel, and send an event again.

use super::rows::DeliveryRow;
use crate::catalog::changes;
use crate::sql::Session;
use crate::{App, Event, Result, Store};
use hookpost_core::ids::{AppKey, DeliveryKey, EndpointKey};
use hookpost_core::queue::{LaneId, Pending};
use hookpost_core::time::Timestamp;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PendingChange {
    Retry,
    Cancel,
}

impl Store {
    /// Says whether the app had such a delivery pending.
    pub async fn change_pending(
        &self,
        app: AppKey,
        delivery: DeliveryKey,
        change: PendingChange,
        now: Timestamp,
    ) -> Result<bool> {
        let mut tx = self.begin_change().await?;
        tx.execute(changes::mark_app(app)).await?;
        // Both lock the delivery before its pending row, as a result does.
        let (update, update_pending) = match change {
            PendingChange::Retry => (
                sql!("UPDATE deliveries SET status = status"),
                sql!("UPDATE pending SET due_at = ? WHERE due_at > ? AND", now, now),
            ),
            PendingChange::Cancel => (
                sql!(
                    "UPDATE deliveries SET status = 'DROPPED', reason = 'CANCELLED', ended_at = ?",
                    now
                ),
                sql!("DELETE FROM pending WHERE"),
            ),
        };
        let pending = sql!("WHERE key = ? AND app_key = ? AND status = 'PENDING'", delivery, app);
        if tx.execute(update.then(pending)).await? == 0 {
            return Ok(false);
        }
        tx.execute(update_pending.then(sql!("delivery_key = ?", delivery))).await?;
        tx.commit().await?;
        Ok(true)
    }

    /// New deliveries of a stored event, due now.
    pub async fn replay_event(
        &self,
        app: &App,
        event: &Event,
        endpoints: &[EndpointKey],
        now: Timestamp,
    ) -> Result<Vec<DeliveryKey>> {
        let pairs: Vec<_> = endpoints.iter().map(|&endpoint| (event, endpoint)).collect();
        let mut tx = self.backend.begin().await?;
        let keys = enqueue(&mut tx, app, &pairs, now).await?;
        tx.commit().await?;
        Ok(keys)
    }
}

pub(crate) async fn enqueue(
    tx: &mut Session,
    app: &App,
    pairs: &[(&Event, EndpointKey)],
    now: Timestamp,
) -> Result<Vec<DeliveryKey>> {
    let keys = tx.connection().log_keys(pairs.len(), now).await?;
    let keys: Vec<DeliveryKey> = keys.into_iter().map(DeliveryKey).collect();
    let rows = pairs.iter().zip(&keys).map(|(&(event, endpoint), &delivery)| DeliveryRow {
        tenant: app.tenant,
        lane: LaneId { app: app.key, endpoint },
        pending: Pending {
            delivery,
            event: event.key,
            due_at: now,
            attempt_count: 0,
            body_len: event.body_len,
            payload: None,
        },
        event_type: event.event_type.clone(),
        order_key: event.resource_id.clone(),
        created_at: now,
    });
    let rows = rows.collect();
    tx.connection().insert_deliveries(rows).await?;
    Ok(keys)
}
