//! Allocates the log's keys, and scans the log by them.
//!
//! Events and deliveries take their keys from one sequence, which is divided into spans of 2,048
//! keys. The indexes by app begin with the span, so a commit writes a few pages at their end, and
//! not one page for each app. Each span records its period, its tenants and its event types, so a
//! scan can skip the spans that have nothing for it.

use crate::scan::{SOURCE_KEY, Scan, Subset};
use crate::sql::Sql;
use hookpost_core::ids::{EventType, TenantKey};
use hookpost_core::time::Timestamp;
use rusqlite::{Connection, OptionalExtension};
use std::collections::BTreeSet;
use std::ops::Range;

/// The indexes of the first migration use the same number.
const SPAN_BITS: u32 = 11;

/// Returns new keys for rows that were created between `first_at` and `last_at`.
pub fn allocate_keys(
    connection: &Connection,
    count: usize,
    first_at: Timestamp,
    last_at: Timestamp,
) -> rusqlite::Result<Range<i64>> {
    if count == 0 {
        return Ok(0..0);
    }
    let last_used: Option<i64> = connection
        .prepare_cached("SELECT last_key FROM log_spans ORDER BY span DESC LIMIT 1")?
        .query_row([], |row| row.get(0))
        .optional()?;
    let first = last_used.unwrap_or(0) + 1;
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

/// Records each row's tenant and event type for the span of its key.
pub fn record_types<'a>(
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

/// In these statements, `CROSS JOIN` and `INDEXED BY` decide how SQLite reads the tables.
pub fn select_keys(scan: &Scan) -> Sql {
    let (table, direction) = (scan.table, scan.direction());
    let (first, last) =
        (scan.above.map_or(0, |key| key + 1), scan.below.map_or(i64::MAX, |key| key - 1));
    let of_spans = |joined: Sql| {
        let has_matches =
            sql!("SELECT 1 FROM span_types WHERE span = s.span AND tenant_key = ?", scan.tenant)
                .and("type = ?", scan.event_type.as_ref());
        let spans = sql!("WHERE span BETWEEN ? AND ?", first >> SPAN_BITS, last >> SPAN_BITS)
            .and("last_at >= ?", scan.since)
            .and("first_at < ?", scan.until)
            // SQLite may turn an `EXISTS` into a join, and evaluate it only after reading the span.
            .then(sql!("AND 1 ="))
            .subquery(has_matches);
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
        _ if scan.resource_id.is_some() => {
            let index = format!(
                "INDEXED BY events_by_resource_id ON key >> {SPAN_BITS} = +span AND resource_id = ? AND key BETWEEN ? AND ?"
            );
            let (rows, order) = of_spans(sql!(index, scan.resource_id, first, last));
            (rows.and(&format!("source_key = {SOURCE_KEY}"), scan.source.as_ref()), order)
        }
        _ if scan.source.is_some() => {
            let (rows, order) = by("events INDEXED BY events_by_source".into(), "key");
            (rows.and(&format!("source_key = {SOURCE_KEY}"), scan.source.as_ref()), order)
        }
        (Some(_), _) => of_spans(sql!(
            format!(
                "INDEXED BY {table}_by_app ON key >> {SPAN_BITS} = +span AND key BETWEEN ? AND ?"
            ),
            first,
            last
        )),
        // SQLite seeks by only one limit on each side, so the cursor is merged into the span's.
        // Without `NOT INDEXED`, it would build a temporary index of the whole table.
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
        .then(scan.conditions_except_key())
        .then(sql!(format!("ORDER BY {order} LIMIT ?"), scan.limit))
}

/// Deletes the spans that ended before this time and have no rows left. The newest span is always
/// kept, because it stores the sequence.
pub fn delete_empty(connection: &Connection, before: Timestamp) -> rusqlite::Result<()> {
    let is_empty = |table| {
        format!(
            "NOT EXISTS (SELECT 1 FROM {table}
                 WHERE key >= span << {SPAN_BITS} AND key < (span + 1) << {SPAN_BITS})"
        )
    };
    let delete = format!(
        "DELETE FROM log_spans
         WHERE last_at < ? AND span < (SELECT max(span) FROM log_spans) AND {} AND {}",
        is_empty("events"),
        is_empty("deliveries"),
    );
    connection.execute(&delete, [before.0]).map(drop)
}
