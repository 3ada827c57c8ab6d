//! Finds the next events of an erasure, newest first, and whatever else has its text.

use super::content::clear_attempts;
use crate::backend::Session;
use crate::error::Result;
use crate::log::body_search::{EVENTS_PER_STEP, containing, limit_bytes};
use crate::log::{Event, EventFilter, EventLog, References};
use crate::page::PageRequest;
use crate::scan::LogScope;
use crate::sql::Sql;
use bytes::Bytes;
use hookpost_core::erasure::ErasureSelector;
use hookpost_core::ids::{Cursor, DeliveryKey, EventKey};
use hookpost_core::inbound::normalize_id;
use hookpost_core::text_search::TextSearch;

/// A step that writes is shorter than one that only reads.
const ERASED_PER_STEP: usize = 128;
const ATTEMPTS_PER_READ: usize = 512;

/// One step of an erasure.
pub struct ErasureStep {
    /// The events to erase. Some may have been erased before.
    pub events: Vec<Event>,
    /// The statements that remove the text from other places.
    pub(super) also: Vec<Sql>,
    /// Those of its events that lose a resource id, a message id, a channel or a tag.
    pub(super) named: Vec<EventKey>,
    pub(super) scanned: usize,
    /// It is `None` for the last step.
    pub(super) next: Option<Cursor>,
}

impl ErasureStep {
    /// Returns the keys of its events.
    pub fn keys(&self) -> Vec<EventKey> {
        self.events.iter().map(|event| event.key).collect()
    }

    pub(super) async fn find(
        log: &EventLog,
        scope: LogScope,
        selector: &ErasureSelector,
        cursor: Option<Cursor>,
    ) -> Result<Self> {
        let page = |limit| PageRequest { cursor, ..PageRequest::newest(limit) };
        let found = match selector {
            ErasureSelector::Contains(text) => {
                let read = log.list(scope, &EventFilter::default(), page(EVENTS_PER_STEP)).await?;
                let mut session = log.db.read_by_index().await?;
                return Self::with_text(&mut session, scope, text, read.items, read.next_cursor)
                    .await;
            }
            ErasureSelector::ResourceId(id) => {
                let references = References { resource_id: Some(id.clone()), message_id: None };
                log.list(
                    scope,
                    &EventFilter { references, ..EventFilter::default() },
                    page(ERASED_PER_STEP),
                )
                .await?
            }
            ErasureSelector::EventIds(ids) => {
                let keys = sql!(
                    "SELECT key + 0 AS key FROM events WHERE tenant_key = ? AND id IN",
                    scope.tenant
                )
                .list(ids)
                .and("app_key = ?", scope.app);
                let select = page(ERASED_PER_STEP)
                    .restrict(Event::select_where(sql!("key IN").subquery(keys)));
                page(ERASED_PER_STEP)
                    .page(log.db.read().await?.all(select).await?, |event: &Event| event.key.0)
            }
        };
        let mut step = Self {
            events: found.items,
            also: Vec::new(),
            named: Vec::new(),
            scanned: 0,
            next: found.next_cursor,
        };
        if !limit_bytes(&mut step.events) {
            step.next = step.events.last().map(|last| Cursor(last.key.0));
        }
        Ok(Self { scanned: step.events.len(), ..step })
    }

    async fn with_text(
        session: &mut Session,
        scope: LogScope,
        text: &str,
        mut read: Vec<Event>,
        mut next: Option<Cursor>,
    ) -> Result<Self> {
        let (search, found) = (TextSearch::new(text), read.len());
        limit_bytes(&mut read);
        let matches = containing(session, &read, &search, true).await?;
        // A source escapes the ids that it receives.
        let spellings = [text.to_owned(), normalize_id(text).to_string()];
        let has_text = |name: &str| spellings.iter().any(|it| name.contains(it));
        let is_labelled = |event: &Event| {
            event.labels.channels.iter().chain(event.labels.tags.iter()).any(has_text)
        };
        let is_named = |event: &Event| {
            let ids = [&event.resource_id, &event.message_id];
            ids.into_iter().flatten().any(|id| has_text(id)) || is_labelled(event)
        };
        let is_match = |event: &Event| matches.contains(&event.key) || is_named(event);
        let excess =
            read.iter().enumerate().filter(|(_, event)| is_match(event)).nth(ERASED_PER_STEP);
        read.truncate(excess.map_or(found, |(index, _)| index));
        if read.len() < found {
            next = read.last().map(|last| Cursor(last.key.0));
        }
        let (scanned, (events, others)): (_, (Vec<_>, Vec<_>)) =
            (read.len(), read.into_iter().partition(is_match));
        let mut also = attempts_with_text(session, &others, &search).await?;
        let named: Vec<_> =
            events.iter().filter(|event| is_named(event)).map(|event| event.key).collect();
        if !named.is_empty() {
            also.extend(spellings.iter().flat_map(|text| forget_references(&named, text)));
        }
        let labelled = events.iter().filter(|event| is_labelled(event));
        also.extend(labelled.map(|event| forget_labels(event, has_text)));
        if next.is_none() {
            also.extend(spellings.iter().map(|text| forget_requests(scope, text)));
        }
        Ok(Self { events, also, named, scanned, next })
    }
}

