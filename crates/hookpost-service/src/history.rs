//! An app's history: who changed its endpoints, and what Hookpost did to them and their circuits.
//! It is a view of the audit log.

use crate::access::{AppScope, Reader};
use crate::audit::ActorView;
use crate::endpoints::EndpointFinder;
use crate::error::Result;
use crate::input::{List, Paging};
use crate::log::{Log, ReadScope};
use hookpost_core::audit::{AuditAction, HistoryCause};
use hookpost_core::ids::{Cursor, EndpointId};
use hookpost_core::time::Timestamp;
use hookpost_store::{AuditEntry, AuditStore};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// Selects entries of an app's history.
#[derive(Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct HistoryQuery {
    /// Only entries for this endpoint, and for circuit breakers that the whole app shares.
    pub endpoint_id: Option<EndpointId>,
    /// The maximum number of results on a page. The default is 50.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// The `nextCursor` value from the previous page.
    pub cursor: Option<Cursor>,
}

/// One change to an endpoint or a circuit breaker.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// When it happened.
    pub created_at: Timestamp,
    /// What happened.
    pub action: AuditAction,
    /// The endpoint's id. `null` for a circuit breaker that the whole app shares.
    pub endpoint_id: Option<EndpointId>,
    /// The names of the fields that were changed. Their values are not recorded.
    pub fields: Vec<String>,
    /// Why Hookpost disabled the endpoint, or why the circuit opened or closed.
    pub cause: Option<HistoryCause>,
    /// A human-readable explanation of the cause.
    pub message: Option<&'static str>,
    /// Who made the change.
    pub actor: ActorView,
}

/// Reads the history of changes to endpoints and circuits.
pub struct History {
    pub(crate) audit: AuditStore,
    pub(crate) finder: EndpointFinder,
    pub(crate) log: Log,
}

impl History {
    /// Lists the app's history, newest first.
    pub async fn list(
        &self,
        scope: &AppScope<Reader>,
        HistoryQuery { endpoint_id, limit, cursor }: HistoryQuery,
    ) -> Result<List<HistoryEntry>> {
        let page = Paging { limit, cursor }.request()?;
        // The id of a deleted endpoint still has its history.
        let by_uid = endpoint_id.as_ref().filter(|name| name.as_uid().is_some());
        let endpoint_id = self.finder.named(scope, by_uid).await?.map(|it| it.id).or(endpoint_id);
        let entries = self
            .audit
            .history(ReadScope::App(scope).whole_log(), endpoint_id.as_ref(), page)
            .await?;
        if entries.items.iter().all(|entry| entry.subject.is_none()) {
            self.log.check_names(ReadScope::App(scope), endpoint_id.as_ref(), None).await?;
        }
        let show = |entry: AuditEntry| HistoryEntry {
            created_at: entry.created_at,
            action: entry.action,
            endpoint_id: entry.subject.and_then(|id| id.parse().ok()),
            fields: entry.fields,
            cause: entry.cause,
            message: entry.cause.map(HistoryCause::explanation),
            actor: ActorView::from(entry.actor).shown_to(scope.caller()),
        };
        Ok(entries.map(show).into())
    }
}
