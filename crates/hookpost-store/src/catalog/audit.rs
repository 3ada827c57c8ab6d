//! Reads the audit log, and records the entries that are part of no change.

use crate::backend::Connections;
use crate::error::Result;
use crate::page::{Page, PageRequest};
use crate::scan::LogScope;
use crate::sql::Sql;
use crate::statements::audit::{AuditEntry, AuditRecord, StoredEntry};
use hookpost_core::audit::{AuditAction, Author, HistoryCause};
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::{AppId, EndpointId, TenantId, TenantKey};
use hookpost_core::time::Timestamp;
use std::net::IpAddr;
use std::sync::Arc;

/// Conditions on the entries of the audit log. `None` matches everything.
#[derive(Debug, Clone, Default)]
pub struct AuditFilter {
    /// It happened in this very tenant, and not in an earlier one with the same id.
    pub tenant: Option<TenantKey>,
    /// The id of the tenant that it happened in.
    pub tenant_id: Option<TenantId>,
    /// The id of the app that it happened in.
    pub app_id: Option<AppId>,
    /// What happened.
    pub action: Option<AuditAction>,
    /// The name of the user who did it, or the id of the token.
    pub actor: Option<String>,
    /// What it is about.
    pub subject: Option<String>,
    /// Where the request came from.
    pub address: Option<IpAddr>,
    /// It happened at or after this time.
    pub since: Option<Timestamp>,
    /// It happened before this time.
    pub until: Option<Timestamp>,
}

/// Reads and adds to the audit log.
#[derive(Clone)]
pub struct AuditStore {
    pub(crate) db: Arc<dyn Connections>,
}

impl AuditStore {
    /// Records something that writes nothing else, such as an export. Call it before doing that.
    pub async fn record(&self, record: AuditRecord, by: &Author) -> Result<()> {
        self.db.begin().await?.commit_locked([], vec![record.insert(by)]).await
    }

    /// Returns a page of the entries that match the filter.
    pub async fn list(&self, filter: &AuditFilter, page: PageRequest) -> Result<Page<AuditEntry>> {
        let conditions = Sql::default()
            .and("tenant_key = ?", filter.tenant)
            .and("tenant_id = ?", filter.tenant_id.as_ref())
            .and("app_id = ?", filter.app_id.as_ref())
            .and("action = ?", filter.action)
            .and("actor_id = ?", filter.actor.as_ref())
            .and("subject = ?", filter.subject.as_ref())
            .and("address = ?", filter.address)
            .and("created_at >= ?", filter.since)
            .and("created_at < ?", filter.until);
        self.page(conditions, page).await
    }

    /// Returns a page of the history of the scope's app. If `endpoint` is given, it returns only
    /// that endpoint's entries and those of the circuits that cover the whole app.
    pub async fn history(
        &self,
        scope: LogScope,
        endpoint: Option<&EndpointId>,
        page: PageRequest,
    ) -> Result<Page<AuditEntry>> {
        let conditions = sql!("AND history_app_key = ?", scope.app)
            .then(scope.and_visible("subject", "id"))
            .and("(subject IS NULL OR subject = ?)", endpoint);
        self.page(conditions, page).await
    }

    /// Returns why Hookpost last disabled the endpoint, or `None` if a user did.
    pub async fn cause_of_disabling(&self, endpoint: &Endpoint) -> Result<Option<HistoryCause>> {
        let (app, action) = (endpoint.app, AuditAction::EndpointDisabled);
        let conditions = sql!(
            "AND history_app_key = ? AND subject = ? AND action = ?",
            app,
            endpoint.id,
            action
        );
        Ok(self.page(conditions, PageRequest::newest(1)).await?.items.pop().and_then(|it| it.cause))
    }

    /// Returns a page of the entries about the tenant's deleted event types, apps and endpoints.
    pub async fn deletions(
        &self,
        tenant: TenantKey,
        page: PageRequest,
    ) -> Result<Page<AuditEntry>> {
        use AuditAction::{AppDeleted, EndpointDeleted, EventTypeDeleted};
        // Only the tenant's id is indexed.
        let conditions = sql!(
            "AND tenant_id = (SELECT id FROM tenants WHERE key = ?) AND tenant_key = ?
             AND action IN (?, ?, ?)",
            tenant,
            tenant,
            EventTypeDeleted,
            AppDeleted,
            EndpointDeleted
        );
        self.page(conditions, page).await
    }

    async fn page(&self, conditions: Sql, page: PageRequest) -> Result<Page<AuditEntry>> {
        let select = select!(StoredEntry, "FROM audit_log WHERE TRUE").then(conditions);
        let rows: Vec<StoredEntry> = self.db.read().await?.all(page.restrict(select)).await?;
        page.page(rows, |row| row.key).try_map(StoredEntry::into_entry)
    }
}
