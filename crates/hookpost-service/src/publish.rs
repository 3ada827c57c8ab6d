//! Publishing: checks an event, and submits it to the engine.

use crate::access::{AppScope, Authenticator, InTenant, Publisher};
use crate::error::{Code, Error, Result};
use crate::idempotency::{IdempotencyKey, key_reused};
use crate::input::{Input, present};
use crate::quotas::QuotaGate;
use crate::schema_validator::SchemaValidator;
use hookpost_core::event::{Content, Reference, Submission};
use hookpost_core::ids::{AppId, EventId, EventType};
use hookpost_core::labels::{EventLabels, NameSet};
use hookpost_core::time::Timestamp;
use hookpost_engine::{Batch, Event, Intake, Receipt, SubmitError};
use hookpost_store::PublishStatus;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

/// An event to publish.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Publication<'a> {
    /// The app to publish to. It is required in a batch. Otherwise it is optional, and must match
    /// the path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_id: Option<AppId>,
    /// The event's type.
    pub event_type: EventType,
    /// The event's data, which can be any JSON value. Its bytes are copied unchanged into the
    /// envelope.
    #[serde(
        borrow,
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    #[schema(value_type = Option<serde_json::Value>)]
    pub data: Option<&'a RawValue>,
    /// A JSON value to send unchanged as the entire webhook body, with no envelope. Use it instead
    /// of `data`.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub body: Option<&'a RawValue>,
    /// The event's id, which must be unique in the tenant. Publishing the same event again with the
    /// same id doesn't create a duplicate. By default, an id is generated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_id: Option<EventId>,
    /// Your own id for the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<Reference>,
    /// The id of the resource that the event is about. An endpoint can be set to receive each
    /// resource's events in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_id: Option<Reference>,
    /// The resource's version after the event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<i64>,
    /// When the event happened. The default is now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurred_at: Option<Timestamp>,
    /// Schedules the event. No attempt is made before this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deliver_at: Option<Timestamp>,
    /// The event's channels. An endpoint that names channels gets only events that have one of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channels: Option<NameSet>,
}

impl Input for Publication<'_> {}

/// Confirms that an event is stored.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Published {
    /// The event's id. Receivers use it to de-duplicate events.
    pub event_id: EventId,
    /// The number of deliveries that were created, which is 0 if no endpoint matched. For a
    /// duplicate, it is the number for the original event.
    pub delivery_count: u32,
    /// Whether the same event was published before. If so, it is not sent again.
    pub duplicate: bool,
}

impl From<Receipt> for Published {
    fn from(Receipt { event_id, delivery_count, status, .. }: Receipt) -> Self {
        Self { event_id, delivery_count, duplicate: status == PublishStatus::DuplicateEvent }
    }
}

/// Fails if the type is one that only Hookpost itself may publish.
pub(crate) fn reject_reserved(event_type: EventType) -> Result<EventType> {
    if event_type.is_reserved() {
        return Err(Error::invalid(
            "eventType",
            "must not begin with hookpost., which is reserved",
        ));
    }
    Ok(event_type)
}

/// Fails unless exactly one of the two is given.
pub(crate) fn choose_content<'a>(
    data: Option<&'a RawValue>,
    body: Option<&'a RawValue>,
) -> Result<Content<'a>> {
    match (data, body) {
        (Some(data), None) => Ok(Content::Data(data)),
        (None, Some(body)) => Ok(Content::Body(body)),
        (Some(_), Some(_)) => {
            Err(Error::invalid("body", "can't be combined with data; send only one of them"))
        }
        (None, None) => {
            Err(Code::MissingField.error("data or body is required; add one").at("data"))
        }
    }
}

/// Returns the field name that errors use for one event of a batch.
pub fn batch_field(index: usize) -> String {
    format!("events[{index}]")
}

/// Accepts the events that clients publish.
pub struct Publishing {
    pub(crate) intake: Intake,
    pub(crate) gate: QuotaGate,
    pub(crate) auth: Authenticator,
    pub(crate) validator: SchemaValidator,
}

