//! Records the results of attempts and drops.

use super::client::Client;
use super::parameters::{arrays, placeholders_after, unnest_all};
use crate::batch::counts::{AttemptCounts, FailureChange};
use crate::batch::ordering::OrderingGroup;
use crate::batch::rows::{RESULT, TOTALS};
use crate::error::Result;
use crate::sql::Row;
use hookpost_core::ids::DeliveryKey;
use hookpost_core::queue::DeliveryResult;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

row! {
    /// A delivery whose result applied. One that has left an ordering group has a second row, with
    /// that group's name.
    struct AppliedResult {
        delivery: DeliveryKey = "delivery_key",
        left_group: Option<Arc<str>> = "line",
    }
}

/// Returns the results that applied, and the ordering groups that have lost a delivery. A result
/// applies only if its delivery still has the attempt count that the scheduler loaded.
pub async fn record<'a>(
    client: &Client,
    results: &[&'a DeliveryResult],
) -> Result<(Vec<&'a DeliveryResult>, BTreeSet<OrderingGroup>)> {
    if results.is_empty() {
        return Ok(Default::default());
    }
    // A delivery that was cancelled during its attempt stays cancelled, unless the attempt succeeded.
    let apply = format_once!(
        "WITH applied AS (
             UPDATE deliveries d SET attempt_count = coalesce(r.number, d.attempt_count),
                 reason = CASE WHEN {decides} THEN r.reason ELSE d.reason END,
                 ended_at = CASE WHEN {decides} THEN r.ended_at ELSE d.ended_at END,
                 status = CASE WHEN {decides} THEN r.status ELSE d.status END
             FROM {results}
             WHERE d.key = ANY (ARRAY[r.delivery_key]) AND d.attempt_count = r.attempt_count
             RETURNING r.*
         ), postponed AS (
             UPDATE pending p SET due_at = a.due_at, attempt_count = a.number FROM applied a
             WHERE p.delivery_key = ANY (ARRAY[a.delivery_key]) AND a.due_at IS NOT NULL
         ), ended AS (
             DELETE FROM pending p USING applied a
             WHERE p.delivery_key = ANY (ARRAY[a.delivery_key]) AND a.due_at IS NULL
             RETURNING p.delivery_key, p.line
         ), logged AS (
             INSERT INTO attempts ({attempts}) SELECT {attempts} FROM applied WHERE number IS NOT NULL
         )
         SELECT delivery_key, NULL FROM applied
         UNION ALL SELECT {applied} FROM ended WHERE line IS NOT NULL",
        decides = "d.status = 'PENDING' OR r.status = 'SUCCEEDED'",
        results = unnest_all(RESULT, "r"),
        attempts = RESULT.names("attempts"),
        applied = AppliedResult::columns(),
    );
    let arrays = arrays(RESULT, results.iter().copied()).collect();
    let mut left_groups = HashMap::<DeliveryKey, Option<Arc<str>>>::new();
    for row in client.rows(apply, arrays).await? {
        let AppliedResult { delivery, left_group } = row?;
        let known = left_groups.entry(delivery).or_default();
        *known = left_group.or(known.take());
    }
    let applied: Vec<_> = results
        .iter()
        .copied()
        .filter(|result| left_groups.contains_key(&result.delivery))
        .collect();
    let group_of = |result: &&DeliveryResult| {
        Some(OrderingGroup { lane: result.lane, name: left_groups[&result.delivery].clone()? })
    };
    let groups = applied.iter().filter_map(group_of).collect();
    Ok((applied, groups))
}

bindings! {
    FAILURES = |change: FailureChange| {
        changes.key = Integer(change.endpoint.0);
        changes.had_success = Integer(i64::from(change.had_success));
        changes.failures = Integer(change.failures);
        changes.first_failure = Integer(change.first_failure.map(|at| at.0));
    }
}

pub async fn add_counts(client: &Client, counts: &AttemptCounts) -> Result<()> {
    if counts.totals.is_empty() {
        return Ok(());
    }
    // The update's last condition avoids a write for an endpoint that is healthy and stays healthy.
    let add = format_once!(
        "WITH failures AS (
             UPDATE endpoints e SET failure_count = e.failure_count * (1 - c.had_success) + c.failures,
                 failing_since = CASE c.had_success WHEN 1 THEN c.first_failure
                     ELSE coalesce(e.failing_since, c.first_failure) END,
                 has_recovered = CASE WHEN e.reported_outage IS NULL THEN 0
                     ELSE e.has_recovered | c.had_success END
             FROM {changes}
             WHERE e.key = ANY (ARRAY[c.key])
                 AND (e.failure_count > 0 OR c.failures > 0 OR e.reported_outage IS NOT NULL)
         )
         INSERT INTO totals AS t ({totals}) SELECT * FROM unnest({total_arrays})
         ON CONFLICT (hour, app_key) DO UPDATE SET succeeded = t.succeeded + excluded.succeeded,
             failed = t.failed + excluded.failed, duration_ms = t.duration_ms + excluded.duration_ms",
        changes = unnest_all(FAILURES, "c"),
        totals = TOTALS.names("totals"),
        total_arrays = placeholders_after(FAILURES.0.len(), TOTALS, "totals"),
    );
    let arrays = arrays(FAILURES, counts.failures.values())
        .chain(arrays(TOTALS, counts.totals.values()))
        .collect();
    client.query(add, arrays).await.map(drop)
}
