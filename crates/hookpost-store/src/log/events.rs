//! Reads events from the log.

use super::payloads;
use crate::backend::{Connections, LogIndex};
use crate::error::Result;
use crate::page::{Page, PageRequest};
use crate::scan::SOURCE_KEY;
use crate::scan::{LogScope, Scan, Subset};
use crate::sql::Sql;
use bytes::Bytes;
use hookpost_core::allowed_types::AllowedTypes;
use hookpost_core::delivery::{DeliveryStatus, Reason};
use hookpost_core::event::{Payload, Topic};
use hookpost_core::ids::{AppId, EndpointKey, EventId, EventKey, EventType, SourceId, TenantKey};
use hookpost_core::inbound::{DedupKeys, normalize_id};
use hookpost_core::labels::{EventLabels, NameSet};
use hookpost_core::replay::Candidate;
use hookpost_core::sender_headers::SenderHeaders;
use hookpost_core::time::Timestamp;
use std::collections::HashMap;
use std::sync::Arc;

/// Keeps a statement within the databases' limits on the number of parameters.
const IDS_PER_STATEMENT: usize = 1000;

row! {
    /// A stored event, without its body.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct Event {
        /// Its key in the store.
        pub key: EventKey,
        /// The id that users and receivers see.
        pub id: EventId,
        /// Its type.
        pub event_type: EventType = "type",
        /// The app that it was published to.
        pub app_id: AppId = "(SELECT id FROM apps WHERE key = e.app_key)",
        /// When it was accepted.
        pub created_at: Timestamp,
        /// Why it was not queued for any endpoint, if it was not.
        pub drop_reason: Option<Reason>,
        /// The length of its body in bytes.
        pub body_len: usize,
        /// The resource that it is about, which selects its ordering group.
        pub resource_id: Option<Arc<str>>,
        /// Set for a test event, which a replay must never send to another endpoint.
        pub only_endpoint: Option<EndpointKey> = "only_endpoint_key",
        /// Whether it is ordered by its resource even for an endpoint that asks for no order.
        pub always_ordered: bool,
        /// The earliest time to deliver it, if the publisher scheduled it.
        pub deliver_at: Option<Timestamp>,
        /// The source that received it, if it is an inbound event.
        pub source_id: Option<SourceId> = "(SELECT id FROM sources WHERE key = e.source_key)",
        /// The sender's id for it, if it is an inbound event.
        pub source_event_id: Option<Arc<str>>,
        /// Its channels and other labels.
        pub labels: EventLabels,
        /// The publisher's or the sender's id for the message.
        pub message_id: Option<Arc<str>>,
        /// When its content was erased, if it was.
        pub erased_at: Option<Timestamp>,
    }
}

impl Event {
    /// Selects the events that match `condition`. The table has the alias `e`.
    pub(crate) fn select_where(condition: Sql) -> Sql {
        select!(Event, "FROM events e WHERE").then(condition)
    }

    /// Returns the facts that endpoints subscribe by.
    pub fn topic(&self) -> Topic<'_> {
        let (event_type, channels) = (&self.event_type, &self.labels.channels);
        Topic { event_type, source: self.source_id.as_ref(), channels }
    }

    pub(super) fn replay_candidate(&self) -> Candidate<'_> {
        let Self { created_at, drop_reason, only_endpoint, .. } = *self;
        let is_erased = self.erased_at.is_some();
        Candidate { topic: self.topic(), created_at, drop_reason, only_endpoint, is_erased }
    }
}

/// An event, and how far its deliveries have come.
#[derive(Debug, Clone)]
pub struct EventProgress {
    /// The event.
    pub event: Event,
    /// How many of its endpoints have each status.
    pub statuses: Vec<(DeliveryStatus, u64)>,
}

row! {
    struct StatusCount {
        event: EventKey = "event_key",
        status: DeliveryStatus,
        count: u64 = "count(*)",
    }
}

row! {
    struct DatedId {
        key: EventKey,
        id: EventId,
        created_at: Timestamp,
    }
}

/// Conditions for a list of events. `None` matches everything.
#[derive(Debug, Clone, Default)]
pub struct EventFilter {
    /// An event's own id, or the id that its sender gave it.
    pub event_id: Option<String>,
    /// An exact event type.
    pub event_type: Option<EventType>,
    /// The source that received it.
    pub source_id: Option<SourceId>,
    /// Its resource and its message.
    pub references: References,
    /// Whether the event was queued for no endpoint.
    pub dropped: Option<bool>,
    /// Further conditions.
    pub labels: LabelFilter,
}

/// Conditions on an event's type and labels. An empty one matches everything.
#[derive(Debug, Clone, Default)]
pub struct LabelFilter {
    /// It has one of these types.
    pub event_types: Vec<EventType>,
    /// It has all of these channels.
    pub channels: NameSet,
    /// It has all of these tags.
    pub tags: NameSet,
    /// Its type is allowed, if there is a list.
    pub allowed: Option<AllowedTypes>,
}

