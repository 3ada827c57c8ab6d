//! Reads deliveries and their attempts from the log.

use super::delivery_filter::{DeliveryFilter, IS_OF_REPLAY};
use super::events::select_keys_with_id;
use crate::backend::{Connections, LogIndex};
use crate::catalog::endpoint_rows;
use crate::catalog::endpoint_urls::SealedUrl;
use crate::error::Result;
use crate::master_key::MasterKey;
use crate::page::{Page, PageRequest};
use crate::scan::{LogScope, Scan};
use crate::sql::Sql;
use bytes::Bytes;
use hookpost_core::attempt_headers::{AttemptFacts, HeaderList, PackedHeaders};
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::delivery::{Attempt, AttemptError, DeliveryStatus, ErrorKind, Reason};
use hookpost_core::ids::{
    AppId, AppKey, DeliveryKey, EndpointId, EndpointKey, EventId, EventKey, EventType, UrlKey,
};
use hookpost_core::sender_headers::SenderHeaders;
use hookpost_core::time::Timestamp;
use hookpost_core::transformation::EncodedRequest;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// Limits the memory needed to read one event. A delivery with no attempts counts as one.
const MAX_ATTEMPTS_PER_EVENT: usize = 2000;

/// The sending of one event to one endpoint.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Delivery {
    /// Its key, which users see as its id.
    pub key: DeliveryKey,
    /// The id of its event.
    pub event_id: EventId,
    /// The key of its event.
    pub event: EventKey,
    /// The resource that its event is about.
    pub resource_id: Option<Arc<str>>,
    /// Whether a source received its event.
    pub is_inbound: bool,
    /// When its event's content was erased, if it was.
    pub erased_at: Option<Timestamp>,
    /// When its event was created. That is earlier than its own time only for a replay.
    pub event_created_at: Timestamp,
    /// The type of its event.
    pub event_type: EventType,
    /// The id of its app.
    pub app_id: AppId,
    /// The id of its endpoint, which may have been deleted.
    pub endpoint_id: EndpointId,
    /// The key of its endpoint.
    pub endpoint: EndpointKey,
    /// Whether its endpoint is currently internal.
    pub endpoint_is_internal: bool,
    /// Whether it is pending, or how it ended.
    pub status: DeliveryStatus,
    /// Why it failed or was dropped.
    pub reason: Option<Reason>,
    /// How many attempts have been recorded.
    pub attempt_count: u32,
    /// When it is due, if it is pending.
    pub next_attempt_at: Option<Timestamp>,
    /// When it was created, by a publish or by a replay.
    pub created_at: Timestamp,
    /// Whether it is waiting for an earlier delivery of its ordering group.
    pub is_behind_head: bool,
    /// Whether a consumer holds it. If so, `next_attempt_at` is the end of the lease.
    pub is_leased: bool,
    /// Its latest attempt, if it has had one.
    pub last_attempt: Option<LastAttempt>,
}

/// The summary of a delivery's latest attempt that a list shows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LastAttempt {
    /// Where it was sent, with any password masked. It is `None` for a lease.
    pub callback_url: Option<String>,
    /// Whether the endpoint was internal at the time.
    pub internal: bool,
    /// How long it took.
    pub duration_ms: u32,
    /// The HTTP status, if there was a response.
    pub response_status: Option<u16>,
    /// How it failed, or `None` if it succeeded.
    pub error_kind: Option<ErrorKind>,
}

row! {
    /// The facts about a pending delivery that explain why it is waiting.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct QueuePosition {
        /// Whether it is waiting for an earlier delivery of its ordering group.
        pub is_behind_head: bool,
        /// Whether it has had an attempt.
        pub attempted: bool,
        /// When it is due.
        pub due_at: Timestamp,
    }
}

impl Delivery {
    /// Returns its position in the queue, or `None` if it is not pending.
    pub fn position(&self) -> Option<QueuePosition> {
        let (is_behind_head, attempted) = (self.is_behind_head, self.attempt_count > 0);
        // A leased delivery counts as due.
        let due_at =
            self.next_attempt_at.map(|at| if self.is_leased { self.created_at } else { at });
        due_at.map(|due_at| QueuePosition { is_behind_head, attempted, due_at })
    }
}

/// A delivery with all of its attempts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeliveryHistory {
    /// The delivery.
    pub delivery: Delivery,
    /// Its attempts, oldest first.
    pub attempts: Vec<LoggedAttempt>,
}

/// An attempt, with the URL that it was sent to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoggedAttempt {
    /// What was recorded.
    pub attempt: Attempt,
    /// Where it was sent, with any password masked. It is `None` for a lease.
    pub callback_url: Option<String>,
    /// The headers of its request, if the log has them.
    pub request_headers: Option<HeaderList>,
    /// The headers of its response, if the log has them.
    pub response_headers: Option<HeaderList>,
}

