use crate::queue::lines::Line;
use hookpost_core::ids::LaneId;
use hookpost_core::time::Timestamp;
use rusqlite::{Connection, OptionalExtension, Result};
use std::collections::BTreeSet;

/// Gives the lanes that have a new head, and when that is due.
pub fn advance(
    connection: &Connection,
    lines: &BTreeSet<Line>,
) -> Result<Vec<(LaneId, Timestamp)>> {
    if lines.is_empty() {
        return Ok(Vec::new());
    }
    let mut first = connection.prepare_cached(
        "SELECT waiting = 1, delivery_key, due_at FROM pending WHERE endpoint_key = ? AND line = ?
         ORDER BY waiting, place, due_at, delivery_key LIMIT 1",
    )?;
    let mut promote = connection
        .prepare_cached("UPDATE OR FAIL pending SET waiting = 0 WHERE delivery_key = ?")?;
    let mut heads = Vec::new();
    for Line { lane, name } in lines {
        let found =
            first.query_row((lane.endpoint.0, &**name), |row| <(bool, i64, i64)>::try_from(row));
        if let Some((true, delivery, due_at)) = found.optional()? {
            promote.execute([delivery])?;
            heads.push((*lane, Timestamp(due_at)));
        }
    }
    Ok(heads)
}
