//! Scans the log. The planner can't know that keys grow with time, so these statements help it.

use crate::scan::{SOURCE_KEY, Scan, Subset};
use crate::sql::Sql;

pub fn select_keys(scan: &Scan) -> Sql {
    let (table, direction) = (scan.table, scan.direction());
    let select = |order: &str, also: Sql| {
        let is_pending = scan.subset == Some(Subset::Pending);
        sql!(format!("SELECT key FROM {table} WHERE TRUE"))
            .then(scan.conditions())
            .then(sql!(if is_pending {
                "AND key IN (SELECT delivery_key FROM pending)"
            } else {
                ""
            }))
            .then(also)
            .then(sql!(format!("ORDER BY {order} {direction} LIMIT ?"), scan.limit))
    };
    if let Some(id) = &scan.resource_id {
        // This is a range for the same reason as a source's is, below. With both ends on the column
        // itself, the planner can tell how few rows it has.
        let range = sql!("AND resource_id BETWEEN ? AND ?", id, id)
            .and(&format!("source_key + 0 = {SOURCE_KEY}"), scan.source.as_ref());
        let keys = select(&format!("resource_id {direction}, key"), range);
        // It expects few rows of any array, so what is joined to these keys is found by its index.
        return sql!("SELECT unnest(ARRAY").subquery(keys).then(sql!(") AS key"));
    }
    if let Some(source) = &scan.source {
        // Given an equality, the planner may walk all events in search of a quiet source's. Only the
        // source's index can serve this order.
        let range =
            format!("AND source_key >= {SOURCE_KEY} AND (source_key, key) < ({SOURCE_KEY}, ?)");
        let range = sql!(range, source, source, scan.below.unwrap_or(i64::MAX));
        return select(&format!("source_key {direction}, key"), range);
    }
    let Scan { until: Some(until), app: None, subset: None, below: None, .. } = scan else {
        return select("key", Sql::default());
    };
    // A scan by key has to pass every row that is newer than the period. If that stretch is more
    // than twice as long as the period, it is faster to find the period by its index and sort it.
    // Only one half of the union runs.
    let end =
        |direction| format!("(SELECT created_at FROM {table} ORDER BY key {direction} LIMIT 1)");
    let is_far_back = |not| {
        let text = format!("AND {not} {} - ? > 2 * (? - greatest(?, {}))", end("DESC"), end("ASC"));
        sql!(text, until, until, scan.since)
    };
    Sql::default()
        .subquery(select("key + 0", is_far_back("")))
        .then(sql!("UNION ALL"))
        .subquery(select("key", is_far_back("NOT")))
}
