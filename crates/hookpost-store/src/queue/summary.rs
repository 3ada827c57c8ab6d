//! Counts pending deliveries. No counter is stored, because every commit would have to update it.
//!
//! The databases are fast at different things. SQLite groups by sorting, so it gets one statement
//! for each kind of group, which reads a range of an index in order. PostgreSQL must visit the rows
//! unless they have been vacuumed, so it reads each of them once and groups by hashing.

use super::lanes;
use crate::backend::{Connections, Dialect, Session};
use crate::error::Result;
use crate::log::QueuePosition;
use crate::scan::LogScope;
use crate::sql::Sql;
use hookpost_core::ids::{AppKey, EndpointKey, TenantKey};
use hookpost_core::time::Timestamp;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

/// Together these select every pending delivery, and each has its own partial index.
pub(super) const HALVES: [&str; 2] = ["waiting = 0", "line IS NOT NULL AND waiting > 0"];
/// PostgreSQL can't tell how few groups there are, and would otherwise sort the rows to find them.
const PREFER_HASHING: &str =
    "SELECT set_config('enable_sort', 'off', TRUE), set_config('jit', 'off', TRUE)";

/// The pending deliveries of a tenant, an app or an endpoint. Deleted endpoints are left out.
#[derive(Debug, Clone, Copy)]
pub struct PendingScope {
    /// The tenant or the app. Its times are ignored.
    pub log: LogScope,
    /// Only the deliveries to this endpoint.
    pub endpoint: Option<EndpointKey>,
}

impl PendingScope {
    /// Returns the scope of all of a tenant's pending deliveries.
    pub fn of_tenant(tenant: TenantKey) -> Self {
        let log = LogScope { tenant, app: None, since: None, until: None, hides_internal: false };
        Self { log, endpoint: None }
    }

    fn select_endpoints(&self) -> Sql {
        sql!("SELECT key FROM endpoints e WHERE deleted_at IS NULL AND app_key IN")
            .subquery(self.log.select_apps())
            .and("key = ?", self.endpoint)
            .and("internal = ?", self.log.hides_internal.then_some(false))
    }
}

row! {
    /// An endpoint's pending deliveries that are waiting for the same reason. Unless they are
    /// behind the head of an ordering group, either all of them are due, or none is. One that is
    /// leased counts as due.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct PendingGroup {
        /// Their endpoint.
        pub endpoint: EndpointKey = "endpoint_key",
        /// The endpoint's app.
        pub app: AppKey = "app_key",
        /// The position of the one that is due first. If they are due or behind a head, it has the
        /// time of the count, and says that there was no attempt.
        pub position: QueuePosition,
        /// How many there are.
        pub count: u64 = "size",
        /// When the oldest of them was created.
        pub oldest_at: Timestamp = "(SELECT created_at FROM deliveries WHERE key = oldest)",
    }
}

/// All of a tenant's pending deliveries at one moment.
#[derive(Debug)]
pub struct PendingSummary {
    groups: Vec<PendingGroup>,
    /// When they were counted.
    pub counted_at: Timestamp,
    catalog_revision: i64,
}

impl PendingSummary {
    /// Returns the number of deliveries.
    pub fn total(&self) -> u64 {
        self.groups.iter().map(|group| group.count).sum()
    }
}

/// Counts pending deliveries.
#[derive(Clone)]
pub struct PendingCounts {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) dialect: Dialect,
}

impl PendingCounts {
    /// Counts the scope's pending deliveries, but stops at `limit`.
    pub async fn up_to(&self, scope: PendingScope, limit: u64) -> Result<u64> {
        let rows = self.select_by_index("1", scope).then(sql!("LIMIT ?", limit));
        let select = sql!("SELECT count(*) FROM").subquery(rows).then(sql!("AS found"));
        self.db.read_by_index().await?.value(select).await
    }

