//! Finds the lanes that have pending deliveries.

use crate::backend::Session;
use crate::error::Result;
use crate::sql::Row;
use hookpost_core::ids::LaneId;
use hookpost_core::time::Timestamp;

row! {
    struct PendingLane {
        lane: LaneId,
        /// A deleted endpoint needs attention at once, so that its deliveries are dropped.
        due_at: Timestamp = "coalesce(e.deleted_at,
            (SELECT min(due_at) FROM pending WHERE waiting = 0 AND endpoint_key = e.key))",
    }
}

/// Returns each lane that has a delivery to load, and when it next needs attention.
pub async fn pending(session: &mut Session) -> Result<Vec<(LaneId, Timestamp)>> {
    // The recursion skips from one endpoint to the next in the index, with one seek for each.
    let select = format_once!(
        "WITH RECURSIVE lanes (endpoint_key) AS (
             SELECT min(endpoint_key) FROM pending WHERE waiting = 0
             UNION ALL
             SELECT (SELECT min(endpoint_key) FROM pending
                 WHERE waiting = 0 AND endpoint_key > lanes.endpoint_key)
             FROM lanes WHERE endpoint_key IS NOT NULL
         )
         SELECT {}
         FROM lanes JOIN endpoints e ON e.key = lanes.endpoint_key JOIN apps a ON a.key = e.app_key
         WHERE a.deleted_at IS NULL",
        PendingLane::columns()
    );
    let rows: Vec<PendingLane> = session.all(sql!(select)).await?;
    Ok(rows.into_iter().map(|row| (row.lane, row.due_at)).collect())
}
