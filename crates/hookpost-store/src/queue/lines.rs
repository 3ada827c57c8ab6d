//! Order. Deliveries that must go one at a time share a line. All but its head are `waiting`, and
//! the scheduler never loads those, so a stuck line costs nothing however long it grows.
//!
//! Whatever adds to a line or ends its head then advances it: if it has no head, its oldest
//! delivery becomes that. A head stays the head, even if an older one commits later.
//!
//! A scheduled delivery stays out of its line until it is due, and then takes a place at the tail.

use crate::Result;
use crate::sql::{Session, Sql};
use hookpost_core::endpoint::Ordering;
use hookpost_core::ids::LaneId;
use hookpost_core::ids::{DeliveryKey, EndpointKey};
use hookpost_core::time::Timestamp;
use std::collections::BTreeSet;
use std::sync::Arc;

const RELEASES_A_STEP: usize = 512;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub lane: LaneId,
    pub name: Arc<str>,
}

/// The values of `pending.waiting`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Waiting {
    No = 0,
    InLine = 1,
    Scheduled = 2,
}

/// Sorts what is pending into the lines of a new setting, as [`Ordering::line`] would have.
pub async fn regroup(
    tx: &mut Session,
    lane: LaneId,
    ordering: Ordering,
    now: Timestamp,
) -> Result<()> {
    let line = match ordering {
        Ordering::None => {
            "(SELECT resource_id FROM events WHERE key = event_key AND always_ordered = 1)"
        }
        Ordering::Resource => "(SELECT resource_id FROM events WHERE key = event_key)",
        Ordering::Endpoint => "''",
    };
    tx.connection().lock_lines(lane.app).await?;
    let queue = format!(
        "UPDATE pending SET line = {line}, waiting = CASE WHEN attempt_count = 0 AND due_at > ?
             AND (SELECT deliver_at FROM events WHERE key = event_key) > ? THEN 2 ELSE 1 END
         WHERE endpoint_key = ?"
    );
    tx.execute(sql!(queue, now, now, lane.endpoint)).await?;
    tx.execute(sql!(
        "UPDATE pending SET waiting = 0 WHERE endpoint_key = ? AND line IS NULL",
        lane.endpoint
    ))
    .await?;
    let heads = "UPDATE pending SET waiting = 0 WHERE delivery_key IN (
        SELECT delivery_key FROM (
            SELECT delivery_key, row_number() OVER (PARTITION BY line ORDER BY place, due_at, delivery_key) AS number
            FROM pending WHERE endpoint_key = ? AND line IS NOT NULL AND waiting = 1
        ) AS numbered WHERE number = 1)";
    tx.execute(sql!(heads, lane.endpoint)).await.map(drop)
}

/// Hands what is scheduled for a deleted endpoint to the scheduler, which drops it.
pub fn free_scheduled(endpoint: EndpointKey) -> Sql {
    sql!(
        "UPDATE pending SET waiting = 0 WHERE endpoint_key = ? AND line IS NOT NULL AND waiting = 2",
        endpoint
    )
}

impl crate::ScheduledDeliveries {
    /// When the next scheduled delivery must join its line.
    pub async fn next_due(&self) -> Result<Option<Timestamp>> {
        let select = sql!("SELECT min(due_at) FROM pending WHERE waiting = 2");
        self.backend.read_urgently().await?.value(select).await
    }

    /// Puts some of the scheduled deliveries that are due at the tail of their lines, and gives
    /// their lanes. Several nodes may do so at once.
    pub async fn release_due(&self, now: Timestamp) -> Result<BTreeSet<LaneId>> {
        let select = "SELECT delivery_key, (SELECT app_key FROM endpoints WHERE key = endpoint_key),
                          endpoint_key, line
                      FROM pending WHERE waiting = 2 AND due_at <= ? ORDER BY due_at, delivery_key LIMIT ?";
        let mut tx = self.backend.begin().await?;
        let due = tx.all(sql!(select, now, RELEASES_A_STEP), |row| {
            let delivery: DeliveryKey = row.take()?;
            let lane = LaneId { app: row.take()?, endpoint: row.take()? };
            Ok((delivery, Line { lane, name: row.take()? }))
        });
        let (deliveries, lines): (Vec<_>, BTreeSet<_>) = due.await?.into_iter().unzip();
        let lanes: BTreeSet<LaneId> = lines.iter().map(|line| line.lane).collect();
        for app in lanes.iter().map(|lane| lane.app).collect::<BTreeSet<_>>() {
            tx.connection().lock_lines(app).await?;
        }
        let place = tx.connection().log_keys(1, now).await?[0];
        let join =
            "UPDATE pending SET waiting = 1, place = ? WHERE waiting = 2 AND delivery_key IN";
        tx.execute(sql!(join, place).list(deliveries)).await?;
        tx.connection().advance_lines(lines).await?;
        tx.commit().await?;
        Ok(lanes)
    }
}
