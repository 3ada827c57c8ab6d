//! Advances ordering groups.

use super::client::Client;
use super::locks::{AppLock, lock};
use super::parameters::Parameter;
use crate::batch::ordering::OrderingGroup;
use crate::error::Result;
use crate::sql::Row;
use futures_util::try_join;
use hookpost_core::ids::LaneId;
use hookpost_core::time::Timestamp;
use std::collections::BTreeSet;

row! {
    struct NewHead {
        lane: LaneId,
        due_at: Timestamp,
    }
}

/// Makes the oldest delivery the head in each group that has none. Returns the lane and the due
/// time of each new head.
///
/// It locks the groups' apps first. Otherwise one node could end a head while another adds a
/// delivery behind it. Neither would see the other's change, and the group would have no head.
pub async fn advance(
    client: &Client,
    groups: &BTreeSet<OrderingGroup>,
) -> Result<Vec<(LaneId, Timestamp)>> {
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    let promote = format_once!(
        "UPDATE pending SET waiting = 0
         FROM unnest($1, $2, $3) AS given (app_key, endpoint, name), LATERAL (
             SELECT delivery_key, waiting FROM pending
             WHERE endpoint_key = given.endpoint AND line = given.name
             ORDER BY waiting, place, due_at, delivery_key LIMIT 1
         ) AS first
         WHERE pending.delivery_key = ANY (ARRAY[first.delivery_key]) AND first.waiting = 1
         RETURNING {}",
        NewHead::columns()
    );
    let arrays = vec![
        Parameter::integers(groups.iter().map(|group| group.lane.app.0)),
        Parameter::integers(groups.iter().map(|group| group.lane.endpoint.0)),
        Parameter::texts(groups.iter().map(|group| &*group.name)),
    ];
    let apps = groups.iter().map(|group| group.lane.app).collect();
    let ((), new_heads) = try_join!(
        lock(client, AppLock::OrderingGroups, apps),
        client.rows::<NewHead>(promote, arrays)
    )?;
    new_heads.map(|head| head.map(|head| (head.lane, head.due_at))).collect()
}
