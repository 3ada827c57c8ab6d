//! Shows how a tenant or an app is doing, without scanning the log.
//!
//! Each commit adds to its apps' `totals` for a quarter of an hour. A tenant's are summed into
//! `tenant_totals` only later, because all commits would otherwise contend for its current row.

use crate::backend::Connections;
use crate::batch::AttemptTotals;
use crate::error::Result;
use crate::scan::LogScope;
use crate::sql::{Row, Sql};
use hookpost_core::endpoint::EndpointStatus;
use hookpost_core::ids::{AppId, EndpointKey};
use hookpost_core::time::Timestamp;
use std::sync::Arc;

const COUNTERS: &str = "succeeded, failed, duration_ms";
const LAST_SUMMED_QUARTER: &str = "(SELECT coalesce(max(quarter), 0) FROM tenant_totals)";
/// A quarter that began this long ago gets no more attempts, even from a node whose clock is behind.
const FINAL_AFTER_MS: i64 = 2 * 3_600_000;
const SUMS_PER_STATEMENT: usize = 1000;

row! {
    impl AttemptTotals {
        succeeded: i64 = "CAST(sum(succeeded) AS BIGINT)",
        failed: i64 = "CAST(sum(failed) AS BIGINT)",
        duration_ms: i64 = "CAST(sum(duration_ms) AS BIGINT)",
    }
}

row! {
    struct QuarterSums {
        quarter: Timestamp,
        totals: AttemptTotals,
    }
}

row! {
    /// A circuit that is open or half open.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct OpenCircuit {
        /// The id of its app.
        pub app_id: AppId = "a.id",
        /// An active endpoint that it holds back.
        pub endpoint: EndpointKey = "n.key",
        /// Whether it covers all of the app's endpoints that have the same profile.
        pub is_shared: bool = "n.id <> c.name",
        /// When its open period ends or ended.
        pub open_until: Timestamp = "c.open_until",
    }
}

/// Reads totals, failing endpoints and open circuits.
#[derive(Clone)]
pub struct Statistics {
    pub(crate) db: Arc<dyn Connections>,
}

impl Statistics {
    /// Sums the totals of each tenant's apps for the quarters that are final, so that a tenant's chart
    /// reads few rows.
    pub async fn roll_up(&self, now: Timestamp) -> Result<()> {
        let select = format!(
            "SELECT tenant_key, {sums} FROM totals CROSS JOIN apps
             WHERE apps.key = app_key AND deleted_at IS NULL
                 AND quarter > {LAST_SUMMED_QUARTER} AND quarter <= ?
             GROUP BY quarter, tenant_key",
            sums = QuarterSums::columns(),
        );
        // This reads a row for each app and quarter, so it runs outside the transaction.
        let sums = self.db.read().await?.untyped_rows(sql!(select, now.0 - FINAL_AFTER_MS)).await?;
        if sums.is_empty() {
            return Ok(());
        }
        let insert = format!("INSERT INTO tenant_totals (tenant_key, quarter, {COUNTERS}) VALUES");
        let mut tx = self.db.begin().await?;
        for sums in sums.chunks(SUMS_PER_STATEMENT) {
            let rows = Sql::tuples(sums.iter().cloned().map(Sql::placeholders));
            tx.execute(sql!(&insert).then(rows).then(sql!("ON CONFLICT DO NOTHING"))).await?;
        }
        tx.commit().await
    }

    /// Returns the totals for each of these quarters that had attempts. `quarters` must be the starts of
    /// consecutive quarters, in ascending order.
    pub async fn totals(
        &self,
        scope: LogScope,
        quarters: &[Timestamp],
    ) -> Result<Vec<(Timestamp, AttemptTotals)>> {
        let from = |table| sql!(format!("SELECT quarter, {COUNTERS} FROM {table} WHERE"));
        let in_quarters = |table| from(table).then(sql!("quarter IN")).list(quarters);
        let rows = match scope.app {
            Some(app) => in_quarters("totals").then(sql!("AND app_key = ?", app)),
            None => in_quarters("tenant_totals")
                .then(sql!("AND tenant_key = ? UNION ALL", scope.tenant))
                .then(from("totals"))
                .then(sql!(format!("quarter > {LAST_SUMMED_QUARTER}")))
                .then(sql!("AND quarter BETWEEN ? AND ?", quarters.first(), quarters.last()))
                // `+ 0` keeps the planner from seeking each app in each quarter.
                .then(sql!("AND app_key + 0 IN"))
                .subquery(scope.select_apps()),
        };
        let select =
            select!(QuarterSums, "FROM").subquery(rows).then(sql!("AS found GROUP BY quarter"));
        let sums: Vec<QuarterSums> = self.db.read().await?.all(select).await?;
        Ok(sums.into_iter().map(|sum| (sum.quarter, sum.totals)).collect())
    }

    /// Returns the endpoints with this status whose last attempt failed, those with the most failures
    /// first.
    pub async fn failing_endpoints(
        &self,
        scope: LogScope,
        status: EndpointStatus,
    ) -> Result<Vec<EndpointKey>> {
        let select =
            sql!("SELECT key FROM endpoints WHERE failure_count > 0 AND deleted_at IS NULL")
                .then(sql!("AND status = ? AND app_key IN", status).subquery(scope.select_apps()))
                .then(scope.and_visible("key", "key"))
                .then(sql!("ORDER BY failure_count DESC, key DESC"));
        self.db.read().await?.values(select).await
    }

    /// Returns when the first of the endpoint's consecutive failures ended, if it has any.
    pub async fn streak_since(&self, endpoint: EndpointKey) -> Result<Option<Timestamp>> {
        let select = sql!("SELECT streak_since FROM endpoints WHERE key = ?", endpoint);
        Ok(self.db.read().await?.first_value::<Option<Timestamp>>(select).await?.flatten())
    }

    /// Returns the circuits that are not closed and have an active endpoint, those that stay open
    /// longest first.
    pub async fn open_circuits(&self, scope: LogScope) -> Result<Vec<OpenCircuit>> {
        let active = "app_key = c.app_key AND status = 'ACTIVE' AND deleted_at IS NULL";
        let from = format!(
            "FROM circuits c JOIN apps a ON a.key = c.app_key JOIN endpoints n ON n.key = coalesce(
                 (SELECT key FROM endpoints WHERE id = c.name AND {active}),
                 (SELECT min(key + 0) FROM endpoints WHERE profile = c.name AND {active}))
             WHERE c.app_key IN"
        );
        let select = (select!(OpenCircuit, from).subquery(scope.select_apps()))
            .then(scope.and_visible("c.name", "id"))
            .then(sql!("ORDER BY c.open_until DESC"));
        self.db.read().await?.all(select).await
    }
}
