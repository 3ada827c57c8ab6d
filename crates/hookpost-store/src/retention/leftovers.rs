//! The tables beside the log that would also grow for ever.

use super::RetentionPass;
use crate::Result;
use crate::sql::{Sql, Value};
use hookpost_core::time::Timestamp;
use std::time::Duration;

const ROWS_A_STEP: usize = 512;
const HOUR_MS: i64 = Duration::from_hours(1).as_millis() as i64;

/// Rows of a table that nothing needs any more.
struct Leftovers {
    table: &'static str,
    /// The columns of its primary key.
    key: &'static [&'static str],
    condition: Sql,
}

fn leftovers(sweep: &RetentionPass) -> Vec<Leftovers> {
    let (expiry, reached) = (sweep.expiry, sweep.reached);
    let of = |table, key, condition| Leftovers { table, key, condition };
    // An event that was under way at a deletion is a little younger than it.
    let hour_before = |time: Timestamp| Timestamp(time.0.saturating_sub(HOUR_MS));
    // Only old events can name what was deleted so long ago, and the pass has left few of those.
    let unnamed_endpoint = "deleted_at < ? AND key NOT IN
        (SELECT DISTINCT endpoint_key FROM deliveries WHERE event_key <= ?)";
    let unnamed_url = "retired_at < ? AND key NOT IN (SELECT DISTINCT url_key FROM attempts
        WHERE delivery_key IN (SELECT key FROM deliveries WHERE event_key <= ?))";
    let unnamed_source = "deleted_at < ? AND key NOT IN
        (SELECT DISTINCT source_key FROM events WHERE key <= ? AND source_key IS NOT NULL)";
    vec![
        of("logins", &["token_hash"], sql!("expires_at <= ?", expiry.now)),
        of("tokens", &["key"], sql!("expires_at < ?", expiry.log)),
        of("totals", &["hour", "app_key"], sql!("hour < ?", hour_before(expiry.log))),
        of("tenant_totals", &["hour", "tenant_key"], sql!("hour < ?", hour_before(expiry.log))),
        of("replays", &["key"], sql!("status <> 'RUNNING' AND created_at < ?", expiry.log)),
        of("history", &["key"], sql!("created_at < ?", expiry.log)),
        of("source_requests", &["key"], sql!("received_at < ?", expiry.log)),
        of(
            "routed_ages",
            &["source_key", "resource_id", "endpoint_key", "while_disabled"],
            sql!("seen_at < ?", expiry.inbox),
        ),
        of(
            "circuits",
            &["app_key", "name"],
            sql!("name IN (SELECT id FROM endpoints WHERE deleted_at < ?)", expiry.log),
        ),
        of("endpoints", &["key"], sql!(unnamed_endpoint, hour_before(expiry.log), reached)),
        of("endpoint_urls", &["key"], sql!(unnamed_url, hour_before(expiry.log), reached)),
        of("sources", &["key"], sql!(unnamed_source, hour_before(expiry.inbox), reached)),
    ]
}

impl crate::Retention {
    /// Call it once the sweep has been through the events.
    pub async fn prune_other_tables(&self, sweep: &RetentionPass) -> Result<()> {
        crate::Statistics(self.0.clone()).roll_up_hours(sweep.expiry.now).await?;
        for leftovers in leftovers(sweep) {
            while self.prune_some(&leftovers).await? {}
        }
        self.backend.forget_spans(sweep.expiry.log).await
    }
}

impl crate::Shared {
    /// The search may read a whole table, so it is no part of the transaction.
    async fn prune_some(&self, Leftovers { table, key, condition }: &Leftovers) -> Result<bool> {
        let select = sql!(format!("SELECT {} FROM {table} WHERE", key.join(", ")))
            .then(condition.clone())
            .then(sql!("LIMIT ?", ROWS_A_STEP));
        let mut session = self.backend.read().await?;
        let found: Vec<Vec<Value>> = session.all(select, |row| Ok(row.take_rest())).await?;
        drop(session);
        if found.is_empty() {
            return Ok(false);
        }
        let row = format!("({})", vec!["?"; key.len()].join(", "));
        let rows = vec![row; found.len()].join(", ");
        let text = format!(
            "DELETE FROM {table} WHERE ({}) IN (SELECT * FROM (VALUES {rows}) AS found) AND",
            key.join(", ")
        );
        let mut tx = self.backend.begin().await?;
        let delete = Sql { text, values: found.concat() }.then(condition.clone());
        let removed = tx.execute(delete).await?;
        tx.commit().await?;
        Ok(removed > 0 && found.len() == ROWS_A_STEP)
    }
}
