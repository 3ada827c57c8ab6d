//! Publishing: checks an event, and submits it to the engine.

use crate::access::Authenticator;
use crate::access::{AppScope, InTenant, Publisher};
use crate::error::{Code, Error, Result};
use crate::input::{Input, present};
use crate::schema_validator::SchemaValidator;
use hookpost_core::event::{Content, Reference, Submission};
use hookpost_core::ids::{AppId, EventId, EventType};
use hookpost_core::time::Timestamp;
use hookpost_engine::Intake;
use hookpost_engine::{Event, Receipt, SubmitError};
use hookpost_store::PublishStatus;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Publication<'a> {
    /// Required in a batch. Elsewhere it must be the app of the path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_id: Option<AppId>,
    pub event_type: EventType,
    /// Any JSON value. It goes into the envelope with its bytes untouched.
    #[serde(
        borrow,
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    #[schema(value_type = Option<serde_json::Value>)]
    pub data: Option<&'a RawValue>,
    /// In place of `data`: a JSON value whose bytes are the whole webhook body.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub body: Option<&'a RawValue>,
    /// Unique in the tenant, which makes it safe to publish again. Generated if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_id: Option<EventId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_id: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<i64>,
    /// Now by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurred_at: Option<Timestamp>,
    /// The first attempt is not before this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deliver_at: Option<Timestamp>,
}

impl Input for Publication<'_> {}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Published {
    pub event_id: EventId,
    /// 0 if no endpoint wanted the event. For a duplicate, the count of the first publish.
    pub delivery_count: u32,
    /// The same event was published before, and nothing is sent for this one.
    pub duplicate: bool,
}

impl From<Receipt> for Published {
    fn from(Receipt { event_id, delivery_count, status }: Receipt) -> Self {
        Self { event_id, delivery_count, duplicate: status == PublishStatus::DuplicateEvent }
    }
}

pub(crate) fn refuse_reserved(event_type: EventType) -> Result<EventType> {
    if event_type.is_reserved() {
        return Err(Error::invalid(
            "eventType",
            "must not begin with hookpost., which is reserved",
        ));
    }
    Ok(event_type)
}

pub fn batch_field(index: usize) -> String {
    format!("events[{index}]")
}

/// Accepts the events that clients publish.
pub struct Publishing {
    pub(crate) intake: Intake,
    pub(crate) auth: Authenticator,
    pub(crate) validator: SchemaValidator,
}

impl Publishing {
    pub async fn publish(
        &self,
        scope: &AppScope<Publisher>,
        publication: Publication<'_>,
    ) -> Result<Published> {
        let (id, submission) = self.check(scope, publication).await?;
        let event = Event::Published { id, submission: &submission };
        Ok(self.intake.submit(scope.entry(), event).await?.into())
    }

    /// Stores all of the events, or none.
    pub async fn publish_batch(
        &self,
        tenant: &InTenant<Publisher>,
        publications: Vec<Publication<'_>>,
    ) -> Result<Vec<Published>> {
        let mut batch = self.intake.batch();
        for (index, publication) in publications.into_iter().enumerate() {
            let checked = async {
                let app_id = publication.app_id.as_ref().ok_or_else(|| Error::missing("appId"))?;
                let scope = self
                    .auth
                    .enter_app(tenant, app_id.as_str())
                    .await
                    .map_err(|error| error.at("appId"))?;
                Ok::<_, Error>((self.check(&scope, publication).await?, scope))
            };
            let ((id, submission), scope) =
                checked.await.map_err(|error| error.within(&batch_field(index)))?;
            batch.add(scope.entry(), Event::Published { id, submission: &submission })?;
        }
        let receipts = batch.submit().await.map_err(|error| match error {
            SubmitError::IdConflict(index) => Error::from(error).within(&batch_field(index)),
            other => other.into(),
        })?;
        Ok(receipts.into_iter().map(Published::from).collect())
    }

    /// Returns the event's id, if it was given one, and its content.
    async fn check<'a>(
        &self,
        scope: &AppScope<Publisher>,
        publication: Publication<'a>,
    ) -> Result<(Option<EventId>, Submission<'a>)> {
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
                    .error("data or body is required; add one")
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
        self.validator.check_schema(scope.app().tenant, &submission).await?;
        Ok((publication.event_id, submission))
    }
}
