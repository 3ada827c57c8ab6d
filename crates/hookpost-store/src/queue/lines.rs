//! Order. Deliveries that must go one at a time share a line. All but its head are `waiting`, and
//! the scheduler never loads those, so a stuck line costs nothing however long it grows.
//!
//! Whatever adds to a line or ends its head then advances it: if it has no head, its oldest
//! delivery becomes that. A head stays the head, even if an older one commits later.

use crate::Result;
use crate::sql::Session;
use hookpost_core::endpoint::Ordering;
use hookpost_core::queue::LaneId;
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub lane: LaneId,
    pub name: Arc<str>,
}

/// Sorts what is pending into the lines of a new setting, as [`Ordering::line`] would have.
pub async fn regroup(tx: &mut Session, lane: LaneId, ordering: Ordering) -> Result<()> {
    let line = match ordering {
        Ordering::None => {
            "(SELECT resource_id FROM events WHERE key = event_key AND always_ordered = 1)"
        }
        Ordering::Resource => "(SELECT resource_id FROM events WHERE key = event_key)",
        Ordering::Endpoint => "''",
    };
    tx.connection().lock_lines(lane.app).await?;
    let queue = format!("UPDATE pending SET line = {line}, waiting = 1 WHERE endpoint_key = ?");
    tx.execute(sql!(queue, lane.endpoint)).await?;
    tx.execute(sql!(
        "UPDATE pending SET waiting = 0 WHERE endpoint_key = ? AND line IS NULL",
        lane.endpoint
    ))
    .await?;
    let heads = "UPDATE pending SET waiting = 0 WHERE delivery_key IN (
                     SELECT min(delivery_key) FROM pending WHERE endpoint_key = ? AND line IS NOT NULL GROUP BY line)";
    tx.execute(sql!(heads, lane.endpoint)).await.map(drop)
}