    /// Returns the tenants that have at least `count` pending deliveries. It is one short query if
    /// the whole installation has fewer.
    pub async fn tenants_with_at_least(&self, count: u64) -> Result<Vec<TenantKey>> {
        let in_all = "SELECT count(*) FROM (SELECT 1 FROM pending LIMIT ?) AS found";
        if self.db.read_by_index().await?.value::<u64>(sql!(in_all, count)).await? < count {
            return Ok(Vec::new());
        }
        let (candidates, mut found) =
            (lanes::tenants(&mut self.db.read().await?).await?, Vec::new());
        for tenant in candidates {
            if self.up_to(PendingScope::of_tenant(tenant), count).await? == count {
                found.push(tenant);
            }
        }
        Ok(found)
    }

    /// Groups the scope's pending deliveries, with the newest endpoint's first. It reads only
    /// those, which suits a small backlog.
    pub async fn groups(&self, scope: PendingScope, now: Timestamp) -> Result<Vec<PendingGroup>> {
        let groups = match self.dialect {
            Dialect::Sqlite => group_by_ranges(scope, now),
            Dialect::Postgres => group_by_hashing(self.select_by_index("*", scope), now),
        };
        read_groups(&mut self.db.read_by_index().await?, groups).await
    }

    /// Groups all of a tenant's pending deliveries, in the way that suits a large backlog.
    pub async fn summarize(&self, tenant: TenantKey, now: Timestamp) -> Result<PendingSummary> {
        let (scope, mut session) = (PendingScope::of_tenant(tenant), self.db.snapshot().await?);
        let groups = match self.dialect {
            Dialect::Sqlite => group_by_ranges(scope, now),
            Dialect::Postgres => {
                session.execute(sql!(PREFER_HASHING)).await?;
                // `IS TRUE` prevents a join, so the table is read once and in order.
                let rows = sql!("SELECT * FROM pending WHERE (endpoint_key IN")
                    .subquery(scope.select_endpoints())
                    .then(sql!(") IS TRUE"));
                group_by_hashing(rows, now)
            }
        };
        let catalog_revision =
            session.value(sql!("SELECT catalog_revision FROM installation")).await?;
        let groups = read_groups(&mut session, groups).await?;
        Ok(PendingSummary { groups, counted_at: now, catalog_revision })
    }

    /// Returns whether one of the scope's apps has been changed since the summary was made, as it
    /// is when a user cancels or retries deliveries, or deletes the app.
    pub async fn is_outdated(&self, summary: &PendingSummary, scope: PendingScope) -> Result<bool> {
        let changed = "SELECT 1 FROM apps WHERE tenant_key = ? AND key IN (
            SELECT key FROM apps WHERE changed_in > ?
            UNION ALL SELECT parent FROM catalog_changes WHERE kind = 'DELIVERY' AND version > ?)";
        let version = summary.catalog_revision;
        let changed =
            sql!(changed, scope.log.tenant, version, version).and("key = ?", scope.log.app);
        self.db.read().await?.value(sql!("SELECT EXISTS").subquery(changed)).await
    }

    /// Returns the summary's groups whose endpoints are in the scope as it is now, with the newest
    /// endpoint's first.
    pub async fn part_of(
        &self,
        summary: &PendingSummary,
        scope: PendingScope,
    ) -> Result<Vec<PendingGroup>> {
        let left_out = "SELECT key FROM endpoints
            WHERE (deleted_at IS NOT NULL OR internal * ? = 1) AND app_key IN";
        let left_out = sql!(left_out, scope.log.hides_internal).subquery(scope.log.select_apps());
        let left_out: HashSet<EndpointKey> =
            HashSet::from_iter(self.db.read().await?.values(left_out).await?);
        let is_in_scope = |group: &&PendingGroup| {
            scope.log.app.is_none_or(|app| app == group.app)
                && scope.endpoint.is_none_or(|endpoint| endpoint == group.endpoint)
                && !left_out.contains(&group.endpoint)
        };
        Ok(summary.groups.iter().filter(is_in_scope).copied().collect())
    }

    fn select_by_index(&self, columns: &str, scope: PendingScope) -> Sql {
        let endpoints = match self.dialect {
            Dialect::Sqlite => sql!("IN").subquery(scope.select_endpoints()),
            // With a join, the planner could choose to read the index entries of every endpoint.
            Dialect::Postgres => {
                sql!("= ANY").subquery(sql!("ARRAY").subquery(scope.select_endpoints()))
            }
        };
        union(HALVES.map(|half| {
            sql!(format!("SELECT {columns} FROM pending WHERE {half} AND endpoint_key"))
                .then(endpoints.clone())
        }))
    }
}

