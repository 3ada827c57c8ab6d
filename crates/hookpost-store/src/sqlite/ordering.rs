//! Advances ordering groups.

use super::values::read_row;
use crate::batch::ordering::OrderingGroup;
use crate::sql::Row;
use hookpost_core::ids::{DeliveryKey, LaneId};
use hookpost_core::time::Timestamp;
use rusqlite::{Connection, OptionalExtension, Result};
use std::collections::BTreeSet;

row! {
    /// A group's head if it has one, and otherwise its oldest delivery.
    struct FirstInGroup {
        key: DeliveryKey = "delivery_key",
        due_at: Timestamp,
        needs_promotion: bool = "waiting = 1",
    }
}

/// Makes the oldest delivery the head in each group that has none. Returns the lane and the due
/// time of each new head.
pub fn advance(
    connection: &Connection,
    groups: &BTreeSet<OrderingGroup>,
) -> Result<Vec<(LaneId, Timestamp)>> {
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    let mut find_first = connection.prepare_cached(format_once!(
        "SELECT {} FROM pending WHERE endpoint_key = ? AND line = ?
         ORDER BY waiting, place, due_at, delivery_key LIMIT 1",
        FirstInGroup::columns()
    ))?;
    let mut promote = connection
        .prepare_cached("UPDATE OR FAIL pending SET waiting = 0 WHERE delivery_key = ?")?;
    let mut new_heads = Vec::new();
    for OrderingGroup { lane, name } in groups {
        let first = find_first.query_row((lane.endpoint.0, &**name), read_row).optional()?;
        if let Some(FirstInGroup { key, due_at, needs_promotion: true }) = first {
            promote.execute([key.0])?;
            new_heads.push((*lane, due_at));
        }
    }
    Ok(new_heads)
}
