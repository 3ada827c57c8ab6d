//! Giving pending deliveries up: one, or a whole backlog.

use super::lines::Line;
use crate::catalog::changes;
use crate::sql::{Row, Session};
use crate::{Result, Store, StoreError};
use hookpost_core::ids::{AppKey, DeliveryKey, EndpointKey};
use hookpost_core::queue::LaneId;
use hookpost_core::time::Timestamp;

/// Publishes wait for one step at most.
const CANCELS_A_STEP: usize = 250;
const MAX_TRIES: usize = 10;

/// Gives how many were still pending. Like a result, it locks a delivery before its pending row.
pub(super) async fn cancel(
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

impl Store {
    /// Cancels what is pending now and was created before `until`, and gives how many. It goes
    /// newest first, so no line moves up to send what is about to be cancelled.
    pub async fn cancel_backlog(
        &self,
        app: AppKey,
        endpoint: Option<EndpointKey>,
        until: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<usize> {
        // `+ 0` keeps the walk on the primary key, so that all steps together read the queue once.
        let select = sql!(
            "SELECT delivery_key FROM pending
             WHERE endpoint_key + 0 IN (SELECT key FROM endpoints WHERE app_key = ?)",
            app
        )
        .and("endpoint_key + 0 = ?", endpoint)
        .and("(SELECT created_at FROM deliveries WHERE key = delivery_key) < ?", until);
        let (mut below, mut count) = (None, 0);
        loop {
            let next = sql!("ORDER BY delivery_key DESC LIMIT ?", CANCELS_A_STEP);
            let next = select.clone().and("delivery_key < ?", below).then(next);
            let deliveries = self.backend.read().await?.all(next, Row::take).await?;
            let is_last = deliveries.len() < CANCELS_A_STEP;
            let (began, mut tries) = (std::time::Instant::now(), 1);
            count += loop {
                match self.cancel_step(app, &deliveries, is_last, now).await {
                    Err(StoreError::RolledBack) if tries < MAX_TRIES => tries += 1,
                    cancelled => break cancelled?,
                }
            };
            if is_last {
                return Ok(count);
            }
            self.give_way(began).await;
            below = deliveries.last().copied();
        }
    }

    /// The scheduler holds only the oldest, so only the last step is news for it.
    async fn cancel_step(
        &self,
        app: AppKey,
        deliveries: &[DeliveryKey],
        is_last: bool,
        now: Timestamp,
    ) -> Result<usize> {
        let mut tx = self.backend.begin().await?;
        if is_last {
            tx.execute(changes::next_version()).await?;
            tx.execute(changes::mark_app(app)).await?;
        }
        let count = cancel(&mut tx, app, deliveries, now).await?;
        tx.commit().await?;
        Ok(count)
    }
}