/// Returns the condition that a column of text contains `text`. The databases have no function for
/// that in common.
fn has_part(column: &str, text: &str) -> Sql {
    sql!(format!("replace({column}, ?, '') <> {column}"), text.to_owned())
}

/// Removes those of the event's channels and tags that have the text.
fn forget_labels(event: &Event, has_text: impl Fn(&str) -> bool) -> Sql {
    let [channels, tags] = [&event.labels.channels, &event.labels.tags].map(|names| {
        let kept = Vec::from_iter(names.iter().filter(|name| !has_text(name)));
        (!kept.is_empty()).then(|| kept.join(" "))
    });
    sql!("UPDATE events SET channels = ?, tags = ? WHERE key = ?", channels, tags, event.key)
}

/// Removes the events' resource ids and message ids that contain the text, with what their sources
/// remember of those.
fn forget_references(events: &[EventKey], text: &str) -> [Sql; 4] {
    let resources = sql!("SELECT source_key, resource_id FROM events WHERE key IN")
        .list(events)
        .then(sql!("AND"))
        .then(has_part("resource_id", text));
    let clear = |column| {
        sql!(format!("UPDATE events SET {column} = NULL WHERE key IN"))
            .list(events)
            .then(sql!("AND"))
            .then(has_part(column, text))
    };
    let message_keys = sql!("DELETE FROM inbox_keys WHERE event_key IN")
        .list(events)
        .then(sql!("AND substr(name, 1, 2) = 'm ' AND"));
    [
        sql!("DELETE FROM routed_ages WHERE (source_key, resource_id) IN").subquery(resources),
        message_keys.then(has_part("name", text)),
        clear("resource_id"),
        clear("message_id"),
    ]
}

/// Removes the requests that the scope's sources did not forward, if they mention the text.
fn forget_requests(scope: LogScope, text: &str) -> Sql {
    let all_text =
        "(message || ' ' || coalesce(source_event_id, '') || ' ' || coalesce(repeated_key, ''))";
    sql!("DELETE FROM source_requests WHERE source_key IN")
        .subquery(sql!("SELECT key FROM sources WHERE app_key IN").subquery(scope.select_apps()))
        .then(sql!("AND"))
        .then(has_part(all_text, text))
}

row! {
    struct AttemptContent {
        delivery: DeliveryKey = "delivery_key",
        number: u32,
        response_body: Option<Bytes>,
        headers: Option<Bytes>,
        error_message: Option<String>,
        request: Option<String>,
    }
}

/// A receiver can mention the text in its response to an event that doesn't have it. Returns the
/// statements that clear those attempts.
async fn attempts_with_text(
    session: &mut Session,
    events: &[Event],
    text: &TextSearch,
) -> Result<Vec<Sql>> {
    let (mut statements, mut after) = (Vec::new(), (DeliveryKey(0), 0));
    let deliveries =
        sql!("SELECT key FROM deliveries WHERE event_key IN").list(events.iter().map(|it| it.key));
    loop {
        let from = "FROM attempts LEFT JOIN attempt_requests USING (delivery_key, number) WHERE delivery_key IN";
        let next = "AND (delivery_key + 0, number) > (?, ?) ORDER BY delivery_key, number LIMIT ?";
        let select = select!(AttemptContent, from).subquery(deliveries.clone()).then(sql!(
            next,
            after.0,
            after.1,
            ATTEMPTS_PER_READ
        ));
        let attempts: Vec<AttemptContent> = session.all(select).await?;
        for attempt in &attempts {
            let texts = [&attempt.error_message, &attempt.request]
                .into_iter()
                .flatten()
                .map(String::as_bytes);
            let blobs =
                [&attempt.response_body, &attempt.headers].into_iter().flatten().map(|it| &it[..]);
            if texts.chain(blobs).any(|content| text.is_in(content)) {
                statements.extend(clear_attempts(sql!(
                    "delivery_key = ? AND number = ?",
                    attempt.delivery,
                    attempt.number
                )));
            }
        }
        match attempts.get(ATTEMPTS_PER_READ - 1) {
            Some(last) => after = (last.delivery, last.number),
            None => return Ok(statements),
        }
    }
}
