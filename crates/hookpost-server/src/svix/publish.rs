//! Creates a message, which publishes its payload with no envelope.

use super::apps::{self, AppIn};
use super::error::{Result, invalid};
use super::extract::{Path, Tenant};
use super::message_ids::{self, Identity, KEY_LIFETIME};
use super::messages::{MessageOut, if_any, payload_of};
use super::ordered_ids::OrderedIds;
use super::query::Query;
use crate::web::body::{self, Limit};
use crate::web::extract::idempotency_key;
use crate::web::json;
use crate::web::reply::{WithStatus, accepted};
use crate::web::state::{AppState, State};
use axum::extract::Request;
use hookpost_core::event::{Content, Submission};
use hookpost_core::ids::{EventId, EventType, Uid};
use hookpost_core::labels::{EventLabels, NameSet};
use hookpost_core::retention::RetentionPolicy;
use hookpost_core::time::Timestamp;
use hookpost_service::access::{AppScope, Publisher};
use hookpost_service::error::{Code, Error};
use hookpost_service::now;
use http::HeaderMap;
use http::header::USER_AGENT;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

const MAX_CONTENT_TYPE_LEN: usize = 256;
/// The SDKs before this minor version of 1.x send Svix's default retention without being asked to.
const FIRST_SDK_WITHOUT_DEFAULT: u32 = 60;
const DEFAULT_RETENTION_DAYS: u64 = 90;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MessageIn<'a> {
    event_type: EventType,
    #[serde(borrow, alias = "data")]
    payload: &'a RawValue,
    event_id: Option<Uid>,
    channels: Option<NameSet>,
    tags: Option<NameSet>,
    deliver_at: Option<Timestamp>,
    payload_retention_period: Option<u64>,
    payload_retention_hours: Option<u64>,
    application: Option<AppIn>,
    transformations_params: Option<RawParams>,
}

/// How the SDKs send a body that is not a JSON object.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawParams {
    raw_payload: Option<String>,
    headers: Option<BTreeMap<String, String>>,
}

impl RawParams {
    fn content_type(&self) -> Result<Option<&str>> {
        let is_valid = |text: &str| {
            text.len() <= MAX_CONTENT_TYPE_LEN
                && text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        };
        match Vec::from_iter(self.headers.iter().flatten())[..] {
            [] => Ok(None),
            [(name, value)] if name.eq_ignore_ascii_case("content-type") && is_valid(value) => {
                Ok(Some(value))
            }
            _ => Err(invalid(
                "transformationsParams.headers",
                "can only have a content-type, in ASCII",
            )),
        }
    }
}

fn is_old_sdk(headers: &HeaderMap) -> bool {
    let version =
        headers.get(USER_AGENT).and_then(|agent| agent.to_str().ok()?.strip_prefix("svix-libs/1."));
    let minor = version.and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
    minor.is_some_and(|minor| minor < FIRST_SDK_WITHOUT_DEFAULT)
}

impl MessageIn<'_> {
    /// An app has one retention for all its events. With a longer one the payload would be lost too
    /// early, and with a shorter one it would be kept for too long.
    fn check_retention(
        &self,
        own: RetentionPolicy,
        default: Duration,
        headers: &HeaderMap,
    ) -> Result<()> {
        let kept = [Some(own.events.map_or(default, Into::into)), own.bodies.map(Into::into)];
        let is_kept = |seconds| kept.contains(&Some(Duration::from_secs(seconds)));
        let days = self
            .payload_retention_period
            .filter(|&days| days != DEFAULT_RETENTION_DAYS || !is_old_sdk(headers));
        let asked = [
            ("payloadRetentionPeriod", days, 24 * 3600),
            ("payloadRetentionHours", self.payload_retention_hours, 3600),
        ];
        for (field, count, unit_seconds) in asked {
            if count.is_some_and(|count| !is_kept(count.saturating_mul(unit_seconds))) {
                return Err(invalid(
                    field,
                    "differs from the app's retention, which applies to all its messages; leave it out, or change that setting",
                ));
            }
        }
        Ok(())
    }

    fn content(&self) -> Result<Content<'_>> {
        let params = self.transformations_params.as_ref();
        let content_type = params.map(RawParams::content_type).transpose()?.flatten();
        match params.and_then(|params| params.raw_payload.as_deref()) {
            Some(text) => Ok(Content::Text { text, content_type }),
            None if !self.payload.get().starts_with('{') => {
                Err(invalid("payload", "must be an object"))
            }
            None if content_type.is_some() => {
                Ok(Content::Text { text: self.payload.get(), content_type })
            }
            None => Ok(Content::Body(self.payload)),
        }
    }
}

