//! A walk through part of the log, in the order of its keys.

use crate::PageRequest;
use crate::sql::Sql;
use hookpost_core::ids::{AppKey, EventType, TenantKey};
use hookpost_core::time::Timestamp;

/// Whose log, and of which period. `since` is part of it, and `until` is not.
#[derive(Debug, Clone, Copy)]
pub struct LogScope {
    pub tenant: TenantKey,
    pub app: Option<AppKey>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Leaves out internal endpoints, their deliveries and their test events.
    pub hides_internal: bool,
}

impl LogScope {
    pub fn of_app(tenant: TenantKey, app: AppKey) -> Self {
        Self { tenant, app: Some(app), since: None, until: None, hides_internal: false }
    }

    /// A condition, after an `AND`, that `column` doesn't name a hidden endpoint. It holds that
    /// endpoint's `key` or `id`, as `of` says, or null.
    pub(crate) fn shows(&self, column: &str, of: &str) -> Sql {
        if !self.hides_internal {
            return Sql::default();
        }
        let hidden = sql!(format!("SELECT {of} FROM endpoints WHERE internal = 1 AND app_key IN"));
        sql!(format!("AND ({column} IS NULL OR {column} NOT IN"))
            .subquery(hidden.subquery(self.apps()))
            .then(sql!(")"))
    }

    /// Selects the keys of its apps.
    pub(super) fn apps(&self) -> Sql {
        sql!("SELECT key FROM apps WHERE deleted_at IS NULL AND tenant_key = ?", self.tenant)
            .and("key = ?", self.app)
    }
}

/// A part of the log that can be walked without the rest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subset {
    Pending,
    /// Dropped events, or deliveries that failed or were dropped.
    Unsent,
}

pub struct Scan {
    /// `events` or `deliveries`.
    pub table: &'static str,
    pub tenant: TenantKey,
    pub app: Option<AppKey>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Bounds on the key, both excluded.
    pub above: Option<i64>,
    pub below: Option<i64>,
    pub subset: Option<Subset>,
    pub event_type: Option<EventType>,
    /// Further conditions, each after an `AND`.
    pub filter: Sql,
    pub newest_first: bool,
    pub limit: usize,
}

impl Scan {
    pub fn new(table: &'static str, scope: LogScope, limit: usize) -> Self {
        let LogScope { tenant, app, since, until, .. } = scope;
        let (above, below, subset, event_type, filter) = Default::default();
        Self {
            table,
            tenant,
            app,
            since,
            until,
            above,
            below,
            subset,
            event_type,
            filter,
            newest_first: false,
            limit,
        }
    }

    pub fn page(table: &'static str, scope: LogScope, filter: Sql, page: PageRequest) -> Self {
        let below = page.cursor.map(|cursor| cursor.0);
        Self { below, filter, newest_first: true, ..Self::new(table, scope, page.rows_to_read()) }
    }

    pub fn direction(&self) -> &'static str {
        if self.newest_first { "DESC" } else { "ASC" }
    }

    /// Each after an `AND`.
    pub fn conditions(&self) -> Sql {
        self.conditions_but_for_key().and("key > ?", self.above).and("key < ?", self.below)
    }

    pub fn conditions_but_for_key(&self) -> Sql {
        let (event_type, reason) = match self.table {
            "events" => ("type = ?", "drop_reason"),
            _ => ("event_type = ?", "reason"),
        };
        let unsent =
            (self.subset == Some(Subset::Unsent)).then(|| format!("AND {reason} IS NOT NULL"));
        let owner = match self.app {
            Some(app) => sql!("AND app_key = ?", app),
            None => sql!("AND tenant_key = ?", self.tenant).then(sql!(
                "AND app_key NOT IN (SELECT key FROM apps WHERE deleted_at IS NOT NULL)"
            )),
        };
        // What is likeliest to fail goes first.
        sql!(unsent.unwrap_or_default())
            .and(event_type, self.event_type.as_ref())
            .then(self.filter.clone())
            .and("created_at >= ?", self.since)
            .and("created_at < ?", self.until)
            .then(owner)
    }
}

impl crate::Shared {
    /// Selects the scan's keys. If `lookup`, a condition that has an index of its own, is given,
    /// that finds the rows in place of a walk.
    pub(crate) fn scanned_keys(&self, scan: &Scan, lookup: Option<Sql>) -> Sql {
        let Some(lookup) = lookup else { return self.backend.scan(scan) };
        sql!(format!("SELECT key FROM {} WHERE", scan.table))
            .then(lookup)
            .then(scan.conditions())
            .then(sql!(format!("ORDER BY key + 0 {} LIMIT ?", scan.direction()), scan.limit))
    }
}
