//! Loads the earliest pending deliveries of lanes.

use super::parameters::Parameter;
use super::pool::Pool;
use crate::batch::rows::PendingRow;
use crate::error::Result;
use crate::sql::Row;
use hookpost_core::queue::{PendingDelivery, WindowRequest};
use std::collections::HashSet;

row! {
    struct LoadedDelivery {
        request_index: usize = "lane.number - 1",
        pending: PendingRow,
    }
}

pub async fn earliest_pending(
    writer: &Pool,
    mut requests: &[WindowRequest],
) -> Result<Vec<Vec<PendingDelivery>>> {
    let mut loaded = Vec::with_capacity(requests.len());
    while !requests.is_empty() {
        let mut seen = HashSet::new();
        let distinct = requests.iter().take_while(|request| seen.insert(request.lane)).count();
        loaded.extend(load_distinct_lanes(writer, &requests[..distinct]).await?);
        requests = &requests[distinct..];
    }
    Ok(loaded)
}

/// The requests share one list of deliveries to skip, so no two of them may be for the same lane.
async fn load_distinct_lanes(
    writer: &Pool,
    requests: &[WindowRequest],
) -> Result<Vec<Vec<PendingDelivery>>> {
    let select = format_once!(
        "SELECT {loaded}
         FROM unnest($1, $2) WITH ORDINALITY AS lane (endpoint_key, wanted, number), LATERAL (
             SELECT {pending} FROM pending
             WHERE endpoint_key = lane.endpoint_key AND waiting = 0
                 AND delivery_key NOT IN (SELECT unnest($3))
             ORDER BY due_at, delivery_key LIMIT lane.wanted
         ) AS earliest
         ORDER BY due_at, delivery_key",
        loaded = LoadedDelivery::columns(),
        pending = PendingRow::columns(),
    );
    let arrays = vec![
        Parameter::integers(requests.iter().map(|request| request.lane.endpoint.0)),
        Parameter::integers(requests.iter().map(|request| request.limit as i64 + 1)),
        Parameter::integers(requests.iter().flat_map(|request| &request.skip).map(|key| key.0)),
    ];
    let rows = writer.get().await?.call(|client| client.rows(select, arrays)).await?;

    let mut loaded = vec![Vec::new(); requests.len()];
    for row in rows {
        let LoadedDelivery { request_index, pending } = row?;
        loaded[request_index].push(pending.into());
    }
    Ok(loaded)
}
