//! Loads the earliest pending deliveries of lanes.

use super::values::read_row;
use crate::batch::rows::PendingRow;
use crate::sql::Row;
use hookpost_core::ids::DeliveryKey;
use hookpost_core::queue::{PendingDelivery, WindowRequest};
use rusqlite::{Connection, Result};

pub fn earliest_pending(
    connection: &Connection,
    requests: Vec<WindowRequest>,
) -> Result<Vec<Vec<PendingDelivery>>> {
    let mut select = connection.prepare_cached(format_once!(
        "SELECT {} FROM pending
         WHERE endpoint_key = ? AND waiting = 0 ORDER BY due_at, delivery_key",
        PendingRow::columns()
    ))?;
    // Many rows are skipped, and only their keys need to be read.
    let key_index = select.column_index("delivery_key")?;
    let load = |mut request: WindowRequest| {
        request.skip.sort_unstable();
        let mut rows = select.query([request.lane.endpoint.0])?;
        let mut deliveries = Vec::new();
        while deliveries.len() <= request.limit
            && let Some(row) = rows.next()?
        {
            if request.skip.binary_search(&DeliveryKey(row.get(key_index)?)).is_err() {
                deliveries.push(read_row::<PendingRow>(row)?.into());
            }
        }
        Ok(deliveries)
    };
    requests.into_iter().map(load).collect()
}