pub async fn create(
    ordered_ids: Arc<OrderedIds>,
    services: State,
    Tenant(tenant): Tenant<Publisher>,
    path: Path,
    query: Query,
    request: Request,
) -> Result<WithStatus<MessageOut>> {
    let ((head, body), config) = (request.into_parts(), services.config());
    let (key, with_content) = (idempotency_key(&head.headers)?, query.with_content()?);
    let body = body::read(body, Limit::event(&config.limits, tenant.key())).await?;
    let text = json::text(&body)?;
    let mut message: MessageIn<'_> = json::parse_leniently(&text)?;
    if message.event_id.as_ref().is_some_and(|uid| message_ids::is_id(uid.as_str())) {
        return Err(invalid("eventId", "must not begin with msg_, as ids do"));
    }
    let labels = EventLabels {
        channels: message.channels.take().unwrap_or_default(),
        tags: message.tags.take().unwrap_or_default(),
        uid: message.event_id.take(),
    };
    let (application, content) = (message.application.take(), message.content()?);
    let scope = apps::enter_or_create(&services, &tenant, path.get("app"), application).await?;

    message.check_retention(scope.retention(), config.retention, &head.headers)?;
    let Identity { id, fingerprint, earlier_id } =
        Identity::new(&services, &ordered_ids, &scope, labels.uid.as_ref(), key.as_ref()).await?;
    if let Some(earlier_id) = earlier_id
        && let Some(first) = earlier(&services, &scope, &earlier_id, with_content).await?
        && now() < first.timestamp + KEY_LIFETIME
    {
        return Ok(accepted(first));
    }
    let submission = Submission {
        labels,
        deliver_at: message.deliver_at,
        fixed_fingerprint: Some(fingerprint),
        ..Submission::new(message.event_type.clone(), content)
    };
    let submitted = services.publishing.submit(&scope, id.clone(), &submission).await;
    let Some(timestamp) = submitted.map_err(reword_conflict)? else {
        let first = earlier(&services, &scope, &id, with_content).await?;
        return Ok(accepted(
            first
                .ok_or_else(|| Error::unavailable("the message has just expired; send it again"))?,
        ));
    };
    let Submission { event_type, labels, deliver_at, .. } = submission;
    Ok(accepted(MessageOut {
        id,
        event_id: labels.uid,
        event_type,
        channels: if_any(labels.channels),
        tags: if_any(labels.tags),
        timestamp,
        deliver_at,
        payload: match content {
            Content::Body(json) if with_content => json.to_owned(),
            _ => payload_of(with_content.then(|| content.field().1.as_bytes())),
        },
    }))
}

/// Returns the message that an earlier request has created. It is boxed, so that it doesn't enlarge
/// the future of every request.
async fn earlier(
    services: &AppState,
    scope: &AppScope<Publisher>,
    id: &EventId,
    with_content: bool,
) -> Result<Option<MessageOut>> {
    Ok(Box::pin(services.log_contents.earlier_event(scope, id, with_content))
        .await?
        .map(Into::into))
}

fn reword_conflict(error: Error) -> Error {
    match error.code {
        Code::EventIdTaken => Code::EventIdTaken.error("this app has a message with this eventId"),
        _ => error,
    }
}
