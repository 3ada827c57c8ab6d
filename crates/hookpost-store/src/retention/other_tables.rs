//! Removes expired rows from the tables outside the log that would otherwise grow without limit.

use super::pass::RetentionPass;
use crate::backend::Connections;
use crate::error::Result;
use crate::sql::Sql;
use crate::statements::change_log;
use crate::throttle::BulkThrottle;
use hookpost_core::ids::AppKey;
use hookpost_core::time::Timestamp;
use std::time::{Duration, Instant};

const ROWS_PER_STEP: usize = 512;
pub const AGE_KEY: &str = "source_key, resource_id, endpoint_key, while_disabled";

/// Selects the rows of one table that are no longer needed.
pub struct ExpiryRule {
    pub table: &'static str,
    /// The columns of its primary key, separated by commas.
    pub key: &'static str,
    pub condition: Sql,
    /// The apps whose results could still be written to these rows.
    pub locks: Vec<AppKey>,
}

fn rules(pass: &RetentionPass, longest: &RetentionPass) -> Vec<ExpiryRule> {
    let (cutoffs, last_event) = (pass.cutoffs, longest.last_event);
    let rule = |table, key, condition| ExpiryRule { table, key, condition, locks: Vec::new() };
    // An event that was being published during a deletion is a little newer than the deletion, and
    // a row of totals covers up to an hour after its time.
    let hour_before = |time: Timestamp| time - Duration::from_hours(1);
    let (log, oldest) = (hour_before(cutoffs.log), hour_before(longest.cutoffs.log));
    let inbound = hour_before(longest.cutoffs.inbound);
    // Only old events can refer to what was deleted that long ago, and the pass has left few.
    // The row of an internal endpoint is also what hides its history from customers.
    let unused_endpoint = "deleted_at < ? AND (internal = 0 OR deleted_at < ?) AND key NOT IN
        (SELECT DISTINCT endpoint_key FROM deliveries WHERE event_key <= ?)";
    let unused_url = "retired_at < ? AND key NOT IN (SELECT DISTINCT url_key FROM attempts
        WHERE delivery_key IN (SELECT key FROM deliveries WHERE event_key <= ?))";
    let unused_source = "deleted_at < ? AND key NOT IN
        (SELECT DISTINCT source_key FROM events WHERE key <= ? AND source_key IS NOT NULL)";
    let unused_circuit = "name IN (SELECT id FROM endpoints WHERE deleted_at < ?)";
    vec![
        rule("catalog_changes", "version", change_log::expired()),
        rule("logins", "token_hash", sql!("expires_at <= ?", cutoffs.now)),
        rule("idempotency_keys", "key", sql!("expires_at <= ?", cutoffs.now)),
        rule("tokens", "key", sql!("expires_at < ?", cutoffs.log)),
        rule("totals", "quarter, app_key", sql!("quarter < ?", log)),
        rule("tenant_totals", "quarter, tenant_key", sql!("quarter < ?", log)),
        rule("replays", "key", sql!("status <> 'RUNNING' AND created_at < ?", cutoffs.log)),
        rule("audit_log", "key", sql!("created_at < ?", cutoffs.audit)),
        rule(
            "erasures",
            "key",
            sql!(
                "completed_at < ? OR is_dry_run = 1 AND completed_at < ?",
                cutoffs.audit,
                hour_before(cutoffs.now)
            ),
        ),
        rule("source_requests", "key", sql!("received_at < ?", cutoffs.log)),
        rule("routed_ages", AGE_KEY, sql!("seen_at < ?", cutoffs.inbound)),
        rule("circuits", "app_key, name", sql!(unused_circuit, cutoffs.log)),
        rule(
            "endpoints",
            "key",
            sql!(unused_endpoint, oldest, hour_before(cutoffs.audit), last_event),
        ),
        rule("endpoint_urls", "key", sql!(unused_url, oldest, last_event)),
        rule("sources", "key", sql!(unused_source, inbound, last_event)),
    ]
}

pub async fn prune(
    db: &dyn Connections,
    throttle: &BulkThrottle,
    pass: &RetentionPass,
    longest: &RetentionPass,
) -> Result<()> {
    for rule in rules(pass, longest) {
        let mut began = Instant::now();
        while prune_step(db, &rule).await? {
            throttle.yield_to_publishing(began).await;
            began = Instant::now();
        }
    }
    Ok(())
}

/// Returns whether there may be more. The search can read a whole table, so it runs outside the
/// transaction, and the delete checks the condition again.
pub async fn prune_step(db: &dyn Connections, rule: &ExpiryRule) -> Result<bool> {
    let ExpiryRule { table, key, condition, locks } = rule;
    let select = sql!(format!("SELECT {key} FROM {table} WHERE"))
        .then(condition.clone())
        .then(sql!("LIMIT ?", ROWS_PER_STEP));
    let found = db.read().await?.untyped_rows(select).await?;
    if found.is_empty() {
        return Ok(false);
    }
    let is_full = found.len() == ROWS_PER_STEP;
    let delete = sql!(format!("DELETE FROM {table} WHERE ({key}) IN (SELECT * FROM (VALUES"))
        .then(Sql::tuples(found.into_iter().map(Sql::placeholders)))
        .then(sql!(") AS found) AND"))
        .then(condition.clone());
    db.begin().await?.commit_locked(locks.iter().copied(), vec![delete]).await?;
    Ok(is_full)
}
