//! What a person does to the queue: retry, cancel, and send an event again.

use super::lines::Line;
use super::rows::{DeliveryRow, lines_of};
use crate::catalog::changes;
use crate::sql::{Row, Session};
use crate::{App, Event, Result};
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::LaneId;
use hookpost_core::ids::{AppKey, DeliveryKey, ReplayKey};
use hookpost_core::queue::PendingDelivery;
use hookpost_core::time::Timestamp;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PendingChange {
    Retry,
    Cancel,
}

impl PendingChange {
    /// Gives how many were still pending. Like a result, it locks a delivery before its pending row.
    pub(super) async fn apply(
        self,
        tx: &mut Session,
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
    tx: &mut Session,
    app: AppKey,
    deliveries: &[DeliveryKey],
    now: Timestamp,
) -> Result<usize> {
    let lock = "UPDATE deliveries SET status = status
                WHERE app_key + 0 = ? AND status = 'PENDING' AND key IN";
    let lock = sql!(lock, app).list(deliveries).then(sql!("RETURNING key"));
    let pending: Vec<DeliveryKey> = tx.all(lock, Row::take).await?;
    let hasten = "UPDATE pending SET due_at = ? WHERE due_at + 0 > ? AND delivery_key IN";
    tx.execute(sql!(hasten, now, now).list(&pending)).await?;
    Ok(pending.len())
}

async fn cancel(
    tx: &mut Session,
    app: AppKey,
    deliveries: &[DeliveryKey],
    now: Timestamp,
) -> Result<usize> {
    tx.connection().lock_lines(app).await?;
    let end = "UPDATE deliveries SET status = 'DROPPED', reason = 'CANCELLED', ended_at = ?
               WHERE app_key + 0 = ? AND status = 'PENDING' AND key IN";
    let end = sql!(end, now, app).list(deliveries).then(sql!("RETURNING key"));
    let ended: Vec<DeliveryKey> = tx.all(end, Row::take).await?;
    let remove = sql!("DELETE FROM pending WHERE delivery_key IN")
        .list(&ended)
        .then(sql!("RETURNING endpoint_key, line"));
    let lines = tx.all(remove, |row| {
        let lane = LaneId { app, endpoint: row.take()? };
        Ok(row.take::<Option<_>>()?.map(|name| Line { lane, name }))
    });
    let lines = lines.await?.into_iter().flatten().collect();
    tx.connection().advance_lines(lines).await?;
    Ok(ended.len())
}

impl crate::Backlog {
    /// Says whether the app had such a delivery pending.
    pub async fn change_one(
        &self,
        app: AppKey,
        delivery: DeliveryKey,
        change: PendingChange,
        now: Timestamp,
    ) -> Result<bool> {
        let mut tx = self.begin_change().await?;
        tx.execute(changes::mark_app(app)).await?;
        let was_pending = change.apply(&mut tx, app, &[delivery], now).await? > 0;
        if was_pending {
            tx.commit().await?;
        }
        Ok(was_pending)
    }
}

impl crate::ReplayStore {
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
        let keys = enqueue(&mut tx, app, &pairs, None, now).await?;
        tx.commit().await?;
        Ok(keys)
    }
}

pub(crate) async fn enqueue(
    tx: &mut Session,
    app: &App,
    pairs: &[(&Event, &Endpoint)],
    replay: Option<ReplayKey>,
    now: Timestamp,
) -> Result<Vec<DeliveryKey>> {
    let keys = tx.connection().log_keys(pairs.len(), now).await?;
    let keys: Vec<DeliveryKey> = keys.into_iter().map(DeliveryKey).collect();
    let rows = pairs.iter().zip(&keys).map(|(&(event, endpoint), &delivery)| DeliveryRow {
        tenant: app.tenant,
        lane: endpoint.lane(),
        pending: PendingDelivery {
            delivery,
            event: event.key,
            due_at: event.deliver_at.map_or(now, |at| at.max(now)),
            attempt_count: 0,
            body_len: event.body_len,
            payload: None,
        },
        event_type: event.event_type.clone(),
        line: endpoint.settings.ordering.group(event.resource_id.as_ref(), event.always_ordered),
        is_scheduled: event.deliver_at.is_some_and(|at| at > now),
        drop_reason: None,
        replay,
        created_at: now,
    });
    let rows: Vec<DeliveryRow> = rows.collect();
    let lines = lines_of(&rows);
    tx.connection().insert_deliveries(rows).await?;
    tx.connection().advance_lines(lines).await?;
    Ok(keys)
}
