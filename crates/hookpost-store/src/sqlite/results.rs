//! Records the results of attempts and drops.

use super::values::Insert;
use crate::batch::counts::{AttemptCounts, FailureChange, TotalsChange};
use crate::batch::ordering::OrderingGroup;
use crate::batch::rows::{RESULT, TOTALS};
use hookpost_core::delivery::{Attempt, Reason};
use hookpost_core::queue::DeliveryResult;
use rusqlite::{Connection, OptionalExtension, Result};
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

static INSERT_ATTEMPT: LazyLock<Insert<DeliveryResult>> =
    LazyLock::new(|| Insert::new(RESULT, "attempts", |rows| format!("INSERT OR FAIL INTO {rows}")));
static ADD_TOTALS: LazyLock<Insert<TotalsChange>> = LazyLock::new(|| {
    Insert::new(TOTALS, "totals", |rows| {
        format!(
            "INSERT INTO {rows}
             ON CONFLICT DO UPDATE SET succeeded = succeeded + excluded.succeeded,
                 failed = failed + excluded.failed, duration_ms = duration_ms + excluded.duration_ms"
        )
    })
});

/// Returns the results that applied, and the ordering groups that have lost a delivery. A result
/// applies only if its delivery still has the attempt count that the scheduler loaded.
pub fn record<'a>(
    connection: &Connection,
    results: &'a [DeliveryResult],
) -> Result<(Vec<&'a DeliveryResult>, BTreeSet<OrderingGroup>)> {
    // A delivery that was cancelled during its attempt stays cancelled, unless the attempt succeeded.
    let mut update = connection.prepare_cached(
        "UPDATE OR FAIL deliveries SET attempt_count = attempt_count + ?3,
             reason = iif(status = 'PENDING' OR ?4 = 'SUCCEEDED', ?5, reason),
             ended_at = iif(status = 'PENDING' OR ?4 = 'SUCCEEDED', ?6, ended_at),
             status = iif(status = 'PENDING' OR ?4 = 'SUCCEEDED', ?4, status)
         WHERE key = ?1 AND attempt_count = ?2",
    )?;
    let mut postpone = connection.prepare_cached(
        "UPDATE OR FAIL pending SET due_at = ?, attempt_count = attempt_count + 1,
             leased_at = NULL, lease_request = NULL
         WHERE delivery_key = ?",
    )?;
    // `RETURNING` needs a temporary table, so the usual case has a statement without it.
    let mut remove_ungrouped =
        connection.prepare_cached("DELETE FROM pending WHERE delivery_key = ? AND line IS NULL")?;
    let mut remove_grouped =
        connection.prepare_cached("DELETE FROM pending WHERE delivery_key = ? RETURNING line")?;

    let (mut applied, mut groups) = (Vec::with_capacity(results.len()), BTreeSet::new());
    let mut logged = Vec::with_capacity(results.len());
    for result in results {
        let (key, next) = (result.delivery.0, result.next);
        let changed = update.execute((
            key,
            result.attempt_count,
            result.attempt.is_some(),
            next.status().as_str(),
            next.reason().map(Reason::as_str),
            next.retry_at().is_none().then_some(result.at.0),
        ))?;
        if changed == 0 {
            continue;
        }
        let was_pending = if let Some(due_at) = next.retry_at() {
            postpone.execute((due_at.0, key))? > 0
        } else if remove_ungrouped.execute([key])? == 0 {
            let name = remove_grouped.query_row([key], |row| row.get(0)).optional()?;
            name.map(|name| groups.insert(OrderingGroup { lane: result.lane, name })).is_some()
        } else {
            true
        };
        let is_erased = "SELECT 1 FROM deliveries WHERE key = ? AND is_erased = 1";
        if !was_pending && connection.prepare_cached(is_erased)?.exists([key])? {
            let attempt = result.attempt.clone().map(Attempt::erased);
            logged.push(Cow::Owned(DeliveryResult { attempt, ..result.clone() }));
        } else {
            logged.push(Cow::Borrowed(result));
        }
        applied.push(result);
    }
    logged.retain(|result| result.attempt.is_some());
    for result in &logged {
        if let Some(Attempt { number, request: Some(request), .. }) = &result.attempt {
            let insert = "INSERT OR FAIL INTO attempt_requests (delivery_key, number, request) VALUES (?, ?, ?)";
            connection.prepare_cached(insert)?.execute((result.delivery.0, number, &request.0))?;
        }
    }
    INSERT_ATTEMPT.execute(connection, logged)?;
    Ok((applied, groups))
}

pub fn add_counts(connection: &Connection, counts: &AttemptCounts) -> Result<()> {
    // The last condition avoids a write for an endpoint that is healthy and stays healthy.
    let mut update_endpoint = connection.prepare_cached(
        "UPDATE OR FAIL endpoints SET failure_count = iif(?2, 0, failure_count) + ?3,
             failing_since = iif(?2, ?4, coalesce(failing_since, ?4)),
             streak_since = iif(?2, ?5, coalesce(min(streak_since, ?5), streak_since, ?5)),
             has_recovered = has_recovered OR (?2 AND reported_outage IS NOT NULL)
         WHERE key = ?1 AND (failure_count > 0 OR ?3 > 0 OR reported_outage IS NOT NULL)",
    )?;
    for change in counts.failures.values() {
        let FailureChange { endpoint, had_success, failures, first_failure, streak_since } = change;
        update_endpoint.execute((
            endpoint.0,
            had_success,
            failures,
            first_failure.map(|at| at.0),
            streak_since.map(|at| at.0),
        ))?;
    }
    ADD_TOTALS.execute(connection, counts.totals.values())
}
