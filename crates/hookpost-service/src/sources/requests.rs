//! What became of the requests that a source received.

use super::manage::find_source;
use crate::access::{AppScope, Developer};
use crate::error::Result;
use crate::input::{List, Paging};
use hookpost_core::delivery::{DeliveryStatus, Reason};
use hookpost_core::ids::{Cursor, EventId, EventType};
use hookpost_core::inbound::{InboundOutcome, normalize_id};
use hookpost_core::time::Timestamp;
use hookpost_engine::SourceLog;
use hookpost_store::{
    EventFilter, EventLog, EventProgress, LogScope, LoggedSourceRequest, PageRequest,
    SourceRequest, SourceRequestFilter, SourceRequestLog, SourceStore,
};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use utoipa::{IntoParams, ToSchema};

const LATEST_EVENTS: PageRequest = PageRequest::newest(10);

/// Selects entries of a source's request log.
#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct RequestQuery {
    /// Only requests with this event id, as the sender gave it.
    pub event_id: Option<String>,
    /// If `true`, URL verification requests that were answered are listed too.
    pub handshakes: Option<bool>,
    /// The maximum number of results on a page. The default is 50.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// The `nextCursor` value from the previous page.
    pub cursor: Option<Cursor>,
}

/// A request to a source that was not forwarded.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = SourceRequest)]
pub struct RequestView {
    /// When the request was received.
    pub received_at: Timestamp,
    /// The id that the sender gave the event. For a rejected request, it is taken from the headers
    /// and is not verified.
    pub source_event_id: Option<String>,
    /// The HTTP status that Hookpost returned to the sender.
    pub response_status: u16,
    /// Why the request was not forwarded.
    pub outcome: InboundOutcome,
    /// A human-readable explanation of the cause.
    pub message: String,
    /// For a duplicate, the id of the event that it repeated. It is left out once that event has
    /// been removed from the log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original_event_id: Option<EventId>,
    /// That event, for the console. It is not part of the JSON.
    #[serde(skip)]
    pub original: Option<ReceivedEvent>,
}

/// An event that a source accepted, and what became of it.
#[derive(Clone)]
pub struct ReceivedEvent {
    /// Hookpost's id for it.
    pub event_id: EventId,
    /// Its type.
    pub event_type: EventType,
    /// The sender's id for it.
    pub source_event_id: Option<Arc<str>>,
    /// When it was accepted.
    pub received_at: Timestamp,
    /// Why it was not queued for any endpoint when it arrived, if it was not.
    pub drop_reason: Option<Reason>,
    /// How many endpoints' latest deliveries of it have each status.
    pub statuses: Vec<(DeliveryStatus, u64)>,
}

impl From<&EventProgress> for ReceivedEvent {
    fn from(EventProgress { event, statuses }: &EventProgress) -> Self {
        Self {
            event_id: event.id.clone(),
            event_type: event.event_type.clone(),
            source_event_id: event.source_event_id.clone(),
            received_at: event.created_at,
            drop_reason: event.drop_reason,
            statuses: statuses.clone(),
        }
    }
}

impl From<SourceRequest> for RequestView {
    fn from(request: SourceRequest) -> Self {
        Self {
            received_at: request.received_at,
            source_event_id: request.source_event_id.as_deref().map(String::from),
            response_status: request.response_status,
            outcome: request.outcome,
            message: request.message,
            original_event_id: None,
            original: None,
        }
    }
}

/// Reads what sources have received.
pub struct SourceRequests {
    pub(crate) sources: SourceStore,
    pub(crate) requests: SourceRequestLog,
    pub(crate) events: EventLog,
    pub(crate) source_log: SourceLog,
}

impl SourceRequests {
    /// Lists the requests to a source that were not forwarded, newest first.
    pub async fn list(
        &self,
        scope: &AppScope<Developer>,
        id: &str,
        query: RequestQuery,
    ) -> Result<List<RequestView>> {
        let source = find_source(&self.sources, scope, id).await?;
        let page = Paging { limit: query.limit, cursor: query.cursor }.request()?;
        let filter = SourceRequestFilter {
            event_id: query.event_id.as_deref().map(normalize_id),
            with_handshakes: query.handshakes == Some(true),
        };
        self.source_log.flush_diagnosed(source.key).await;
        let page = self.requests.list(source.key, filter, page).await?;
        let keys = Vec::from_iter(page.items.iter().filter_map(|logged| logged.original));
        let originals = self.events.progress(log_of(scope), &keys).await?;
        let view = |logged: LoggedSourceRequest| {
            let original = originals.iter().find(|it| Some(it.event.key) == logged.original);
            RequestView {
                original_event_id: original.map(|it| it.event.id.clone()),
                original: original.map(Into::into),
                ..logged.request.into()
            }
        };
        Ok(page.map(view).into())
    }

    /// Returns the latest events that a source accepted, newest first.
    pub async fn latest_events(
        &self,
        scope: &AppScope<Developer>,
        id: &str,
    ) -> Result<Vec<ReceivedEvent>> {
        let source = find_source(&self.sources, scope, id).await?;
        let filter = EventFilter { source_id: Some(source.id), ..EventFilter::default() };
        let events = self.events.list(log_of(scope), &filter, LATEST_EVENTS).await?.items;
        let keys = Vec::from_iter(events.iter().map(|event| event.key));
        Ok(self.events.progress(log_of(scope), &keys).await?.iter().map(Into::into).collect())
    }
}

fn log_of(scope: &AppScope<Developer>) -> LogScope {
    let log = LogScope::of_app(scope.app().tenant, scope.app().key);
    LogScope { hides_internal: scope.hides_internal(), ..log }
}
