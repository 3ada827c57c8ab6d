//! What a person does to the queue: retry, cancel, and send an event again.

use super::cancel::cancel;
use super::rows::{DeliveryRow, lines_of};
use crate::catalog::changes;
use crate::sql::Session;
use crate::{App, Event, Result, Store};
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::{AppKey, DeliveryKey};
use hookpost_core::queue::Pending;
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
        let was_pending = match change {
            PendingChange::Cancel => cancel(&mut tx, app, &[delivery], now).await? > 0,
            PendingChange::Retry => {
                // Locks the delivery before its pending row, as a result does.
                let lock = "UPDATE deliveries SET status = status
                            WHERE key = ? AND app_key = ? AND status = 'PENDING'";
                let hasten = "UPDATE pending SET due_at = ? WHERE due_at > ? AND delivery_key = ?";
                let found = tx.execute(sql!(lock, delivery, app)).await? > 0;
                tx.execute(sql!(hasten, now, now, delivery)).await?;
                found
            }
        };
        if was_pending {
            tx.commit().await?;
        }
        Ok(was_pending)
    }

    /// New deliveries of a stored event, due now or at its `deliverAt`.
    pub async fn replay_event(
        &self,
        app: &App,
        event: &Event,
        endpoints: &[&Endpoint],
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
    pairs: &[(&Event, &Endpoint)],
    now: Timestamp,
) -> Result<Vec<DeliveryKey>> {
    let keys = tx.connection().log_keys(pairs.len(), now).await?;
    let keys: Vec<DeliveryKey> = keys.into_iter().map(DeliveryKey).collect();
    let rows = pairs.iter().zip(&keys).map(|(&(event, endpoint), &delivery)| DeliveryRow {
        tenant: app.tenant,
        lane: endpoint.lane(),
        pending: Pending {
            delivery,
            event: event.key,
            due_at: event.deliver_at.map_or(now, |at| at.max(now)),
            attempt_count: 0,
            body_len: event.body_len,
            payload: None,
        },
        event_type: event.event_type.clone(),
        line: endpoint.settings.ordering.line(event.resource_id.as_ref(), event.always_ordered),
        is_scheduled: event.deliver_at.is_some_and(|at| at > now),
        is_filtered: false,
        created_at: now,
    });
    let rows: Vec<DeliveryRow> = rows.collect();
    let lines = lines_of(&rows);
    tx.connection().insert_deliveries(rows).await?;
    tx.connection().advance_lines(lines).await?;
    Ok(keys)
}
