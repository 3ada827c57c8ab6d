//! After the clock has been set back, whatever waits would wait that much longer. This moves the
//! stored times back with it.

use crate::Result;
use crate::catalog::changes::CHANGED_NOW;
use crate::sql::{Row, Sql};
use hookpost_core::ids::{AppKey, DeliveryKey};
use hookpost_core::shard::ShardSet;
use hookpost_core::time::Timestamp;
use std::time::{Duration, Instant};

const ROWS_A_STEP: usize = 1024;

/// A step back of one node's clock, and how far the store has followed it.
#[derive(Debug)]
pub struct ClockStep {
    back_ms: i64,
    owned: ShardSet,
    catalog_is_done: bool,
    reached: DeliveryKey,
}

impl ClockStep {
    /// Only the `owned` shards are judged by this clock.
    pub fn back(by: Duration, owned: ShardSet) -> Self {
        let back_ms = by.as_millis() as i64;
        Self { back_ms, owned, catalog_is_done: false, reached: DeliveryKey(0) }
    }
}

impl crate::ClockCorrection {
    /// Moves some of the times, and says whether there are more. What was written before the step
    /// is known by being from the future, so `now` must be read anew for each call.
    pub async fn apply(&self, step: &mut ClockStep, now: Timestamp) -> Result<bool> {
        if step.catalog_is_done {
            return self.move_deliveries(step, now).await;
        }
        self.move_catalog(step, now).await?;
        step.catalog_is_done = true;
        Ok(true)
    }

    /// The latest time at which a pending delivery began to wait. It reads the whole backlog, in
    /// short steps that give way to publishing.
    pub async fn latest_wait_start(&self) -> Result<Option<Timestamp>> {
        let (mut latest, mut reached) = (None, DeliveryKey(0));
        loop {
            let (began, select) = (Instant::now(), Wait::select_after(reached));
            let found = self.backend.read().await?.all(select, Wait::read).await?;
            latest = found.iter().map(|wait| wait.began).fold(latest, Ord::max);
            match found.last().filter(|_| found.len() == ROWS_A_STEP) {
                Some(last) => reached = last.delivery,
                None => return Ok(latest),
            }
            crate::BulkThrottle(self.0.clone()).yield_to_publishing(began).await;
        }
    }
}

impl crate::Shared {
    /// Counting a reset is what makes the scheduler take a circuit from the store again.
    async fn move_catalog(&self, step: &ClockStep, now: Timestamp) -> Result<()> {
        let select = "SELECT app_key FROM circuits WHERE open_until > ?";
        let mut tx = self.begin_change().await?;
        let mut apps: Vec<AppKey> = tx.all(sql!(select, now), Row::take).await?;
        apps.retain(|&app| step.owned.has_app(app));
        for apps in apps.chunks(ROWS_A_STEP) {
            for (table, time) in [("circuits", "open_until")] {
                let update = format!(
                    "UPDATE {table} SET {time} = {time} - ? WHERE {time} > ? AND app_key IN"
                );
                tx.execute(sql!(update, step.back_ms, now).list(apps)).await?;
            }
            let mark = format!(
                "UPDATE apps SET circuit_resets = circuit_resets + 1, {CHANGED_NOW} WHERE key IN"
            );
            tx.execute(sql!(mark).list(apps)).await?;
        }
        tx.commit().await
    }

    async fn move_deliveries(&self, step: &mut ClockStep, now: Timestamp) -> Result<bool> {
        // The margin is for what is written while this waits for its turn.
        let future = now + Duration::from_millis(step.back_ms as u64 / 10);
        let mut tx = self.backend.begin().await?;
        let found = tx.all(Wait::select_after(step.reached), Wait::read).await?;
        let moved =
            found.iter().filter(|wait| wait.began >= Some(future) && step.owned.has_app(wait.app));
        let update = "UPDATE pending SET due_at = due_at - ? WHERE delivery_key IN";
        tx.execute(sql!(update, step.back_ms).list(moved.map(|wait| wait.delivery))).await?;
        tx.commit().await?;
        step.reached = found.last().map_or(step.reached, |wait| wait.delivery);
        Ok(found.len() == ROWS_A_STEP)
    }
}

/// A pending delivery.
struct Wait {
    delivery: DeliveryKey,
    app: AppKey,
    /// The time of its last attempt, or else of its creation. It is absent if the due time must
    /// stay as it is: a publisher has set it, or it comes from a clock that was already set back.
    began: Option<Timestamp>,
}

impl Wait {
    fn select_after(delivery: DeliveryKey) -> Sql {
        let select = "
            SELECT p.delivery_key, d.app_key, CASE WHEN coalesce(a.started_at, d.created_at) <= p.due_at
                AND (p.attempt_count > 0 OR p.due_at <> coalesce((SELECT deliver_at FROM events WHERE key = p.event_key), 0))
                THEN coalesce(a.started_at, d.created_at) END
            FROM pending p JOIN deliveries d ON d.key = p.delivery_key
            LEFT JOIN attempts a ON a.delivery_key = p.delivery_key AND a.number = p.attempt_count
            WHERE p.delivery_key > ? ORDER BY p.delivery_key LIMIT ?";
        sql!(select, delivery, ROWS_A_STEP)
    }

    fn read(row: &mut Row) -> Result<Self> {
        Ok(Self { delivery: row.take()?, app: row.take()?, began: row.take()? })
    }
}