impl Publishing {
    /// Validates an event and stores it. It returns once the event is on disk. If the event has no
    /// id, it gets one that depends only on the key.
    pub async fn publish(
        &self,
        scope: &AppScope<Publisher>,
        publication: Publication<'_>,
        key: Option<&IdempotencyKey>,
    ) -> Result<Published> {
        let key = key.filter(|_| publication.event_id.is_none());
        let (id, submission) = self.check(scope, publication).await?;
        let id = id.or_else(|| Some(key?.event_id(scope.app().key, None)));
        match self.gate.submit(scope, Event::Published { id, submission: &submission }).await {
            Err(error) if error.code == Code::EventIdTaken && key.is_some() => Err(key_reused()),
            submitted => submitted.map(Into::into),
        }
    }

    /// Like [`Self::publish`], for a caller that has built the submission itself. Returns when the
    /// event was accepted, or `None` if it is a duplicate.
    pub async fn submit(
        &self,
        scope: &AppScope<Publisher>,
        id: EventId,
        submission: &Submission<'_>,
    ) -> Result<Option<Timestamp>> {
        reject_reserved(submission.event_type.clone())?;
        self.validator.check_schema(scope.app().tenant, submission).await?;
        let receipt =
            self.gate.submit(scope, Event::Published { id: Some(id), submission }).await?;
        Ok((receipt.status == PublishStatus::New).then_some(receipt.accepted_at))
    }

    /// Waits for the tenant's turn to publish a batch. Call it before parsing the events.
    pub async fn begin_batch(&self, tenant: &InTenant<Publisher>) -> Result<Batch<'_>> {
        Ok(self.intake.batch(tenant.key()).await?)
    }

    /// Validates and stores several events, which may be for different apps. Either all of them are
    /// stored, or none is.
    pub async fn publish_batch(
        &self,
        tenant: &InTenant<Publisher>,
        mut batch: Batch<'_>,
        publications: Vec<Publication<'_>>,
        key: Option<&IdempotencyKey>,
    ) -> Result<Vec<Published>> {
        let is_keyed: Vec<_> =
            publications.iter().map(|it| key.is_some() && it.event_id.is_none()).collect();
        let apps = publications.iter().filter_map(|event| event.app_id.clone()).collect();
        let types = publications.iter().map(|event| event.event_type.clone()).collect();
        let scopes = self.auth.enter_apps(tenant, apps).await;
        self.validator.preload(tenant.key(), types).await;
        for (index, publication) in publications.into_iter().enumerate() {
            let checked = async {
                let app_id = publication.app_id.as_ref().ok_or_else(|| Error::missing("appId"))?;
                let scope = scopes[app_id].as_ref().map_err(|error| error.clone().at("appId"))?;
                Ok::<_, Error>((self.check(scope, publication).await?, scope))
            };
            let ((id, submission), scope) =
                checked.await.map_err(|error| error.within(&batch_field(index)))?;
            let id = id.or_else(|| Some(key?.event_id(scope.app().key, Some(index))));
            batch.add(scope.entry(), Event::Published { id, submission: &submission }).await?;
        }
        let submitted = self.gate.submit_batch(tenant.key(), tenant.quotas(), batch).await?;
        let receipts = submitted.map_err(|error| match error {
            SubmitError::IdConflict(index) if is_keyed[index] => key_reused(),
            SubmitError::IdConflict(index) => Error::from(error).within(&batch_field(index)),
            other => other.into(),
        })?;
        Ok(receipts.into_iter().map(Published::from).collect())
    }

    /// Validates an event. Returns its id, if it has one, and its content.
    async fn check<'a>(
        &self,
        scope: &AppScope<Publisher>,
        publication: Publication<'a>,
    ) -> Result<(Option<EventId>, Submission<'a>)> {
        let is_other_app =
            |id: AppId| id != scope.app().id && Some((&id).into()) != scope.app().settings.uid;
        if publication.app_id.is_some_and(is_other_app) {
            return Err(Error::invalid("appId", "doesn't match the app in the path; leave it out"));
        }
        let content = choose_content(publication.data, publication.body)?;
        let submission = Submission {
            event_type: reject_reserved(publication.event_type)?,
            content,
            message_id: publication.message_id,
            resource_id: publication.resource_id,
            resource_version: publication.resource_version,
            occurred_at: publication.occurred_at,
            deliver_at: publication.deliver_at,
            labels: EventLabels {
                channels: publication.channels.unwrap_or_default(),
                ..EventLabels::default()
            },
            fixed_fingerprint: None,
        };
        self.validator.check_schema(scope.app().tenant, &submission).await?;
        Ok((publication.event_id, submission))
    }
}
