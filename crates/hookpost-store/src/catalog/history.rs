//! Reads an app's history, and records the entries that are part of no change.

use crate::backend::Connections;
use crate::error::Result;
use crate::page::{Page, PageRequest};
use crate::scan::LogScope;
use crate::statements::history::{HistoryEntry, HistoryRow, StoredHistory, select_endpoint_id};
use hookpost_core::endpoint::Endpoint;
use hookpost_core::history::{Actor, HistoryAction};
use hookpost_core::ids::EndpointId;
use hookpost_core::time::Timestamp;
use std::sync::Arc;

/// Reads the changes to an app's endpoints and circuits.
#[derive(Clone)]
pub struct HistoryStore {
    pub(crate) db: Arc<dyn Connections>,
}

impl HistoryStore {
    /// Records that a secret of the endpoint is about to be shown. `field` says which.
    pub async fn record_read(
        &self,
        endpoint: &Endpoint,
        field: &str,
        actor: &Actor,
        now: Timestamp,
    ) -> Result<()> {
        let mut entry = HistoryRow::new(endpoint.app, HistoryAction::SecretRead, actor, now);
        entry.fields = field.into();
        let insert = entry.insert(select_endpoint_id(endpoint.id.as_str()));
        self.db.begin().await?.commit_locked([], vec![insert]).await
    }

    /// Returns a page of the history of the scope's app. If `endpoint` is given, it returns only
    /// that endpoint's entries and those of the circuits that cover the whole app.
    pub async fn list(
        &self,
        scope: LogScope,
        endpoint: Option<&EndpointId>,
        page: PageRequest,
    ) -> Result<Page<HistoryEntry>> {
        let select = select!(StoredHistory, "FROM history WHERE TRUE")
            .and("app_key = ?", scope.app)
            .then(scope.and_visible("endpoint_id", "id"))
            .and("(endpoint_id IS NULL OR endpoint_id = ?)", endpoint);
        let rows: Vec<StoredHistory> = self.db.read().await?.all(page.restrict(select)).await?;
        page.page(rows, |row| row.key).try_map(StoredHistory::into_entry)
    }
}
