//! Reads and expunges messages, which are events.

use super::error::Result;
use super::extract::{App, Path};
use super::message_ids;
use super::paging::{Order, Page, Paging};
use super::query::Query;
use crate::web::state::{AppState, State};
use axum::Json;
use hookpost_core::ids::{EventId, EventType, Uid};
use hookpost_core::labels::NameSet;
use hookpost_core::time::Timestamp;
use hookpost_service::access::{AppScope, Developer, Reader};
use hookpost_service::error::{Code, Unless};
use hookpost_service::log_contents::EventContent;
use http::StatusCode;
use serde::Serialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

/// The payload of a message whose content has been erased.
const EXPIRED: &str = r#"{"expired":true}"#;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MessageOut {
    pub id: EventId,
    pub event_id: Option<Uid>,
    pub event_type: EventType,
    pub channels: Option<NameSet>,
    pub tags: Option<NameSet>,
    pub timestamp: Timestamp,
    pub deliver_at: Option<Timestamp>,
    pub payload: Box<RawValue>,
}

/// Returns `None` for an empty set, which Svix writes as `null`.
pub fn if_any(names: NameSet) -> Option<NameSet> {
    Some(names).filter(|names| !names.is_empty())
}

/// Returns a body as an object, which the SDKs require. Any other body is its `raw` field, and a
/// body that was not asked for is `{}`.
pub fn payload_of(body: Option<&[u8]>) -> Box<RawValue> {
    let object = body.and_then(|body| serde_json::from_slice::<Box<RawValue>>(body).ok());
    object.filter(|json| json.get().starts_with('{')).unwrap_or_else(|| {
        let wrapped = body.map_or(json!({}), |body| json!({"raw": String::from_utf8_lossy(body)}));
        to_raw_value(&wrapped).expect("a value is valid JSON")
    })
}

impl From<EventContent> for MessageOut {
    fn from(EventContent { event, body }: EventContent) -> Self {
        let body = body.map(|body| if event.erased_at.is_some() { EXPIRED.into() } else { body });
        Self {
            id: event.event_id,
            event_id: event.uid,
            event_type: event.event_type,
            channels: if_any(event.channels),
            tags: if_any(event.tags),
            timestamp: event.created_at,
            deliver_at: event.deliver_at,
            payload: payload_of(body.as_deref()),
        }
    }
}

/// Returns the message that has this `eventId` or this id.
pub async fn find(
    services: &AppState,
    scope: &AppScope<Reader>,
    name: &str,
    with_body: bool,
) -> Result<EventContent> {
    let uid = name.parse().ok().filter(|_| !message_ids::is_id(name));
    if let Some(id) = uid.map(|uid| message_ids::of_uid(scope, &uid))
        && let Some(found) = services
            .log_contents
            .event(scope, id.as_str(), with_body)
            .await
            .unless(Code::NoEvent)?
    {
        return Ok(found);
    }
    Ok(services.log_contents.event(scope, name, with_body).await?)
}

/// Like [`find`], for a caller that needs only the id.
pub async fn find_id(services: &AppState, scope: &AppScope<Reader>, name: &str) -> Result<String> {
    Ok(find(services, scope, name, false).await?.event.event_id.to_string())
}

pub async fn list(
    services: State,
    App(scope): App<Reader>,
    query: Query,
) -> Result<Json<Page<MessageOut>>> {
    let paging = Paging::new(&query, Order::Descending)?;
    let (period, filter, with_bodies) =
        (query.period()?, query.label_filter()?, query.with_content()?);
    let found =
        services.log_contents.events(&scope, period, filter, paging.request(), with_bodies).await?;
    let items = found.items.into_iter().map(|content| (content.event.cursor, content.into()));
    Ok(paging.page(items, found.next_cursor.is_none()))
}

pub async fn get(
    services: State,
    App(scope): App<Reader>,
    path: Path,
    query: Query,
) -> Result<Json<MessageOut>> {
    Ok(Json(find(&services, &scope, path.get("message"), query.with_content()?).await?.into()))
}

pub async fn expunge(
    services: State,
    App(scope): App<Developer>,
    path: Path,
) -> Result<StatusCode> {
    let id = find_id(&services, &scope.with_role()?, path.get("message")).await?;
    services.erasures.erase_event(&scope, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
