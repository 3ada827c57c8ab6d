//! Reads the log of events, deliveries and attempts.
//!
//! What belongs to an internal endpoint is removed here for callers who may not see it.

use crate::access::{AppScope, Caller, Portal, TenantScope};
use crate::endpoints::is_out_of_reach;
use crate::error::{Code, Result};
use crate::input::{List, Paging};
use crate::wait_reasons::{EndpointState, NextAttempt, WaitReason};
use bytes::Bytes;
use hookpost_core::delivery::{AttemptError, DeliveryStatus, ErrorKind, Reason};
use hookpost_core::ids::{
    AppId, Cursor, DeliveryKey, EndpointId, EventId, EventKey, EventType, SourceId, Uid,
};
use hookpost_core::labels::NameSet;
use hookpost_core::profile::Profiles;
use hookpost_core::secret::MASK;
use hookpost_core::time::Timestamp;
use hookpost_core::transformation::LoggedRequest;
use hookpost_engine::clock;
use hookpost_store::{
    DeliveryFilter, DeliveryHistory, DeliveryLog, EndpointStore, EventFilter, EventLog,
    LastAttempt, LogScope, LoggedAttempt, PageRequest,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use utoipa::{IntoParams, ToSchema};

/// The part of the log that a caller may read.
#[derive(Clone, Copy)]
pub enum ReadScope<'a> {
    /// The logs of all the tenant's apps.
    Tenant(&'a TenantScope),
    /// The log of one app.
    App(&'a AppScope<Portal>),
}

/// The start and the exclusive end of a period. `None` means no limit.
pub type Period = (Option<Timestamp>, Option<Timestamp>);

/// Selects events in the log.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct EventQuery {
    /// Only the event with this id. For a received event, you can also use its sender's id.
    pub event_id: Option<String>,
    /// Only events of this type.
    pub event_type: Option<EventType>,
    /// Only events that this source received.
    pub source_id: Option<SourceId>,
    /// If `true`, only events that were not sent to any endpoint. If `false`, only the others.
    pub dropped: Option<bool>,
    /// Only events created at or after this time.
    pub since: Option<Timestamp>,
    /// Only events created before this time.
    pub until: Option<Timestamp>,
    /// The maximum number of results on a page. The default is 50.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// The `nextCursor` value from the previous page.
    pub cursor: Option<Cursor>,
}

/// Selects deliveries in the log.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct DeliveryQuery {
    /// Only deliveries of the event with this id. For a received event, you can also use its
    /// sender's id.
    pub event_id: Option<String>,
    /// Only deliveries of events of this type.
    pub event_type: Option<EventType>,
    /// Only deliveries to this endpoint.
    pub endpoint_id: Option<EndpointId>,
    /// Only deliveries with this status.
    pub status: Option<DeliveryStatus>,
    /// Only deliveries created at or after this time.
    pub since: Option<Timestamp>,
    /// Only deliveries created before this time.
    pub until: Option<Timestamp>,
    /// The maximum number of results on a page. The default is 50.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// The `nextCursor` value from the previous page.
    pub cursor: Option<Cursor>,
}

/// An event that was published or received.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// The event's id. Receivers use it to de-duplicate events.
    pub event_id: EventId,
    /// The event's type.
    pub event_type: EventType,
    /// The app's id.
    pub app_id: AppId,
    /// When it was created.
    pub created_at: Timestamp,
    /// Why the event was not sent to any endpoint.
    pub drop_reason: Option<Reason>,
    /// The earliest time of the first attempt. It is included only for a scheduled event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deliver_at: Option<Timestamp>,
    /// The id of the source that received the event. It is left out for a published event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_id: Option<SourceId>,
    /// The id that the original sender gave the event. It is left out for a published event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_event_id: Option<String>,
    /// The event's channels. They are left out if it has none.
    #[serde(skip_serializing_if = "NameSet::is_empty")]
    pub channels: NameSet,
    /// The tags that it was given through Svix's API. They are left out if it has none.
    #[serde(skip_serializing_if = "NameSet::is_empty")]
    pub tags: NameSet,
    /// The `eventId` that it was given through Svix's API. It is left out if it has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<Uid>,
    /// Its position in the list. It is not part of the JSON.
    #[serde(skip)]
    pub cursor: Cursor,
}

