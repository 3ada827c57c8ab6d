//! How a tenant or an app is doing, read without walking the log.

use crate::{LogScope, Result, Store, Totals};
use hookpost_core::ids::{AppId, EndpointKey};
use hookpost_core::time::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OpenCircuit {
    pub app_id: AppId,
    /// Absent if the circuit spans its app.
    pub endpoint: Option<EndpointKey>,
    pub open_until: Timestamp,
}

impl Store {
    /// The totals of those of these hours that had attempts.
    pub async fn hourly_totals(
        &self,
        scope: LogScope,
        hours: &[Timestamp],
    ) -> Result<Vec<(Timestamp, Totals)>> {
        let owner = match scope.app {
            Some(app) => sql!("AND app_key = ?", app),
            // The sum keeps the planner from seeking each app in each hour.
            None => sql!("AND app_key + 0 IN").subquery(scope.apps()),
        };
        let select = sql!(
            "SELECT hour, CAST(sum(succeeded) AS BIGINT), CAST(sum(failed) AS BIGINT),
                 CAST(sum(duration_ms) AS BIGINT)
             FROM totals WHERE hour IN"
        )
        .list(hours)
        .then(owner)
        .then(sql!("GROUP BY hour"));
        let mut session = self.backend.read().await?;
        let totals = session.all(select, |row| {
            let hour = row.take()?;
            let (succeeded, failed, duration_ms) = (row.take()?, row.take()?, row.take()?);
            Ok((hour, Totals { succeeded, failed, duration_ms }))
        });
        totals.await
    }

    /// The endpoints whose last attempt failed, the longest run of failures first.
    pub async fn failing_endpoints(&self, scope: LogScope) -> Result<Vec<EndpointKey>> {
        let select = sql!(
            "SELECT key FROM endpoints WHERE failure_count > 0 AND deleted_at IS NULL AND app_key IN"
        )
        .subquery(scope.apps())
        .then(sql!("ORDER BY failure_count DESC, key DESC"));
        self.backend.read().await?.all(select, |row| row.take()).await
    }

    /// The one that opened last comes first.
    pub async fn open_circuits(&self, scope: LogScope) -> Result<Vec<OpenCircuit>> {
        let select = sql!(
            "SELECT a.id, n.key, c.open_until FROM circuits c JOIN apps a ON a.key = c.app_key
             LEFT JOIN endpoints n ON n.id = c.name AND n.app_key = c.app_key WHERE c.app_key IN"
        )
        .subquery(scope.apps())
        .then(sql!("ORDER BY c.open_until DESC"));
        let mut session = self.backend.read().await?;
        let circuits = session.all(select, |row| {
            Ok(OpenCircuit { app_id: row.take()?, endpoint: row.take()?, open_until: row.take()? })
        });
        circuits.await
    }
}
