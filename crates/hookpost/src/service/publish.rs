//! Publishing: match the endpoints once, build the body, and hand it to the writer.

use super::Service;
use super::access::{AppScope, InTenant, Publisher};
use super::input::{Input, present};
use crate::error::{Code, Error, Result};
use crate::routing;
use hookpost_core::event::{Content, Reference, Submission};
use hookpost_core::ids::{AppId, EventId, EventType};
use hookpost_core::time::Timestamp;
use hookpost_store::{Accepted, Answer, IdConflict, NewEvent, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::sync::Arc;
use utoipa::ToSchema;

/// A batch is held in memory with all its deliveries, which are its events times their endpoints.
const MAX_BATCH_DELIVERIES: usize = 500_000;

#[derive(Debug, Clone, Copy)]
pub struct PublishLimits {
    /// Of an event's JSON object, as it is submitted.
    pub event_bytes: usize,
    pub batch_bytes: usize,
    pub batch_events: usize,
    pub inbound_bytes: usize,
    /// Of JSON that is parsed into a tree.
    pub json_depth: usize,
    /// Of all large request bodies together.
    pub memory_bytes: usize,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Publication<'a> {
    /// Required in a batch. Elsewhere it must be the app of the path.
    pub app_id: Option<AppId>,
    pub event_type: EventType,
    /// Any JSON value. It goes into the envelope with its bytes untouched.
    #[serde(borrow, default, deserialize_with = "present")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub data: Option<&'a RawValue>,
    /// In place of `data`: a JSON value whose bytes are the whole webhook body.
    #[serde(borrow)]
    #[schema(value_type = Option<serde_json::Value>)]
    pub body: Option<&'a RawValue>,
    /// Unique in the tenant, which makes it safe to publish again. Generated if absent.
    pub event_id: Option<EventId>,
    pub message_id: Option<Reference>,
    pub resource_id: Option<Reference>,
    pub resource_version: Option<i64>,
    /// Now by default.
    pub occurred_at: Option<Timestamp>,
    /// The first attempt is not before this time.
    pub deliver_at: Option<Timestamp>,
}

impl Input for Publication<'_> {}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Published {
    pub event_id: EventId,
    /// 0 if no endpoint wanted the event. For a duplicate, the count of the first publish.
    pub delivery_count: u32,
    /// The same event was published before, and nothing is sent for this one.
    pub duplicate: bool,
}

impl Published {
    fn of(event_id: EventId, accepted: Accepted) -> Self {
        Self {
            event_id,
            delivery_count: accepted.delivery_count,
            duplicate: accepted.verdict == Verdict::SameEvent,
        }
    }
}

pub(super) fn refuse_reserved(event_type: EventType) -> Result<EventType> {
    if event_type.is_reserved() {
        return Err(Error::invalid(
            "eventType",
            "must not begin with hookpost., which is reserved",
        ));
    }
    Ok(event_type)
}

pub fn place_in_batch(index: usize) -> String {
    format!("events[{index}]")
}

fn id_taken() -> Error {
    let message = "this tenant has a different event with this eventId; use a new id, or repeat the same fields";
    Code::EventIdTaken.because(message).at("eventId")
}

impl Service {
    pub async fn publish(
        &self,
        scope: &AppScope<Publisher>,
        publication: Publication<'_>,
    ) -> Result<Published> {
        self.store_one(self.route(scope, publication).await?).await
    }

    /// Stores all of the events, or none.
    pub async fn publish_batch(
        &self,
        tenant: &InTenant<Publisher>,
        publications: Vec<Publication<'_>>,
    ) -> Result<Vec<Published>> {
        let (mut events, mut deliveries) = (Vec::with_capacity(publications.len()), 0);
        for (index, publication) in publications.into_iter().enumerate() {
            let event = async {
                let app_id = publication.app_id.as_ref().ok_or_else(|| Error::missing("appId"))?;
                let scope = self
                    .enter_app(tenant, app_id.as_str())
                    .await
                    .map_err(|error| error.at("appId"))?;
                self.route(&scope, publication).await
            };
            let event = event.await.map_err(|error| error.within(&place_in_batch(index)))?;
            deliveries += event.routes.len();
            if deliveries > MAX_BATCH_DELIVERIES {
                let message =
                    format!("a batch may make at most {MAX_BATCH_DELIVERIES} deliveries; split it");
                return Err(Code::BatchTooLong.because(message).at("events"));
            }
            events.push(event);
        }
        let ids: Vec<EventId> = events.iter().map(|event| event.payload.event_id.clone()).collect();
        match self.store_events(events).await? {
            Ok(accepted) => {
                Ok(ids.into_iter().zip(accepted).map(|(id, one)| Published::of(id, one)).collect())
            }
            Err(IdConflict(index)) => Err(id_taken().within(&place_in_batch(index))),
        }
    }

    async fn route(
        &self,
        scope: &AppScope<Publisher>,
        publication: Publication<'_>,
    ) -> Result<Arc<NewEvent>> {
        if publication.app_id.is_some_and(|id| id != scope.app().id) {
            return Err(Error::invalid("appId", "is not the app of the path; leave it out"));
        }
        let content = match (publication.data, publication.body) {
            (Some(data), None) => Content::Data(data),
            (None, Some(body)) => Content::Body(body),
            (Some(_), Some(_)) => {
                return Err(Error::invalid("body", "can't go with data; give one of them"));
            }
            (None, None) => {
                return Err(Code::MissingField
                    .because("data or body is required; add one")
                    .at("data"));
            }
        };
        let submission = Submission {
            event_type: refuse_reserved(publication.event_type)?,
            content,
            message_id: publication.message_id,
            resource_id: publication.resource_id,
            resource_version: publication.resource_version,
            occurred_at: publication.occurred_at,
            deliver_at: publication.deliver_at,
        };
        let (app, id) = (scope.app(), publication.event_id);
        self.check_schema(app.tenant, &submission).await?;
        Ok(routing::new_event(&self.profiles, app, id, &submission, scope.endpoints()).into())
    }

    async fn store_events(&self, events: Vec<Arc<NewEvent>>) -> Result<Answer> {
        let joins_later = events.iter().any(|event| event.joins_a_line_later());
        let answer = self.dispatcher.publish(events).await;
        if joins_later {
            self.scheduled.notify_one();
        }
        answer
    }

    pub(super) async fn store_one(&self, event: Arc<NewEvent>) -> Result<Published> {
        let id = event.payload.event_id.clone();
        let accepted = self.store_events(vec![event]).await?.map_err(|_| id_taken())?;
        Ok(Published::of(id, accepted[0]))
    }
}
