//! Updates the ordering groups of an endpoint's pending deliveries when the endpoint changes.

use crate::backend::Transaction;
use crate::error::Result;
use crate::sql::Sql;
use hookpost_core::endpoint::Ordering;
use hookpost_core::ids::{EndpointKey, LaneId};
use hookpost_core::time::Timestamp;

/// Moves the lane's pending deliveries into the groups that [`Ordering::group`] would choose for
/// the new setting, and makes the oldest delivery of each group its head.
pub async fn regroup(
    tx: &mut Transaction,
    lane: LaneId,
    ordering: Ordering,
    now: Timestamp,
) -> Result<()> {
    let group = match ordering {
        Ordering::None => {
            "(SELECT resource_id FROM events WHERE key = event_key AND always_ordered = 1)"
        }
        Ordering::Resource => "(SELECT resource_id FROM events WHERE key = event_key)",
        Ordering::Endpoint => "''",
    };
    let assign_groups = format!(
        "UPDATE pending SET line = {group}, waiting = CASE WHEN attempt_count = 0 AND due_at > ?
             AND (SELECT deliver_at FROM events WHERE key = event_key) > ? THEN 2 ELSE 1 END
         WHERE endpoint_key = ?"
    );
    let release_ungrouped =
        "UPDATE pending SET waiting = 0 WHERE endpoint_key = ? AND line IS NULL";
    let choose_heads = "UPDATE pending SET waiting = 0 WHERE delivery_key IN (
        SELECT delivery_key FROM (
            SELECT delivery_key,
                row_number() OVER (PARTITION BY line ORDER BY place, due_at, delivery_key) AS number
            FROM pending WHERE endpoint_key = ? AND line IS NOT NULL AND waiting = 1
        ) AS numbered WHERE number = 1)";

    tx.queue().lock_groups(lane.app).await?;
    tx.execute(sql!(assign_groups, now, now, lane.endpoint)).await?;
    tx.execute(sql!(release_ungrouped, lane.endpoint)).await?;
    tx.execute(sql!(choose_heads, lane.endpoint)).await.map(drop)
}

/// Lets the scheduler load a deleted endpoint's scheduled deliveries, so that it drops them.
pub fn release_scheduled(endpoint: EndpointKey) -> Sql {
    sql!(
        "UPDATE pending SET waiting = 0 WHERE endpoint_key = ? AND line IS NOT NULL AND waiting = 2",
        endpoint
    )
}