/// An event with its deliveries and their attempts.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EventDetail {
    /// The event.
    #[serde(flatten)]
    pub event: Event,
    /// The sender's headers, with their names in lower case. They are included only for an event
    /// that a source received.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<BTreeMap<String, String>>,
    /// The event's deliveries, oldest first.
    pub deliveries: Vec<DeliveryDetail>,
    /// Whether older deliveries were left out. That happens when those listed have 2,000 attempts
    /// in total.
    pub has_more_deliveries: bool,
}

/// The job of sending one event to one endpoint.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    /// The delivery's id.
    pub delivery_id: DeliveryKey,
    /// The event's id. Receivers use it to de-duplicate events.
    pub event_id: EventId,
    /// The event's type.
    pub event_type: EventType,
    /// The app's id.
    pub app_id: AppId,
    /// The endpoint's id.
    pub endpoint_id: EndpointId,
    /// Whether the delivery is pending, or how it ended.
    pub status: DeliveryStatus,
    /// Why the delivery failed or was dropped.
    pub reason: Option<Reason>,
    /// The number of attempts that have finished.
    pub attempt_count: u32,
    /// When the next attempt is due. `null` if the delivery is no longer pending.
    pub next_attempt_at: Option<Timestamp>,
    /// When it was created.
    pub created_at: Timestamp,
    /// Why a pending delivery is waiting. It is left out if the delivery has ended, is being sent,
    /// or is about to be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_by: Option<WaitReason>,
    /// The latest attempt, for the console. It is not part of the JSON.
    #[serde(skip)]
    pub last_attempt: Option<LastAttempt>,
    /// The URL of the latest attempt, or else the endpoint's current URL. It is not part of the
    /// JSON.
    #[serde(skip)]
    pub callback_url: Option<String>,
    /// Whether a replay created it. It is not part of the JSON.
    #[serde(skip)]
    pub is_replay: bool,
    #[serde(skip)]
    pub(crate) event: EventKey,
}

/// A delivery with its attempts.
#[derive(Serialize, ToSchema)]
pub struct DeliveryDetail {
    /// The delivery.
    #[serde(flatten)]
    pub delivery: Delivery,
    /// The delivery's attempts, oldest first.
    pub attempts: Vec<Attempt>,
}

/// One HTTP request for a delivery, or one lease of it.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    /// The attempt's number, starting at 1.
    pub number: u32,
    /// When it started.
    pub started_at: Timestamp,
    /// How long the attempt took, in milliseconds.
    pub duration_ms: u32,
    /// The URL that the attempt was sent to. A password in the URL is masked. `null` for a pull
    /// endpoint.
    #[schema(required)]
    pub callback_url: Option<String>,
    /// What the endpoint's transformation made of the event. It is left out if there was none, or
    /// it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<LoggedRequest>,
    /// The HTTP status of the response. `null` if there was no response.
    pub response_status: Option<u16>,
    /// The first 4 KiB of the response body. For an internal endpoint, only an admin can see it.
    pub response_body: Option<String>,
    /// Why the attempt failed. `null` if it succeeded.
    pub error: Option<AttemptError>,
}

impl From<hookpost_store::Event> for Event {
    fn from(event: hookpost_store::Event) -> Self {
        let hookpost_store::Event {
            id,
            event_type,
            app_id,
            created_at,
            drop_reason,
            source_id,
            ..
        } = event;
        let source_event_id = event.source_event_id.as_deref().map(String::from);
        Self {
            event_id: id,
            event_type,
            app_id,
            created_at,
            drop_reason,
            deliver_at: event.deliver_at,
            source_id,
            source_event_id,
            channels: event.labels.channels,
            tags: event.labels.tags,
            uid: event.labels.uid,
            cursor: Cursor(event.key.0),
        }
    }
}

impl Delivery {
    fn of(
        delivery: hookpost_store::Delivery,
        next_attempt: NextAttempt,
        hides_internal: bool,
    ) -> Self {
        let last = delivery.last_attempt.as_ref().filter(|last| !(last.internal && hides_internal));
        let tried = last.and_then(|last| last.callback_url.clone());
        Self {
            delivery_id: delivery.key,
            event_id: delivery.event_id,
            event_type: delivery.event_type,
            app_id: delivery.app_id,
            endpoint_id: delivery.endpoint_id,
            status: delivery.status,
            reason: delivery.reason,
            attempt_count: delivery.attempt_count,
            next_attempt_at: delivery.next_attempt_at,
            created_at: delivery.created_at,
            held_by: next_attempt.held_by,
            callback_url: tried.or(next_attempt.callback_url),
            last_attempt: delivery.last_attempt,
            is_replay: delivery.is_replay,
            event: delivery.event,
        }
    }
}