pub(super) fn union(selects: impl IntoIterator<Item = Sql>) -> Sql {
    selects
        .into_iter()
        .reduce(|all, next| all.then(sql!("UNION ALL")).then(next))
        .unwrap_or_default()
}

async fn read_groups(session: &mut Session, groups: Sql) -> Result<Vec<PendingGroup>> {
    let select = select!(PendingGroup, "FROM")
        .subquery(groups)
        .then(sql!("AS grouped CROSS JOIN endpoints WHERE key = endpoint_key"));
    let mut groups: Vec<PendingGroup> = session.all(select).await?;
    groups.sort_unstable_by_key(|group| Reverse(group.endpoint));
    Ok(groups)
}

fn group_by_hashing(rows: Sql, now: Timestamp) -> Sql {
    let select = "SELECT endpoint_key, kind = 0 AS is_behind_head, kind = 2 AS attempted,
            CASE WHEN kind < 2 THEN ? ELSE min(due_at) END AS due_at,
            count(*) AS size, min(delivery_key) AS oldest
        FROM (SELECT endpoint_key, due_at, delivery_key, CASE WHEN waiting = 1 THEN 0
            WHEN due_at <= ? OR leased_at IS NOT NULL THEN 1 WHEN attempt_count > 0 THEN 2 ELSE 3 END AS kind FROM";
    sql!(select, now, now)
        .subquery(rows)
        .then(sql!("AS found) AS kinds GROUP BY endpoint_key, kind"))
}

fn group_by_ranges(scope: PendingScope, now: Timestamp) -> Sql {
    const LATER: &str = "waiting = 0 AND due_at > ?";
    const RETRIES: &str = "waiting < 1 AND attempt_count > 0 AND leased_at IS NULL AND due_at > ?";
    let group = |position: Sql, condition: Sql, only_endpoints: Sql| {
        sql!("SELECT endpoint_key,")
            .then(position)
            .then(sql!(", count(*) AS size, min(delivery_key) AS oldest FROM pending WHERE"))
            .then(condition)
            .then(sql!("AND endpoint_key IN"))
            .subquery(scope.select_endpoints().then(only_endpoints))
            .then(sql!("GROUP BY endpoint_key"))
    };
    let due =
        |is_behind: bool| sql!("? AS is_behind_head, 0 AS attempted, ? AS due_at", is_behind, now);
    let later = |attempted: bool| sql!("0, ?, min(due_at)", attempted);
    // The last two groups are slow to read and usually empty, so a quicker check comes first.
    let count =
        |rows| format!("(SELECT count(*) FROM pending WHERE endpoint_key = e.key AND {rows})");
    let has_unattempted = sql!(format!("AND {} > {}", count(LATER), count(RETRIES)), now, now);
    let any_scheduled = sql!("AND EXISTS (SELECT 1 FROM pending WHERE waiting = 2)");
    union([
        group(due(false), sql!("waiting = 0 AND due_at <= ?", now), Sql::default()),
        group(due(false), sql!("waiting = 2 AND due_at <= ?", now), Sql::default()),
        group(
            due(false),
            sql!("leased_at IS NOT NULL AND waiting + 0 = 0 AND due_at > ?", now),
            Sql::default(),
        ),
        group(due(true), sql!("line IS NOT NULL AND waiting = 1"), Sql::default()),
        group(later(true), sql!(RETRIES, now), Sql::default()),
        group(
            later(false),
            sql!(format!("{LATER} AND attempt_count = 0 AND leased_at IS NULL"), now),
            has_unattempted,
        ),
        group(
            later(false),
            sql!("line IS NOT NULL AND waiting + 0 = 2 AND due_at > ?", now),
            any_scheduled,
        ),
    ])
}
