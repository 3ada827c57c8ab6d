//! Reading the log, and retrying or cancelling what is pending in it.

use crate::access::only_for_an_admin;
use crate::access::{AppScope, Portal, TenantScope};
use crate::error::{Code, Result};
use crate::input::{List, Paging};
use crate::wait_reasons::{Held, Lane, Outlook};
use bytes::Bytes;
use hookpost_core::delivery::{AttemptError, DeliveryStatus, ErrorKind, Reason};
use hookpost_core::ids::{AppId, Cursor, DeliveryKey, EndpointId, EventId, EventType, SourceId};
use hookpost_core::profile::Profiles;
use hookpost_core::secret::MASK;
use hookpost_core::time::Timestamp;
use hookpost_engine::CatalogSync;
use hookpost_engine::Waker;
use hookpost_engine::clock;
use hookpost_store::DeliveryLog;
use hookpost_store::EndpointStore;
use hookpost_store::EventLog;
use hookpost_store::{
    DeliveryFilter, DeliveryHistory, EventFilter, LastAttempt, LogScope, LoggedAttempt,
    PendingChange,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use utoipa::{IntoParams, ToSchema};

/// Whose log a caller may read.
#[derive(Clone, Copy)]
pub enum ReadScope<'a> {
    Tenant(&'a TenantScope),
    App(&'a AppScope<Portal>),
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct EventQuery {
    /// Hookpost's own id, or the one that an inbound event came with.
    pub event_id: Option<String>,
    pub event_type: Option<EventType>,
    /// Only events that no endpoint wanted, or only the others.
    pub dropped: Option<bool>,
    /// Created at this time or later.
    pub since: Option<Timestamp>,
    /// Created before this time.
    pub until: Option<Timestamp>,
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    pub cursor: Option<Cursor>,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct DeliveryQuery {
    /// Hookpost's own id, or the one that an inbound event came with.
    pub event_id: Option<String>,
    pub event_type: Option<EventType>,
    pub endpoint_id: Option<EndpointId>,
    pub status: Option<DeliveryStatus>,
    /// Created at this time or later.
    pub since: Option<Timestamp>,
    /// Created before this time.
    pub until: Option<Timestamp>,
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    pub cursor: Option<Cursor>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub event_id: EventId,
    pub event_type: EventType,
    pub app_id: AppId,
    pub created_at: Timestamp,
    pub drop_reason: Option<Reason>,
    /// Only for a scheduled event: no attempt is made before this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deliver_at: Option<Timestamp>,
    /// These two are only for an event that a source received.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_id: Option<SourceId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_event_id: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EventDetail {
    #[serde(flatten)]
    pub event: Event,
    /// Only for an event that a source received: the sender's own headers, with names in lower case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<BTreeMap<String, String>>,
    /// Oldest first.
    pub deliveries: Vec<DeliveryDetail>,
    /// Whether earlier deliveries were left out, because these have 2,000 attempts.
    pub has_more_deliveries: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    pub delivery_id: DeliveryKey,
    pub event_id: EventId,
    pub event_type: EventType,
    pub app_id: AppId,
    pub endpoint_id: EndpointId,
    pub status: DeliveryStatus,
    pub reason: Option<Reason>,
    pub attempt_count: u32,
    pub next_attempt_at: Option<Timestamp>,
    pub created_at: Timestamp,
    /// Only for a pending delivery that is not about to be sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_by: Option<Held>,
    #[serde(skip)]
    pub last_attempt: Option<LastAttempt>,
    /// Where its last attempt went, or else where its first would.
    #[serde(skip)]
    pub callback_url: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct DeliveryDetail {
    #[serde(flatten)]
    pub delivery: Delivery,
    /// Oldest first.
    pub attempts: Vec<Attempt>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub number: u32,
    pub started_at: Timestamp,
    pub duration_ms: u32,
    pub callback_url: String,
    pub response_status: Option<u16>,
    /// The first 4 KiB. Of an internal endpoint, only an admin sees it.
    pub response_body: Option<String>,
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
        }
    }
}

impl Delivery {
    fn of(delivery: hookpost_store::Delivery, outlook: Outlook, hides_internal: bool) -> Self {
        let last = delivery.last_attempt.as_ref().filter(|last| !(last.internal && hides_internal));
        let tried = last.map(|last| last.callback_url.clone());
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
            held_by: outlook.held_by,
            callback_url: tried.or(outlook.callback_url),
            last_attempt: delivery.last_attempt,
        }
    }
}

impl DeliveryDetail {
    fn shown_to(
        scope: &AppScope<Portal>,
        DeliveryHistory { delivery, attempts }: DeliveryHistory,
        outlook: Outlook,
    ) -> Self {
        let show = |LoggedAttempt { mut attempt, mut callback_url }| {
            // The endpoint is no longer internal, or this delivery would be hidden.
            if attempt.internal && scope.hides_internal() {
                callback_url = MASK.into();
                if let Some(error) = &mut attempt.error {
                    error.message = "it failed while the endpoint was internal".into();
                }
            }
            if (attempt.internal || delivery.endpoint_is_internal) && !scope.is_admin() {
                attempt.response_body = None;
                // The message of a redirect quotes the reply too.
                if let Some(error) =
                    attempt.error.as_mut().filter(|error| error.kind == ErrorKind::Status)
                {
                    error.message = "the receiver refused it; only an admin can read an internal endpoint's replies".into();
                }
            }
            Attempt {
                number: attempt.number,
                started_at: attempt.started_at,
                duration_ms: attempt.duration_ms,
                callback_url,
                response_status: attempt.response_status,
                response_body: attempt
                    .response_body
                    .map(|body| String::from_utf8_lossy(&body).into_owned()),
                error: attempt.error,
            }
        };
        let attempts = attempts.into_iter().map(show).collect();
        Self { attempts, delivery: Delivery::of(delivery, outlook, scope.hides_internal()) }
    }
}

fn is_shown(scope: &AppScope<Portal>, history: &DeliveryHistory) -> bool {
    !(history.delivery.endpoint_is_internal && scope.hides_internal())
}

impl ReadScope<'_> {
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

/// Reads events and deliveries, and retries or cancels a single delivery.
#[derive(Clone)]
pub struct Log {
    pub(crate) endpoints: EndpointStore,
    pub(crate) backlog: hookpost_store::Backlog,
    pub(crate) events: EventLog,
    pub(crate) deliveries: DeliveryLog,
    pub(crate) catalog: CatalogSync,
    pub(crate) waker: Waker,
    pub(crate) profiles: Profiles,
}

impl Log {
    pub async fn events(&self, reader: ReadScope<'_>, query: EventQuery) -> Result<List<Event>> {
        let EventQuery { event_id, event_type, dropped, since, until, limit, cursor } = query;
        let filter = EventFilter { event_id, event_type, dropped };
        let page = Paging { limit, cursor }.request()?;
        Ok(self.events.list(reader.during(since, until), &filter, page).await?.into())
    }

    pub async fn event(&self, scope: &AppScope<Portal>, id: &str) -> Result<EventDetail> {
        let event = self.find_event(scope, id).await?;
        let (mut histories, has_more_deliveries) = self.deliveries.of_event(event.key).await?;
        histories.retain(|history| is_shown(scope, history));
        let deliveries: Vec<_> = histories.iter().map(|history| &history.delivery).collect();
        let outlooks = self.outlooks(deliveries).await?;
        let show = |(history, outlook)| DeliveryDetail::shown_to(scope, history, outlook);
        let deliveries = histories.into_iter().zip(outlooks).map(show).collect();
        let headers = match event.source_id {
            Some(_) => Some(self.events.sender_headers(event.key).await?.as_text()),
            None => None,
        };
        Ok(EventDetail { event: event.into(), headers, deliveries, has_more_deliveries })
    }

    pub async fn event_body(&self, scope: &AppScope<Portal>, id: &str) -> Result<Bytes> {
        let key = self.find_event(scope, id).await?.key;
        let payload = self.events.payload(key).await?;
        payload
            .map(|payload| payload.body.clone())
            .ok_or_else(|| Code::NoEvent.error("the event has just been removed"))
    }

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
        let filter = DeliveryFilter { event_id, event_type, endpoint_id, status };
        let page = Paging { limit, cursor }.request()?;
        let log = reader.during(since, until);
        let page = self.deliveries.list(log, &filter, page).await?;
        let mut outlooks = self.outlooks(&page.items).await?.into_iter();
        let show = |one| Delivery::of(one, outlooks.next().unwrap_or_default(), log.hides_internal);
        Ok(page.map(show).into())
    }

    pub async fn delivery(&self, scope: &AppScope<Portal>, id: &str) -> Result<DeliveryDetail> {
        let history = self.find_delivery(scope, id).await?;
        let outlook = self.outlooks([&history.delivery]).await?.pop().unwrap_or_default();
        Ok(DeliveryDetail::shown_to(scope, history, outlook))
    }

    pub async fn change_pending(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
        change: PendingChange,
    ) -> Result<Delivery> {
        let before = self.find_delivery(scope, id).await?.delivery;
        if change == PendingChange::Cancel && before.endpoint_is_internal && !scope.is_admin() {
            return Err(only_for_an_admin("the delivery's endpoint is internal"));
        }
        let was_pending = self
            .catalog
            .apply(self.backlog.change_one(scope.app().key, before.key, change, clock::now()))
            .await?;
        self.waker.schedule_changed();
        let delivery = self.delivery(scope, id).await?.delivery;
        if !was_pending {
            let status = delivery.status;
            return Err(Code::NotPending.error(format!(
                "the delivery is {status}, not PENDING; to send it again, replay its event"
            )));
        }
        Ok(delivery)
    }

    /// One for each delivery, in order.
    async fn outlooks<'a>(
        &self,
        deliveries: impl IntoIterator<Item = &'a hookpost_store::Delivery> + Clone,
    ) -> Result<Vec<Outlook>> {
        let is_open = |one: &&hookpost_store::Delivery| {
            one.position().is_some() || one.last_attempt.is_none()
        };
        let keys = deliveries.clone().into_iter().filter(is_open).map(|one| one.endpoint).collect();
        let (endpoints, now) = (self.endpoints.get_live(keys).await?, clock::now());
        let outlook = |delivery: &hookpost_store::Delivery| {
            let live = endpoints.get(&delivery.endpoint)?;
            let held_by = delivery
                .position()
                .and_then(|place| Lane::of(live, &self.profiles).hold(place, now));
            Some(Outlook { held_by, callback_url: Some(live.endpoint.settings.url.masked()) })
        };
        Ok(deliveries.into_iter().map(|one| outlook(one).unwrap_or_default()).collect())
    }

    async fn find_delivery(&self, scope: &AppScope<Portal>, id: &str) -> Result<DeliveryHistory> {
        let absent = || Code::NoDelivery.error(format!("this app has no delivery {id:.128}"));
        let history =
            self.deliveries.get(scope.app().key, id.parse().map_err(|_| absent())?).await?;
        history.filter(|history| is_shown(scope, history)).ok_or_else(absent)
    }

    pub(crate) async fn find_event(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
    ) -> Result<hookpost_store::Event> {
        let absent = || Code::NoEvent.error(format!("this app has no event {id:.128}"));
        let log = ReadScope::App(scope).whole_log();
        self.events.get(log, &id.parse().map_err(|_| absent())?).await?.ok_or_else(absent)
    }
}