impl DeliveryDetail {
    pub(crate) fn shown_to(
        scope: &AppScope<Portal>,
        DeliveryHistory { delivery, attempts }: DeliveryHistory,
        next_attempt: NextAttempt,
    ) -> Self {
        let show = |LoggedAttempt { mut attempt, mut callback_url }| {
            // The attempt was made while the endpoint was internal. It is not internal at present,
            // because the whole delivery would then be hidden.
            if attempt.internal && scope.hides_internal() {
                (callback_url, attempt.request) = (Some(MASK.into()), None);
                if let Some(error) = &mut attempt.error {
                    error.message = "it failed while the endpoint was internal".into();
                }
            }
            if (attempt.internal || delivery.endpoint_is_internal) && !scope.is_admin() {
                attempt.response_body = None;
                // The error message for a redirect also quotes the response, and so do those of a
                // token URL and a consumer.
                let quotes = [ErrorKind::Status, ErrorKind::Auth, ErrorKind::Nack];
                if let Some(error) = attempt.error.as_mut().filter(|it| quotes.contains(&it.kind)) {
                    error.message = "the receiver rejected it; only an admin can read an internal endpoint's responses".into();
                }
            }
            Attempt {
                number: attempt.number,
                started_at: attempt.started_at,
                duration_ms: attempt.duration_ms,
                callback_url,
                request: attempt.request.and_then(|request| request.decode()),
                response_status: attempt.response_status,
                response_body: attempt
                    .response_body
                    .map(|body| String::from_utf8_lossy(&body).into_owned()),
                error: attempt.error,
            }
        };
        let attempts = attempts.into_iter().map(show).collect();
        Self { attempts, delivery: Delivery::of(delivery, next_attempt, scope.hides_internal()) }
    }
}

fn is_shown(scope: &AppScope<Portal>, history: &DeliveryHistory) -> bool {
    !(history.delivery.endpoint_is_internal && scope.hides_internal())
}

impl ReadScope<'_> {
    pub(crate) fn caller(&self) -> &Caller {
        match self {
            Self::Tenant(tenant) => tenant.caller(),
            Self::App(scope) => scope.caller(),
        }
    }

    pub(crate) fn whole_log(&self) -> LogScope {
        self.during(None, None)
    }

    pub(crate) fn during(&self, since: Option<Timestamp>, until: Option<Timestamp>) -> LogScope {
        let (tenant, app, hides_internal) = match self {
            Self::Tenant(tenant) => (tenant.key(), None, false),
            Self::App(scope) => (scope.app().tenant, Some(scope.app().key), scope.hides_internal()),
        };
        LogScope { tenant, app, since, until, hides_internal }
    }
}

/// Reads events and deliveries.
#[derive(Clone)]
pub struct Log {
    pub(crate) endpoints: EndpointStore,
    pub(crate) events: EventLog,
    pub(crate) deliveries: DeliveryLog,
    pub(crate) profiles: Profiles,
}

impl Log {
    /// Lists events, newest first.
    pub async fn events(&self, reader: ReadScope<'_>, query: EventQuery) -> Result<List<Event>> {
        let EventQuery { event_id, event_type, source_id, dropped, since, until, limit, cursor } =
            query;
        let filter =
            EventFilter { event_id, event_type, source_id, dropped, ..EventFilter::default() };
        let page = Paging { limit, cursor }.request()?;
        Ok(self.events.list(reader.during(since, until), &filter, page).await?.into())
    }

    /// Returns one event, with the deliveries that the caller may see.
    pub async fn event(&self, scope: &AppScope<Portal>, id: &str) -> Result<EventDetail> {
        let event = self.find_event(scope, id).await?;
        let (mut histories, has_more_deliveries) = self.deliveries.of_event(event.key).await?;
        histories.retain(|history| is_shown(scope, history));
        let deliveries: Vec<_> = histories.iter().map(|history| &history.delivery).collect();
        let next_attempts = self.next_attempts(deliveries).await?;
        let show = |(history, next_attempt)| DeliveryDetail::shown_to(scope, history, next_attempt);
        let deliveries = histories.into_iter().zip(next_attempts).map(show).collect();
        let headers = match event.source_id {
            Some(_) => Some(self.events.sender_headers(event.key).await?.as_text()),
            None => None,
        };
        Ok(EventDetail { event: event.into(), headers, deliveries, has_more_deliveries })
    }

