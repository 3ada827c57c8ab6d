//! The log's sequence and its spans, which the first migration explains.

use crate::log::scan::{Scan, Subset};
use crate::sql::Sql;
use hookpost_core::ids::{EventType, TenantKey};
use hookpost_core::time::Timestamp;
use rusqlite::{Connection, OptionalExtension};
use std::collections::BTreeSet;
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

/// Each row is given by its key.
pub fn note_types<'a>(
    connection: &Connection,
    rows: impl Iterator<Item = (i64, TenantKey, &'a EventType)>,
) -> rusqlite::Result<()> {
    let distinct: BTreeSet<_> =
        rows.map(|(key, tenant, name)| (key >> SPAN_BITS, tenant.0, name.as_str())).collect();
    let mut insert = connection.prepare_cached(
        "INSERT OR IGNORE INTO span_types (span, tenant_key, type) VALUES (?, ?, ?)",
    )?;
    distinct.into_iter().try_for_each(|row| insert.execute(row).map(drop))
}

/// A `CROSS JOIN` fixes which table is walked first.
pub fn scan(scan: &Scan) -> Sql {
    let (table, direction) = (scan.table, scan.direction());
    let (first, last) =
        (scan.above.map_or(0, |key| key + 1), scan.below.map_or(i64::MAX, |key| key - 1));
    let of_spans = |joined: Sql| {
        let holds_any =
            sql!("SELECT 1 FROM span_types WHERE span = s.span AND tenant_key = ?", scan.tenant)
                .and("type = ?", scan.event_type.as_ref());
        let spans = sql!("WHERE span BETWEEN ? AND ?", first >> SPAN_BITS, last >> SPAN_BITS)
            .and("last_at >= ?", scan.since)
            .and("first_at < ?", scan.until)
            // SQLite may turn an EXISTS into a join, and try it after reading the span.
            .then(sql!("AND 1 ="))
            .subquery(holds_any);
        let rows = sql!(format!("log_spans s CROSS JOIN {table}")).then(joined).then(spans);
        (rows, format!("span {direction}, key {direction}"))
    };
    let by = |rows: String, key: &str| {
        (
            sql!(format!("{rows} WHERE {key} BETWEEN ? AND ?"), first, last),
            format!("{key} {direction}"),
        )
    };
    let (rows, order) = match (scan.app, scan.subset) {
        (Some(_), _) => of_spans(sql!(
            format!(
                "INDEXED BY {table}_by_app ON key >> {SPAN_BITS} = +span AND key BETWEEN ? AND ?"
            ),
            first,
            last
        )),
        // SQLite seeks by only one bound on each side, so the cursor is folded into these.
        // Left to itself, it would build a passing index of the whole table.
        (None, None) => of_spans(sql!(
            format!(
                "NOT INDEXED ON key BETWEEN max(?, span << {SPAN_BITS}) AND min(?, (span + 1 << {SPAN_BITS}) - 1)"
            ),
            first,
            last
        )),
        (None, Some(Subset::Unsent)) => by(format!("{table} INDEXED BY {table}_unsent"), "key"),
        (None, Some(Subset::Pending)) => by(
            format!("(SELECT delivery_key FROM pending) CROSS JOIN {table} ON key = +delivery_key"),
            "delivery_key",
        ),
    };
    sql!("SELECT key FROM")
        .then(rows)
        .then(scan.conditions_but_for_key())
        .then(sql!(format!("ORDER BY {order} LIMIT ?"), scan.limit))
}
