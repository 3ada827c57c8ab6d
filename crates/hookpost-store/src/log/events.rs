use super::scan::{Scan, Subset};
use crate::sql::{Row, Sql};
use crate::{LogScope, Page, PageRequest, Result};
use hookpost_core::delivery::Reason;
use hookpost_core::ids::{AppId, EndpointKey, EventId, EventKey, EventType, SourceId};
use hookpost_core::inbound::{DedupKeys, normalize_id};
use hookpost_core::replay::Candidate;
use hookpost_core::sender_headers::SenderHeaders;
use hookpost_core::time::Timestamp;
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    pub key: EventKey,
    pub id: EventId,
    pub event_type: EventType,
    pub app_id: AppId,
    pub created_at: Timestamp,
    pub drop_reason: Option<Reason>,
    pub body_len: usize,
    pub resource_id: Option<Arc<str>>,
    pub only_endpoint: Option<EndpointKey>,
    pub always_ordered: bool,
    pub deliver_at: Option<Timestamp>,
    pub source_id: Option<SourceId>,
    pub source_event_id: Option<Arc<str>>,
}

#[derive(Debug, Clone, Default)]
pub struct EventFilter {
    /// Hookpost's own id, or a sender's.
    pub event_id: Option<String>,
    pub event_type: Option<EventType>,
    pub dropped: Option<bool>,
}

/// Selects the events, of any tenant, that have this id or came with it.
pub(super) fn events_called(id: &str) -> Sql {
    // It may be given as it was sent, or as the log shows it.
    let stored = normalize_id(id);
    let shown = if id.contains(char::is_control) { &stored } else { id };
    let came_with = |id| {
        let (first, end) = DedupKeys::range_of_event(id);
        sql!("UNION ALL SELECT event_key FROM inbox_keys WHERE name >= ? AND name < ?", first, end)
    };
    sql!("SELECT key FROM events WHERE id = ?", stored)
        .then(came_with(&stored))
        .then(came_with(shown))
}

impl Event {
    pub(crate) fn candidate(&self) -> Candidate<'_> {
        let Self { ref event_type, created_at, drop_reason, only_endpoint, .. } = *self;
        Candidate { event_type, created_at, drop_reason, only_endpoint }
    }

    pub(crate) fn select() -> Sql {
        sql!(
            "SELECT e.key, e.id, e.type, (SELECT id FROM apps WHERE key = e.app_key), e.created_at,
                 e.drop_reason, e.body_len, e.resource_id, e.only_endpoint_key, e.always_ordered, e.deliver_at,
                 (SELECT id FROM sources WHERE key = e.source_key), e.source_event_id
             FROM events e WHERE"
        )
    }

    pub(crate) fn read(row: &mut Row) -> Result<Self> {
        Ok(Self {
            key: row.take()?,
            id: row.take()?,
            event_type: row.take()?,
            app_id: row.take()?,
            created_at: row.take()?,
            drop_reason: row.take()?,
            body_len: row.take()?,
            resource_id: row.take()?,
            only_endpoint: row.take()?,
            always_ordered: row.take()?,
            deliver_at: row.take()?,
            source_id: row.take()?,
            source_event_id: row.take()?,
        })
    }
}

impl crate::EventLog {
    pub async fn payload(
        &self,
        event: EventKey,
    ) -> Result<Option<Arc<hookpost_core::event::Payload>>> {
        Ok(crate::Queue(self.0.clone()).payloads(&[event]).await?.remove(&event))
    }

    pub async fn get(&self, scope: LogScope, id: &EventId) -> Result<Option<Event>> {
        let identity = sql!("e.id = ? AND e.tenant_key = ?", id, scope.tenant)
            .and("e.app_key = ?", scope.app)
            .then(scope.shows("e.only_endpoint_key", "key"));
        self.backend.read().await?.first(Event::select().then(identity), Event::read).await
    }

    pub async fn sender_headers(&self, event: EventKey) -> Result<SenderHeaders> {
        let select = sql!("SELECT headers FROM bodies WHERE event_key = ?", event);
        let headers = self.backend.read().await?.first(select, Row::take::<Option<_>>).await?;
        Ok(SenderHeaders(headers.flatten().unwrap_or_default()))
    }

    pub async fn list(
        &self,
        scope: LogScope,
        filter: &EventFilter,
        page: PageRequest,
    ) -> Result<Page<Event>> {
        let kept = if filter.dropped == Some(false) { "AND drop_reason IS NULL" } else { "" };
        let shown = scope.shows("only_endpoint_key", "key");
        let scan = Scan {
            subset: (filter.dropped == Some(true)).then_some(Subset::Unsent),
            event_type: filter.event_type.clone(),
            ..Scan::page("events", scope, sql!(kept).then(shown), page)
        };
        let lookup = filter.event_id.as_ref().map(|id| sql!("key IN").subquery(events_called(id)));
        let keys = self.scanned_keys(&scan, lookup);
        let select =
            Event::select().then(sql!("e.key IN")).subquery(keys).then(sql!("ORDER BY e.key DESC"));
        let events = self.backend.read().await?.all(select, Event::read).await?;
        Ok(page.page(events, |event| event.key.0))
    }
}
