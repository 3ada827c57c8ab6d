//! Events, deliveries and attempts as the API returns them.

use super::scope::ReadScope;
use crate::wait_reasons::{NextAttempt, WaitReason};
use hookpost_core::attempt_headers::HeaderList;
use hookpost_core::delivery::{AttemptError, DeliveryStatus, ErrorKind, Reason};
use hookpost_core::ids::{
    AppId, Cursor, DeliveryKey, EndpointId, EndpointKey, EventId, EventKey, EventType, SourceId,
    Uid,
};
use hookpost_core::inbound::readable_id;
use hookpost_core::labels::NameSet;
use hookpost_core::secret::MASK;
use hookpost_core::time::Timestamp;
use hookpost_core::transformation::LoggedRequest;
use hookpost_store::{DeliveryHistory, LastAttempt, LoggedAttempt};
use indexmap::IndexMap;
use serde::Serialize;
use std::collections::BTreeMap;
use std::ops::Range;
use utoipa::ToSchema;

/// Headers in the order in which they were sent. The values of a repeated name are joined by commas.
pub type Headers = IndexMap<String, String>;

/// Shows a resource's or a message's id as it was given. A source stores it escaped.
fn as_given(id: Option<&str>, is_inbound: bool) -> Option<String> {
    id.map(|id| if is_inbound { readable_id(id) } else { id.into() })
}

fn joined(list: HeaderList) -> Headers {
    let mut headers = Headers::new();
    for (name, value) in list {
        headers.entry(name).and_modify(|first| *first += &format!(", {value}")).or_insert(value);
    }
    headers
}

/// One page of events, newest first.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EventList {
    /// The results on this page.
    pub items: Vec<Event>,
    /// The `cursor` value for the next page. `null` on the last page.
    #[schema(required)]
    pub next_cursor: Option<Cursor>,
    /// How far the search has come. It is included only with `contains`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<SearchProgress>,
}

/// How far a search of bodies has come.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchProgress {
    /// The number of bodies that were read for this page.
    pub scanned_count: usize,
    /// When the last of their events was created. `null` if there were none.
    pub reached: Option<Timestamp>,
    /// An estimate of how much of the period this page and those before it have covered.
    pub percent: u8,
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
    /// The id of the resource that the event is about.
    pub resource_id: Option<String>,
    /// The id that the publisher or the sender gave the message.
    pub message_id: Option<String>,
    /// When the event's content was erased. It is left out if it has not been.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub erased_at: Option<Timestamp>,
    /// Why the event was not sent to any endpoint.
    pub drop_reason: Option<Reason>,
    /// If it was dropped and has been replayed since, the best status of those deliveries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_status: Option<DeliveryStatus>,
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
    /// If it failed or was dropped, and the event has since been replayed to the same endpoint, the
    /// best status of those later deliveries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_status: Option<DeliveryStatus>,
    /// The number of attempts that have finished.
    pub attempt_count: u32,
    /// When the next attempt is due. `null` if the delivery is no longer pending.
    pub next_attempt_at: Option<Timestamp>,
    /// When it was created.
    pub created_at: Timestamp,
    /// The id of the resource that the event is about.
    pub resource_id: Option<String>,
    /// When the event's content was erased. It is left out if it has not been.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub erased_at: Option<Timestamp>,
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
    /// When its event was created. It is not part of the JSON.
    #[serde(skip)]
    pub event_created_at: Timestamp,
    #[serde(skip)]
    pub(crate) endpoint: EndpointKey,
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
    /// The URL that the attempt was sent to. A password in the URL is masked, and so are its other
    /// secrets if you can only read. `null` for a pull endpoint.
    #[schema(required)]
    pub callback_url: Option<String>,
    /// What the endpoint's transformation made of the event. It is left out if there was none, or
    /// it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<LoggedRequest>,
    /// The headers as they were sent, with credentials masked. `null` if the log doesn't have them.
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub request_headers: Option<Headers>,
    /// The first 4 KiB of the response's headers, with their names in lower case and credentials
    /// masked. For an internal endpoint, only an admin can see them.
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub response_headers: Option<Headers>,
    /// The HTTP status of the response. `null` if there was no response.
    pub response_status: Option<u16>,
    /// The first 4 KiB of the response body. For an internal endpoint, only an admin can see it.
    pub response_body: Option<String>,
    /// Why the attempt failed. `null` if it succeeded.
    pub error: Option<AttemptError>,
}