row! {
    struct StoredDelivery {
        key: DeliveryKey = "d.key",
        event_id: EventId = "e.id",
        event: EventKey = "d.event_key",
        resource_id: Option<Arc<str>> = "e.resource_id",
        is_inbound: bool = "e.source_key IS NOT NULL",
        erased_at: Option<Timestamp> = "e.erased_at",
        event_created_at: Timestamp = "e.created_at",
        event_type: EventType = "d.event_type",
        app_id: AppId = "a.id",
        endpoint_id: EndpointId = "n.id",
        endpoint: EndpointKey = "n.key",
        endpoint_is_internal: bool = "n.internal",
        status: DeliveryStatus = "d.status",
        reason: Option<Reason> = "d.reason",
        attempt_count: u32 = "d.attempt_count",
        next_attempt_at: Option<Timestamp> = "p.due_at",
        created_at: Timestamp = "d.created_at",
        is_behind_head: bool = "coalesce(p.waiting, 0) = 1",
        is_leased: bool = "p.leased_at IS NOT NULL",
        last_internal: Option<bool> = "t.internal",
        last_duration_ms: Option<u32> = "t.duration_ms",
        last_response_status: Option<u16> = "t.response_status",
        last_error_kind: Option<ErrorKind> = "t.error_kind",
        last_url: SealedUrl,
    }
}

impl StoredDelivery {
    fn select(keys: Sql, direction: &str) -> Sql {
        select!(
            Self,
            "FROM deliveries d
             JOIN events e ON e.key = d.event_key
             JOIN apps a ON a.key = d.app_key
             JOIN endpoints n ON n.key = d.endpoint_key
             LEFT JOIN pending p ON p.delivery_key = d.key
             LEFT JOIN attempts t ON t.delivery_key = d.key AND t.number = d.attempt_count
             LEFT JOIN endpoint_urls u ON u.key = t.url_key
             WHERE d.key IN"
        )
        .subquery(keys)
        .then(sql!(format!("ORDER BY d.key {direction}")))
    }

    fn decrypt(self, master_key: &MasterKey) -> Delivery {
        let last = self.last_internal.zip(self.last_duration_ms);
        Delivery {
            key: self.key,
            event_id: self.event_id,
            event: self.event,
            resource_id: self.resource_id,
            is_inbound: self.is_inbound,
            erased_at: self.erased_at,
            event_created_at: self.event_created_at,
            event_type: self.event_type,
            app_id: self.app_id,
            endpoint_id: self.endpoint_id,
            endpoint: self.endpoint,
            endpoint_is_internal: self.endpoint_is_internal,
            status: self.status,
            reason: self.reason,
            attempt_count: self.attempt_count,
            next_attempt_at: self.next_attempt_at,
            created_at: self.created_at,
            is_behind_head: self.is_behind_head,
            is_leased: self.is_leased,
            last_attempt: last.map(|(internal, duration_ms)| LastAttempt {
                callback_url: self.last_url.unseal(master_key),
                internal,
                duration_ms,
                response_status: self.last_response_status,
                error_kind: self.last_error_kind,
            }),
        }
    }
}

row! {
    struct StoredAttempt {
        delivery: DeliveryKey = "delivery_key",
        number: u32,
        started_at: Timestamp,
        duration_ms: u32,
        url_key: UrlKey,
        internal: bool,
        request: Option<EncodedRequest>,
        response_status: Option<u16>,
        response_body: Option<Bytes>,
        headers: Option<Bytes>,
        error_kind: Option<ErrorKind>,
        error_message: Option<String>,
        url: SealedUrl,
    }
}

impl StoredAttempt {
    fn decrypt(
        self,
        master_key: &MasterKey,
        delivery: &Delivery,
        sender: Option<&Sender>,
    ) -> LoggedAttempt {
        let error = self.error_kind.zip(self.error_message);
        let attempt = Attempt {
            number: self.number,
            started_at: self.started_at,
            duration_ms: self.duration_ms,
            url_key: self.url_key,
            internal: self.internal,
            request: self.request,
            response_status: self.response_status,
            response_body: self.response_body,
            headers: self.headers.map(PackedHeaders),
            error: error.map(|(kind, message)| AttemptError { kind, message }),
        };
        let callback_url = self.url.unseal(master_key);
        let url = callback_url.as_ref().and_then(|url| url.parse::<CallbackUrl>().ok());
        let facts = AttemptFacts {
            authority: url.as_ref().map_or("", CallbackUrl::authority),
            app_id: delivery.app_id.as_str(),
            event_id: delivery.event_id.as_str(),
            event_type: delivery.event_type.as_str(),
            source_event_id: sender.map_or("", |sender| &sender.event_id),
            sender_headers: &SenderHeaders(
                sender.and_then(|it| it.headers.clone()).unwrap_or_default(),
            ),
            started_at: attempt.started_at,
        };
        let (request_headers, response) =
            attempt.headers.as_ref().and_then(|it| it.unpack(&facts)).unzip();
        LoggedAttempt {
            attempt,
            callback_url,
            request_headers,
            response_headers: response.flatten(),
        }
    }
}

