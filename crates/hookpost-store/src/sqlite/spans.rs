//! The log's sequence and its spans, which the first migration explains.

use crate::log::scan::Scan;
use crate::sql::Sql;
use hookpost_core::time::Timestamp;
use rusqlite::{Connection, OptionalExtension};
use std::ops::Range;

/// Fixed by the indexes of the first migration.
pub const SPAN_BITS: u32 = 11;

/// Keys for rows that were created between `first_at` and `last_at`.
pub fn take_keys(
    connection: &Connection,
    count: usize,
    first_at: Timestamp,
    last_at: Timestamp,
) -> rusqlite::Result<Range<i64>> {
    if count == 0 {
        return Ok(0..0);
    }
    let taken: Option<i64> = connection
        .prepare_cached("SELECT last_key FROM log_spans ORDER BY span DESC LIMIT 1")?
        .query_row([], |row| row.get(0))
        .optional()?;
    let first = taken.unwrap_or(0) + 1;
    let last = first + count as i64 - 1;
    let mut widen = connection.prepare_cached(
        "INSERT INTO log_spans (span, first_at, last_at, last_key) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT DO UPDATE
         SET first_at = min(first_at, ?2), last_at = max(last_at, ?3), last_key = ?4",
    )?;
    for span in first >> SPAN_BITS..=last >> SPAN_BITS {
        widen.execute((span, first_at.0, last_at.0, last))?;
    }
    Ok(first..last + 1)
}

pub fn scan(scan: &Scan) -> Sql {
    let spans = |select: &str| {
        sql!(format!("SELECT {select} FROM log_spans WHERE TRUE"))
            .and("last_at >= ?", scan.since)
            .and("first_at < ?", scan.until)
            .and("span >= ?", scan.above.map(|key| key >> SPAN_BITS))
            .and("span <= ?", scan.below.map(|key| key >> SPAN_BITS))
    };
    let (table, direction) = (scan.table, scan.direction());
    let limit = sql!("LIMIT ?", scan.limit);
    if scan.app.is_some() {
        let select = format!("SELECT key FROM {table} INDEXED BY {table}_by_app");
        return sql!(format!("{select} WHERE key >> {SPAN_BITS} IN"))
            .subquery(spans("span"))
            .then(scan.conditions())
            .then(sql!(format!("ORDER BY key >> {SPAN_BITS} {direction}, key {direction}")))
            .then(limit);
    }
    // SQLite seeks by only one bound on each side, so the cursor is folded into these.
    sql!(format!("SELECT key FROM {table} WHERE key >= max(?,"), scan.above.unwrap_or(0))
        .subquery(spans(&format!("min(span) << {SPAN_BITS}")))
        .then(sql!(") AND key < min(?,", scan.below.unwrap_or(i64::MAX)))
        .subquery(spans(&format!("(max(span) + 1) << {SPAN_BITS}")))
        .then(sql!(")"))
        .then(scan.conditions())
        .then(sql!(format!("ORDER BY key {direction}")))
        .then(limit)
}
