//! Describes a walk through part of the log, in the order of its keys. Each database turns that
//! into the statement that suits its indexes.

use crate::page::PageRequest;
use crate::sql::Sql;
use hookpost_core::ids::{AppKey, EventType, SourceId, TenantKey};
use hookpost_core::time::Timestamp;

/// Selects the key of the source whose id is the parameter.
pub const SOURCE_KEY: &str = "(SELECT key FROM sources WHERE id = ?)";

/// The part of the log that a read may return.
#[derive(Debug, Clone, Copy)]
pub struct LogScope {
    /// The tenant whose log is read.
    pub tenant: TenantKey,
    /// One of the tenant's apps, or `None` for all of them.
    pub app: Option<AppKey>,
    /// Only what was created at or after this time.
    pub since: Option<Timestamp>,
    /// Only what was created before this time.
    pub until: Option<Timestamp>,
    /// Leaves out internal endpoints, their deliveries and their test events.
    pub hides_internal: bool,
}

impl LogScope {
    /// Returns the scope of an app's whole log.
    pub fn of_app(tenant: TenantKey, app: AppKey) -> Self {
        Self { tenant, app: Some(app), since: None, until: None, hides_internal: false }
    }

    /// Returns an `AND` condition that `column` is null or names an endpoint that is not hidden.
    /// `endpoint_column` is the column of `endpoints` that it refers to: `key` or `id`.
    pub(crate) fn and_visible(&self, column: &str, endpoint_column: &str) -> Sql {
        if !self.hides_internal {
            return Sql::default();
        }
        let hidden =
            format!("SELECT {endpoint_column} FROM endpoints WHERE internal = 1 AND app_key IN");
        sql!(format!("AND ({column} IS NULL OR {column} NOT IN"))
            .subquery(sql!(hidden).subquery(self.select_apps()))
            .then(sql!(")"))
    }

    /// Selects the keys of the scope's apps, apart from deleted ones.
    pub(crate) fn select_apps(&self) -> Sql {
        sql!("SELECT key FROM apps WHERE deleted_at IS NULL AND tenant_key = ?", self.tenant)
            .and("key = ?", self.app)
    }
}

/// A part of the log that an index can find without reading the rest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subset {
    Pending,
    /// Dropped events, or deliveries that failed or were dropped.
    Unsent,
}

/// Which keys of the log to select.
#[derive(Clone)]
pub struct Scan {
    /// Either `events` or `deliveries`.
    pub table: &'static str,
    pub tenant: TenantKey,
    pub app: Option<AppKey>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Only keys greater than this.
    pub above: Option<i64>,
    /// Only keys less than this.
    pub below: Option<i64>,
    pub subset: Option<Subset>,
    pub event_type: Option<EventType>,
    /// Only the events that this source received.
    pub source: Option<SourceId>,
    /// Only the events of this resource.
    pub resource_id: Option<String>,
    /// Further conditions, each starting with `AND`.
    pub filter: Sql,
    pub newest_first: bool,
    pub limit: usize,
}

impl Scan {
    /// Scans the whole scope, oldest first.
    pub fn new(table: &'static str, scope: LogScope, limit: usize) -> Self {
        Self {
            table,
            tenant: scope.tenant,
            app: scope.app,
            since: scope.since,
            until: scope.until,
            above: None,
            below: None,
            subset: None,
            event_type: None,
            source: None,
            resource_id: None,
            filter: Sql::default(),
            newest_first: false,
            limit,
        }
    }

    /// Scans one page.
    pub fn page(table: &'static str, scope: LogScope, filter: Sql, page: PageRequest) -> Self {
        let cursor = page.cursor.map(|cursor| cursor.0);
        let (above, below) = if page.is_ascending { (cursor, None) } else { (None, cursor) };
        let scan = Self::new(table, scope, page.rows_to_read());
        Self { above, below, filter, newest_first: !page.is_ascending, ..scan }
    }

    pub fn direction(&self) -> &'static str {
        if self.newest_first { "DESC" } else { "ASC" }
    }

    /// Returns all conditions, each starting with `AND`.
    pub fn conditions(&self) -> Sql {
        self.conditions_except_key().and("key > ?", self.above).and("key < ?", self.below)
    }

    pub fn conditions_except_key(&self) -> Sql {
        let (event_type, reason) = match self.table {
            "events" => ("type = ?", "drop_reason"),
            _ => ("event_type = ?", "reason"),
        };
        let unsent =
            (self.subset == Some(Subset::Unsent)).then(|| format!("AND {reason} IS NOT NULL"));
        let owner = match self.app {
            Some(app) => sql!("AND app_key = ?", app),
            None => sql!("AND tenant_key = ? AND app_key NOT IN", self.tenant).subquery(sql!(
                "SELECT key FROM apps WHERE deleted_at IS NOT NULL AND tenant_key = ?",
                self.tenant
            )),
        };
        // The conditions that exclude the most rows come first.
        sql!(unsent.unwrap_or_default())
            .and(event_type, self.event_type.as_ref())
            .then(self.filter.clone())
            .and("created_at >= ?", self.since)
            .and("created_at < ?", self.until)
            .then(owner)
    }

    /// Selects the keys without walking the log. `lookup` is a condition that has its own index and
    /// matches few rows.
    pub fn select_keys_by(&self, lookup: Sql) -> Sql {
        self.select_sorted_keys(lookup, "key + 0")
    }

    /// Selects the keys from an index that has the rows of `lookup` in the order of their keys.
    pub fn select_keys_along(&self, lookup: Sql) -> Sql {
        self.select_sorted_keys(lookup, "key")
    }

    fn select_sorted_keys(&self, lookup: Sql, order: &str) -> Sql {
        sql!(format!("SELECT key FROM {} WHERE", self.table))
            .then(lookup)
            .and(&format!("source_key = {SOURCE_KEY}"), self.source.as_ref())
            .and("resource_id = ?", self.resource_id.as_ref())
            .then(self.conditions())
            .then(sql!(format!("ORDER BY {order} {} LIMIT ?", self.direction()), self.limit))
    }
}