row! {
    /// What an inbound event arrived with, which its attempts' headers refer to.
    struct Sender {
        event: EventKey = "key",
        event_id: String = "source_event_id",
        headers: Option<Bytes> = "(SELECT headers FROM bodies WHERE event_key = events.key)",
    }
}

row! {
    struct EndpointKeys {
        endpoint: EndpointKey = "key",
        app: AppKey = "app_key",
    }
}

row! {
    struct DeliverySize {
        key: DeliveryKey,
        attempt_count: usize,
    }
}

row! {
    /// The newest of an event's deliveries that go to one endpoint and have one status.
    #[derive(Debug, Clone, Copy)]
    pub struct Outcome {
        /// The event.
        pub event: EventKey = "event_key",
        /// The endpoint.
        pub endpoint: EndpointKey = "endpoint_key",
        /// The status.
        pub status: DeliveryStatus,
        /// The delivery.
        pub delivery: DeliveryKey = "max(key + 0)",
    }
}

/// Reads deliveries and their attempts.
#[derive(Clone)]
pub struct DeliveryLog {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) log_index: Arc<dyn LogIndex>,
    pub(crate) master_key: Arc<MasterKey>,
}

impl DeliveryLog {
    /// Returns a page of the scope's deliveries that match the filter.
    pub async fn list(
        &self,
        mut scope: LogScope,
        filter: &DeliveryFilter,
        page: PageRequest,
    ) -> Result<Page<Delivery>> {
        let mut session = self.db.read().await?;
        let mut conditions = scope.and_visible("endpoint_key", "key").then(filter.conditions());
        if let Some(name) = &filter.endpoint_id {
            // Several apps can have an endpoint with the same uid.
            let named = (sql!("FROM endpoints WHERE app_key IN").subquery(scope.select_apps()))
                .then(endpoint_rows::and_named(name));
            let select = select!(EndpointKeys, "").then(named.clone()).then(sql!("LIMIT 2"));
            conditions = conditions.then(match session.all(select).await?[..] {
                [] => return Ok(Page { items: Vec::new(), next_cursor: None }),
                [EndpointKeys { endpoint, app }] => {
                    // Only the part of the log that belongs to the endpoint's app has to be scanned.
                    scope.app = Some(app);
                    sql!("AND endpoint_key = ?", endpoint)
                }
                _ => sql!("AND endpoint_key IN").subquery(sql!("SELECT key").then(named)),
            });
        }
        // A message has no index. So with a period, it is cheaper to check each delivery in that.
        let mut references = filter.references.clone();
        if scope.since.is_some() && references.resource_id.is_none() && !references.is_empty() {
            let event =
                sql!("SELECT 1 FROM events WHERE key = event_key").then(references.and_message());
            (conditions, references.message_id) =
                (conditions.then(sql!("AND 1 =")).subquery(event), None);
        }
        let event_type = filter.event_type.clone().or(filter.labels.only_type());
        let scan = Scan {
            subset: filter.subset(),
            event_type,
            ..Scan::page("deliveries", scope, conditions, page)
        };
        // A replay's delivery is newer than its event, so the period doesn't limit the events.
        let events = Scan::new("events", LogScope { since: None, ..scope }, i64::MAX as usize);
        let events = match (&filter.event_id, &references) {
            (None, none) if none.is_empty() => None,
            (Some(id), none) if none.is_empty() => Some(select_keys_with_id(id)),
            (id, references) => Some(references.select_keys(events, |scan| match id {
                Some(id) => scan.select_keys_by(sql!("key IN").subquery(select_keys_with_id(id))),
                None => self.log_index.select_keys(scan),
            })),
        };
        let keys = match (events, filter.delivery, &filter.replay_id) {
            (Some(events), ..) => scan.select_keys_by(sql!("event_key IN").subquery(events)),
            (_, Some(key), _) => scan.select_keys_by(sql!("key = ?", key)),
            (.., Some(id)) => scan.select_keys_along(sql!(IS_OF_REPLAY, id)),
            _ => self.log_index.select_keys(&scan),
        };
        let rows: Vec<StoredDelivery> =
            session.all(StoredDelivery::select(keys, scan.direction())).await?;
        Ok(page.page(rows, |row| row.key.0).map(|row| row.decrypt(&self.master_key)))
    }

