//! What a person does to the queue: retry, cancel, and send an event again.

use super::lines::Line;
use super::rows::{DeliveryRow, lines_of};
use crate::catalog::changes;
use crate::sql::Session;
use crate::{App, Event, Result, Store};
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::{AppKey, DeliveryKey};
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
        tx.connection().lock_lines(app).await?;
        // Both lock the delivery before its pending row, as a result does.
        let update = match change {
            PendingChange::Retry => sql!("UPDATE deliveries SET status = status"),
            PendingChange::Cancel => sql!(
                "UPDATE deliveries SET status = 'DROPPED', reason = 'CANCELLED', ended_at = ?",
                now
            ),
        };
        let pending = sql!("WHERE key = ? AND app_key = ? AND status = 'PENDING'", delivery, app);
        if tx.execute(update.then(pending)).await? == 0 {
            return Ok(false);
        }
        if change == PendingChange::Retry {
            tx.execute(sql!(
                "UPDATE pending SET due_at = ? WHERE due_at > ? AND delivery_key = ?",
                now,
                now,
                delivery
            ))
            .await?;
        } else {
            let remove = sql!(
                "DELETE FROM pending WHERE delivery_key = ? RETURNING endpoint_key, line",
                delivery
            );
            if let Some((endpoint, Some(name))) =
                tx.first(remove, |row| Ok((row.take()?, row.take()?))).await?
            {
                tx.connection()
                    .advance_lines([Line { lane: LaneId { app, endpoint }, name }].into())
                    .await?;
            }
        }
        tx.commit().await?;
        Ok(true)
    }

    /// New deliveries of a stored event, due now.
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
            due_at: now,
            attempt_count: 0,
            body_len: event.body_len,
            payload: None,
        },
        event_type: event.event_type.clone(),
        line: endpoint.settings.ordering.line(event.resource_id.as_ref(), event.always_ordered),
        created_at: now,
    });
    let rows: Vec<DeliveryRow> = rows.collect();
    let lines = lines_of(&rows);
    tx.connection().insert_deliveries(rows).await?;
    tx.connection().advance_lines(lines).await?;
    Ok(keys)
}