/// An attempt's request, as a command that sends it again.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Curl {
    /// A `curl` command for a POSIX shell, with the same headers and the same body.
    pub command: String,
    /// Whether it has masked credentials, which you must replace before you run it.
    pub has_masks: bool,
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
            replay_status: None,
            resource_id: as_given(event.resource_id.as_deref(), source_id.is_some()),
            message_id: as_given(event.message_id.as_deref(), source_id.is_some()),
            erased_at: event.erased_at,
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

impl Attempt {
    /// Returns when it started and ended.
    pub fn time(&self) -> Range<Timestamp> {
        self.started_at..Timestamp(self.started_at.0 + i64::from(self.duration_ms))
    }
}

impl Delivery {
    /// Returns whether a replay created it.
    pub fn is_replay(&self) -> bool {
        self.created_at != self.event_created_at
    }

    pub(super) fn of(
        delivery: hookpost_store::Delivery,
        next_attempt: NextAttempt,
        scope: ReadScope<'_>,
    ) -> Self {
        let hides_internal = scope.hides_internal();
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
            replay_status: None,
            attempt_count: delivery.attempt_count,
            next_attempt_at: delivery.next_attempt_at,
            created_at: delivery.created_at,
            resource_id: as_given(delivery.resource_id.as_deref(), delivery.is_inbound),
            erased_at: delivery.erased_at,
            held_by: next_attempt.held_by,
            callback_url: scope.caller().shown_url(tried.or(next_attempt.callback_url)),
            last_attempt: delivery.last_attempt,
            event_created_at: delivery.event_created_at,
            endpoint: delivery.endpoint,
            event: delivery.event,
        }
    }
}

impl DeliveryDetail {
    pub(crate) fn shown_to(
        scope: ReadScope<'_>,
        DeliveryHistory { delivery, attempts }: DeliveryHistory,
        next_attempt: NextAttempt,
    ) -> Self {
        let show = |LoggedAttempt {
                        mut attempt,
                        mut callback_url,
                        mut request_headers,
                        mut response_headers,
                    }| {
            // The attempt was made while the endpoint was internal. It is not internal at present,
            // because the whole delivery would then be hidden.
            if attempt.internal && scope.hides_internal() {
                (callback_url, attempt.request, request_headers) = (Some(MASK.into()), None, None);
                if let Some(error) = &mut attempt.error {
                    error.message = "it failed while the endpoint was internal".into();
                }
            }
            if (attempt.internal || delivery.endpoint_is_internal) && !scope.is_admin() {
                (attempt.response_body, response_headers) = (None, None);
                // The error message for a redirect also quotes the response, and so do those of a
                // token URL and a consumer.
                let quotes = [ErrorKind::Status, ErrorKind::Auth, ErrorKind::Nack];
                if let Some(error) = attempt.error.as_mut().filter(|it| quotes.contains(&it.kind)) {
                    error.message = "the receiver rejected it; only an admin can read an internal endpoint's responses".into();
                }
            }
            attempt.error.iter_mut().for_each(|error| scope.adapt(&mut error.message));
            Attempt {
                number: attempt.number,
                started_at: attempt.started_at,
                duration_ms: attempt.duration_ms,
                callback_url: scope.caller().shown_url(callback_url),
                request: attempt.request.and_then(|request| request.decode()),
                request_headers: request_headers.map(joined),
                response_headers: response_headers.map(joined),
                response_status: attempt.response_status,
                response_body: attempt
                    .response_body
                    .map(|body| String::from_utf8_lossy(&body).into_owned()),
                error: attempt.error,
            }
        };
        let attempts = attempts.into_iter().map(show).collect();
        Self { attempts, delivery: Delivery::of(delivery, next_attempt, scope) }
    }
}
