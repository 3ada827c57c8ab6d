//! How a tenant or an app is doing, read without walking the log.

use crate::{AttemptTotals, LogScope, Result};
use hookpost_core::ids::{AppId, EndpointKey};
use hookpost_core::time::Timestamp;

const SUMS: &str =
    "CAST(sum(succeeded) AS BIGINT), CAST(sum(failed) AS BIGINT), CAST(sum(duration_ms) AS BIGINT)";
const LAST_SUMMED_HOUR: &str = "(SELECT coalesce(max(hour), 0) FROM tenant_totals)";
/// An hour that began this long ago gets no more attempts, even from a node whose clock is behind.
const SETTLED_AFTER_MS: i64 = 3 * 3_600_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OpenCircuit {
    pub app_id: AppId,
    /// Absent if the circuit spans its app.
    pub endpoint: Option<EndpointKey>,
    pub open_until: Timestamp,
}

impl crate::Statistics {
    /// Adds up each tenant's apps for the hours that are over, so that its charts read few rows.
    pub async fn roll_up_hours(&self, now: Timestamp) -> Result<()> {
        let insert = format!(
            "INSERT INTO tenant_totals (hour, tenant_key, succeeded, failed, duration_ms)
             SELECT hour, tenant_key, {SUMS} FROM totals CROSS JOIN apps
             WHERE apps.key = app_key AND hour > {LAST_SUMMED_HOUR} AND hour <= ?
             GROUP BY hour, tenant_key"
        );
        let mut tx = self.backend.begin().await?;
        tx.execute(sql!(insert, now.0 - SETTLED_AFTER_MS)).await?;
        tx.commit().await
    }

    /// The totals of those of these consecutive hours that had attempts.
    pub async fn hourly_totals(
        &self,
        scope: LogScope,
        hours: &[Timestamp],
    ) -> Result<Vec<(Timestamp, AttemptTotals)>> {
        let from = |table| {
            sql!(format!("SELECT hour, succeeded, failed, duration_ms FROM {table} WHERE hour IN"))
                .list(hours)
        };
        let rows = match scope.app {
            Some(app) => from("totals").then(sql!("AND app_key = ?", app)),
            None => from("tenant_totals")
                .then(sql!("AND tenant_key = ? UNION ALL", scope.tenant))
                .then(sql!("SELECT hour, succeeded, failed, duration_ms FROM totals"))
                .then(sql!(
                    format!("WHERE hour > {LAST_SUMMED_HOUR} AND hour BETWEEN ? AND ?"),
                    hours.first().copied(),
                    hours.last().copied()
                ))
                // The sum keeps the planner from seeking each app in each hour.
                .then(sql!("AND app_key + 0 IN"))
                .subquery(scope.apps()),
        };
        let select = sql!(format!("SELECT hour, {SUMS} FROM"))
            .subquery(rows)
            .then(sql!("AS found GROUP BY hour"));
        let mut session = self.backend.read().await?;
        let totals = session.all(select, |row| {
            let hour = row.take()?;
            let (succeeded, failed, duration_ms) = (row.take()?, row.take()?, row.take()?);
            Ok((hour, AttemptTotals { succeeded, failed, duration_ms }))
        });
        totals.await
    }

    /// The endpoints whose last attempt failed, the longest run of failures first.
    pub async fn failing_endpoints(&self, scope: LogScope) -> Result<Vec<EndpointKey>> {
        let select = sql!(
            "SELECT key FROM endpoints WHERE failure_count > 0 AND deleted_at IS NULL AND app_key IN"
        )
        .subquery(scope.apps())
        .then(scope.shows("key", "key")).then(sql!("ORDER BY failure_count DESC, key DESC"));
        self.backend.read().await?.all(select, |row| row.take()).await
    }

    /// The one that opened last comes first.
    pub async fn open_circuits(&self, scope: LogScope) -> Result<Vec<OpenCircuit>> {
        let select = sql!(
            "SELECT a.id, n.key, c.open_until FROM circuits c JOIN apps a ON a.key = c.app_key
             LEFT JOIN endpoints n ON n.id = c.name AND n.app_key = c.app_key WHERE c.app_key IN"
        )
        .subquery(scope.apps())
        .then(scope.shows("c.name", "id"))
        .then(sql!("ORDER BY c.open_until DESC"));
        let mut session = self.backend.read().await?;
        let circuits = session.all(select, |row| {
            Ok(OpenCircuit { app_id: row.take()?, endpoint: row.take()?, open_until: row.take()? })
        });
        circuits.await
    }
}