/// Conditions on the ids that an event's publisher or sender gave it. `None` matches everything.
#[derive(Debug, Clone, Default)]
pub struct References {
    /// The resource that it is about.
    pub resource_id: Option<String>,
    /// The id of its message.
    pub message_id: Option<String>,
}

/// Returns the ways in which an id may be stored, each with the condition for that. A source escapes
/// the ids that it receives.
fn spellings(id: &str) -> Vec<(String, &'static str)> {
    let (published, received) = (id.replace('\0', "%00"), normalize_id(id).to_string());
    if published == received {
        return vec![(published, "")];
    }
    vec![(published, ""), (received, "AND source_key IS NOT NULL")]
}

impl References {
    pub(crate) fn is_empty(&self) -> bool {
        self.resource_id.is_none() && self.message_id.is_none()
    }

    /// Returns an `AND` condition on the message of a row of `events`.
    pub(super) fn and_message(&self) -> Sql {
        let Some(id) = &self.message_id else { return Sql::default() };
        let matches = |(id, also)| sql!(format!("OR message_id = ? {also}"), id);
        sql!("AND").subquery(spellings(id).into_iter().map(matches).fold(sql!("FALSE"), Sql::then))
    }

    /// Adds the conditions to a scan of events, and returns what `select` makes of that. The result
    /// may have up to twice the scan's limit, in any order.
    pub(crate) fn select_keys(&self, mut scan: Scan, select: impl Fn(&Scan) -> Sql) -> Sql {
        scan.filter = self.and_message().then(scan.filter);
        let Some(id) = &self.resource_id else { return select(&scan) };
        let select = |(id, also): (String, &str)| {
            let filter = scan.filter.clone().then(sql!(also));
            let keys = select(&Scan { resource_id: Some(id), filter, ..scan.clone() });
            sql!("SELECT key FROM").subquery(keys).then(sql!("AS found"))
        };
        let selects = spellings(id).into_iter().map(select);
        selects
            .reduce(|first, second| first.then(sql!("UNION ALL")).then(second))
            .unwrap_or_default()
    }
}

/// Returns an `AND` condition that a source received the event of a row of `deliveries`.
pub(super) fn and_received_by(source: Option<&SourceId>) -> Sql {
    let is_same = format!("(SELECT source_key FROM events WHERE key = event_key) = {SOURCE_KEY}");
    Sql::default().and(&is_same, source)
}

impl LabelFilter {
    /// Returns its type if it has exactly one, which a scan can look up in its index.
    pub(super) fn only_type(&self) -> Option<EventType> {
        self.event_types.first().filter(|_| self.event_types.len() == 1).cloned()
    }

    /// Returns an `AND` condition that the type in `column` is allowed.
    pub(super) fn and_allowed(&self, column: &str) -> Sql {
        Sql::default().and_type_matches(column, self.allowed.as_ref().map(AllowedTypes::patterns))
    }

    /// Returns its other conditions on a row of `events`, each starting with `AND`.
    pub(super) fn conditions(&self) -> Sql {
        let mut conditions = match &self.event_types[..] {
            [] => Sql::default(),
            names => sql!("AND type IN").list(names),
        };
        for (column, names) in [("channels", &self.channels), ("tags", &self.tags)] {
            // `LIKE` would ignore case on SQLite, and the databases have no search in common.
            let has = format!("replace(' ' || {column} || ' ', ?, '') <> ' ' || {column} || ' '");
            for name in names.iter() {
                conditions = conditions.and(&has, Some(format!(" {name} ")));
            }
        }
        conditions
    }

    /// Returns an `AND` condition that the event of a row of `deliveries` matches.
    pub(super) fn and_event_matches(&self) -> Sql {
        match self.conditions() {
            none if none.text.is_empty() => none,
            conditions => sql!("AND 1 =")
                .subquery(sql!("SELECT 1 FROM events WHERE key = event_key").then(conditions)),
        }
    }
}

/// Selects the keys of the events, in any tenant, that have this id or that arrived with it.
pub(super) fn select_keys_with_id(id: &str) -> Sql {
    // A sender's id may be given as it was sent, or as the log shows it.
    let stored = normalize_id(id);
    let shown = if id.contains(char::is_control) { &stored } else { id };
    let arrived_with = |id| {
        let (first, end) = DedupKeys::range_of_event(id);
        sql!("UNION ALL SELECT event_key FROM inbox_keys WHERE name >= ? AND name < ?", first, end)
    };
    sql!("SELECT key FROM events WHERE id = ?", stored)
        .then(arrived_with(&stored))
        .then(arrived_with(shown))
}

/// Reads events and their bodies.
#[derive(Clone)]
pub struct EventLog {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) log_index: Arc<dyn LogIndex>,
}

impl EventLog {
    /// Returns those of the ids that events of the tenant have.
    pub async fn stored_ids(&self, tenant: TenantKey, ids: &[&EventId]) -> Result<Vec<EventId>> {
        let (mut session, mut stored) = (self.db.read().await?, Vec::new());
        for ids in ids.chunks(IDS_PER_STATEMENT) {
            let select = sql!("SELECT id FROM events WHERE tenant_key = ? AND id IN", tenant);
            stored.extend(session.values::<EventId>(select.list(ids)).await?);
        }
        Ok(stored)
    }