    /// Returns an event's body, exactly as it is delivered without a transformation.
    pub async fn event_body(&self, scope: &AppScope<Portal>, id: &str) -> Result<Bytes> {
        let key = self.find_event(scope, id).await?.key;
        let payload = self.events.payload(key).await?;
        payload
            .map(|payload| payload.body.clone())
            .ok_or_else(|| Code::NoEvent.error("the event has just been removed"))
    }

    /// Lists deliveries, newest first.
    pub async fn deliveries(
        &self,
        reader: ReadScope<'_>,
        query: DeliveryQuery,
    ) -> Result<List<Delivery>> {
        let DeliveryQuery {
            event_id,
            event_type,
            endpoint_id,
            status,
            since,
            until,
            limit,
            cursor,
        } = query;
        let filter = DeliveryFilter {
            event_id,
            event_type,
            endpoint_id,
            status,
            ..DeliveryFilter::default()
        };
        let page = Paging { limit, cursor }.request()?;
        self.matching_deliveries(reader, (since, until), &filter, page).await
    }

    /// Lists the deliveries that were created in a period and match the filter.
    pub async fn matching_deliveries(
        &self,
        reader: ReadScope<'_>,
        (since, until): Period,
        filter: &DeliveryFilter,
        page: PageRequest,
    ) -> Result<List<Delivery>> {
        if filter.endpoint_id.as_ref().is_some_and(|name| is_out_of_reach(reader.caller(), name)) {
            return Ok(List { items: Vec::new(), next_cursor: None });
        }
        let log = reader.during(since, until);
        let page = self.deliveries.list(log, filter, page).await?;
        let mut next_attempts = self.next_attempts(&page.items).await?.into_iter();
        let show =
            |one| Delivery::of(one, next_attempts.next().unwrap_or_default(), log.hides_internal);
        Ok(page.map(show).into())
    }

    /// Returns one delivery with its attempts.
    pub async fn delivery(&self, scope: &AppScope<Portal>, id: &str) -> Result<DeliveryDetail> {
        let history = self.find_delivery(scope, id).await?;
        let next_attempt = self.next_attempts([&history.delivery]).await?.pop().unwrap_or_default();
        Ok(DeliveryDetail::shown_to(scope, history, next_attempt))
    }

    /// Returns what is known about the next attempt of each delivery, in the same order.
    async fn next_attempts<'a>(
        &self,
        deliveries: impl IntoIterator<Item = &'a hookpost_store::Delivery> + Clone,
    ) -> Result<Vec<NextAttempt>> {
        let needs_endpoint = |one: &&hookpost_store::Delivery| {
            one.position().is_some() || one.last_attempt.is_none()
        };
        let keys =
            deliveries.clone().into_iter().filter(needs_endpoint).map(|one| one.endpoint).collect();
        let (endpoints, now) = (self.endpoints.get_live(keys).await?, clock::now());
        let next_attempt = |delivery: &hookpost_store::Delivery| {
            let live = endpoints.get(&delivery.endpoint)?;
            let held_by = delivery.position().and_then(|position| {
                EndpointState::of(live, &self.profiles).wait_reason(position, now)
            });
            Some(NextAttempt { held_by, callback_url: live.endpoint.settings.masked_url() })
        };
        Ok(deliveries.into_iter().map(|one| next_attempt(one).unwrap_or_default()).collect())
    }

    pub(crate) async fn find_delivery(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
    ) -> Result<DeliveryHistory> {
        let not_found = || Code::NoDelivery.error(format!("this app has no delivery {id:.128}"));
        let history =
            self.deliveries.get(scope.app().key, id.parse().map_err(|_| not_found())?).await?;
        history.filter(|history| is_shown(scope, history)).ok_or_else(not_found)
    }

    pub(crate) async fn find_event(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
    ) -> Result<hookpost_store::Event> {
        let not_found = || Code::NoEvent.error(format!("this app has no event {id:.128}"));
        let log = ReadScope::App(scope).whole_log();
        self.events.get(log, &id.parse().map_err(|_| not_found())?).await?.ok_or_else(not_found)
    }
}