    /// Returns one of the app's deliveries, with its attempts.
    pub async fn get(&self, app: AppKey, key: DeliveryKey) -> Result<Option<DeliveryHistory>> {
        Ok(self.histories(sql!("key = ? AND app_key = ?", key, app)).await?.pop())
    }

    /// Returns the outcomes of an event's deliveries.
    pub async fn outcomes(&self, event: EventKey) -> Result<Vec<Outcome>> {
        let from = "FROM deliveries WHERE event_key = ? GROUP BY 1, 2, 3";
        self.db.read().await?.all(select!(Outcome, from, event)).await
    }

    /// Returns the outcomes of the deliveries that replays of these events have created.
    pub async fn replay_outcomes(
        &self,
        scope: LogScope,
        events: BTreeSet<EventKey>,
    ) -> Result<Vec<Outcome>> {
        if events.is_empty() {
            return Ok(Vec::new());
        }
        let select = (select!(Outcome, "FROM deliveries WHERE event_key IN").list(events))
            .then(sql!("AND created_at <> (SELECT created_at FROM events WHERE key = event_key)"))
            .then(scope.and_visible("endpoint_key", "key"))
            .then(sql!("GROUP BY 1, 2, 3"));
        self.db.read_by_index().await?.all(select).await
    }

    /// Returns those of the deliveries that still exist, with their attempts, oldest first.
    pub async fn by_key(&self, keys: &[DeliveryKey]) -> Result<Vec<DeliveryHistory>> {
        self.histories(sql!("key IN").list(keys)).await
    }

    /// Returns the event's newest deliveries, in the order of their creation, and whether it has
    /// earlier ones. It stops adding deliveries once they have 2,000 attempts in total.
    pub async fn of_event(&self, event: EventKey) -> Result<(Vec<DeliveryHistory>, bool)> {
        let from = "FROM deliveries WHERE event_key = ? ORDER BY key DESC LIMIT ?";
        let select = select!(DeliverySize, from, event, MAX_ATTEMPTS_PER_EVENT + 1);
        let newest = self.db.read().await?.all(select).await?;
        let mut attempts = 0;
        let left_out = newest.into_iter().find_map(|DeliverySize { key, attempt_count }| {
            let is_full = attempts >= MAX_ATTEMPTS_PER_EVENT;
            attempts += attempt_count.max(1);
            is_full.then_some(key)
        });
        let histories = self.histories(sql!("event_key = ?", event).and("key > ?", left_out));
        Ok((histories.await?, left_out.is_some()))
    }

    /// Returns the deliveries that match `condition`, oldest first.
    async fn histories(&self, condition: Sql) -> Result<Vec<DeliveryHistory>> {
        let keys = sql!("SELECT key FROM deliveries WHERE").then(condition);
        let from = "FROM attempts LEFT JOIN attempt_requests USING (delivery_key, number)
                    LEFT JOIN endpoint_urls u ON u.key = url_key";
        let select_attempts = select!(StoredAttempt, from)
            .then(sql!("WHERE delivery_key IN").subquery(keys.clone()))
            .then(sql!("ORDER BY delivery_key, number"));

        let mut session = self.db.snapshot().await?;
        let deliveries: Vec<StoredDelivery> =
            session.all(StoredDelivery::select(keys, "ASC")).await?;
        let events = BTreeSet::from_iter(deliveries.iter().map(|delivery| delivery.event));
        let select_senders =
            select!(Sender, "FROM events WHERE source_event_id IS NOT NULL AND key IN")
                .list(events);
        let senders: Vec<Sender> = session.all(select_senders).await?;
        let senders: HashMap<_, _> =
            senders.into_iter().map(|sender| (sender.event, sender)).collect();
        let attempts: Vec<StoredAttempt> = session.all(select_attempts).await?;
        let mut attempts = attempts.into_iter().peekable();
        let with_attempts = |delivery: StoredDelivery| {
            let delivery = delivery.decrypt(&self.master_key);
            let own = std::iter::from_fn(|| attempts.next_if(|it| it.delivery == delivery.key));
            let sender = senders.get(&delivery.event);
            let attempts =
                own.map(|attempt| attempt.decrypt(&self.master_key, &delivery, sender)).collect();
            DeliveryHistory { delivery, attempts }
        };
        Ok(deliveries.into_iter().map(with_attempts).collect())
    }
}