    /// Visits the id of every tenant's events since a time, newest first, and perhaps a few more.
    pub async fn visit_ids(&self, since: Timestamp, mut visit: impl FnMut(&EventId)) -> Result<()> {
        let mut below = EventKey(i64::MAX);
        loop {
            let from = "FROM events WHERE key < ? ORDER BY key DESC LIMIT ?";
            let select = select!(DatedId, from, below, IDS_PER_STATEMENT);
            let page: Vec<DatedId> = self.db.read().await?.all(select).await?;
            page.iter().for_each(|event| visit(&event.id));
            match page.last() {
                Some(oldest) if oldest.created_at >= since => below = oldest.key,
                _ => return Ok(()),
            }
        }
    }

    /// Returns the event with this id, if it is in the scope. The scope's period is ignored.
    pub async fn get(&self, scope: LogScope, id: &EventId) -> Result<Option<Event>> {
        let condition = sql!("e.id = ? AND e.tenant_key = ?", id, scope.tenant)
            .and("e.app_key = ?", scope.app)
            .then(scope.and_visible("e.only_endpoint_key", "key"));
        self.db.read().await?.first(Event::select_where(condition)).await
    }

    /// Returns those of the events that still exist.
    pub async fn by_key(&self, keys: &[EventKey]) -> Result<Vec<Event>> {
        self.db.read().await?.all(Event::select_where(sql!("e.key IN").list(keys))).await
    }

    /// Returns those of the events that still exist, each with how many of its endpoints have each
    /// status. Only an endpoint's latest delivery counts, so a replay replaces what it repeats.
    pub async fn progress(&self, scope: LogScope, keys: &[EventKey]) -> Result<Vec<EventProgress>> {
        let latest = sql!("SELECT max(key) FROM deliveries WHERE event_key IN")
            .list(keys)
            .then(scope.and_visible("endpoint_key", "key"))
            .then(sql!("GROUP BY event_key, endpoint_key"));
        let select = select!(StatusCount, "FROM deliveries WHERE key IN")
            .subquery(latest)
            .then(sql!("GROUP BY event_key, status ORDER BY status"));
        let mut session = self.db.read().await?;
        let counts: Vec<StatusCount> = session.all(select).await?;
        let events =
            Event::select_where(sql!("e.key IN").list(keys)).then(sql!("ORDER BY e.key DESC"));
        let with_counts = |event: Event| {
            let own = counts.iter().filter(|it| it.event == event.key);
            EventProgress { statuses: own.map(|it| (it.status, it.count)).collect(), event }
        };
        Ok(session.all(events).await?.into_iter().map(with_counts).collect())
    }

    /// Returns what is sent for the event, or `None` if retention has removed it.
    pub async fn payload(&self, event: EventKey) -> Result<Option<Arc<Payload>>> {
        let mut session = self.db.read().await?;
        Ok(payloads::read(&mut session, &[event]).await?.remove(&event))
    }

    /// Like [`Self::payload`], for several events.
    pub async fn payloads(&self, events: &[EventKey]) -> Result<HashMap<EventKey, Arc<Payload>>> {
        payloads::read(&mut self.db.read().await?, events).await
    }

    /// Returns the headers that an inbound event arrived with. Other events have none.
    pub async fn sender_headers(&self, event: EventKey) -> Result<SenderHeaders> {
        let select = sql!("SELECT headers FROM bodies WHERE event_key = ?", event);
        let headers = self.db.read().await?.first_value::<Option<Bytes>>(select).await?;
        Ok(SenderHeaders(headers.flatten().unwrap_or_default()))
    }

    /// Returns a page of the scope's events that match the filter.
    pub async fn list(
        &self,
        scope: LogScope,
        filter: &EventFilter,
        page: PageRequest,
    ) -> Result<Page<Event>> {
        let queued = if filter.dropped == Some(false) { "AND drop_reason IS NULL" } else { "" };
        let conditions = sql!(queued)
            .then(filter.labels.conditions())
            .then(filter.labels.and_allowed("type"))
            .then(scope.and_visible("only_endpoint_key", "key"));
        let scan = Scan {
            subset: (filter.dropped == Some(true)).then_some(Subset::Unsent),
            event_type: filter.event_type.clone().or(filter.labels.only_type()),
            source: filter.source_id.clone(),
            ..Scan::page("events", scope, conditions, page)
        };
        let order = sql!(format!("ORDER BY e.key {}", scan.direction()));
        let keys = filter.references.select_keys(scan, |scan| match &filter.event_id {
            Some(id) => scan.select_keys_by(sql!("key IN").subquery(select_keys_with_id(id))),
            None => self.log_index.select_keys(scan),
        });
        let select = Event::select_where(sql!("e.key IN").subquery(keys)).then(order);
        let events: Vec<Event> = self.db.read().await?.all(select).await?;
        Ok(page.page(events, |event| event.key.0))
    }
}
