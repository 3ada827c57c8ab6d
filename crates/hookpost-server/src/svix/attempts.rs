//! Svix's attempts. They are listed by their delivery, newest first, and then by their number.

use super::error::Result;
use super::extract::{App, Path};
use super::messages::{self, MessageOut};
use super::paging::{Order, Page, Paging};
use super::query::Query;
use super::status::Status;
use crate::web::state::{AppState, State};
use axum::Json;
use hookpost_core::ids::{Cursor, DeliveryKey, EndpointId, EventId};
use hookpost_core::time::Timestamp;
use hookpost_service::access::{AppScope, Developer, Reader};
use hookpost_service::error::{Code, Error};
use hookpost_service::log::{Attempt, Delivery, ReadScope};
use hookpost_service::{AttemptFilter, DeliveryFilter, PageRequest};
use http::StatusCode;
use serde::Serialize;
use std::fmt;
use std::str::FromStr;

/// An attempt's delivery and number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct AttemptId(DeliveryKey, u32);

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "atmpt_{:016x}{:011}", self.0.0, self.1)
    }
}

fn no_attempt() -> Error {
    Code::NoDelivery.error("this message has no such attempt")
}

impl FromStr for AttemptId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (delivery, number) = text.strip_prefix("atmpt_")?.split_at_checked(16)?;
            Some(Self(DeliveryKey(i64::from_str_radix(delivery, 16).ok()?), number.parse().ok()?))
        };
        parse().ok_or_else(no_attempt)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptOut {
    id: String,
    msg_id: EventId,
    endpoint_id: EndpointId,
    url: String,
    response: String,
    response_status_code: u16,
    response_duration_ms: u32,
    #[serde(flatten)]
    status: Status,
    /// 0 if it was scheduled, and 1 if a user asked for it.
    trigger_type: u8,
    timestamp: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    msg: Option<MessageOut>,
}

impl AttemptOut {
    /// If there was no response, `response` says why.
    fn new(delivery: &Delivery, attempt: &Attempt, with_content: bool) -> Self {
        let cause = attempt.error.as_ref().filter(|_| attempt.response_status.is_none());
        let response = attempt.response_body.as_ref().or(cause.map(|error| &error.message));
        Self {
            id: AttemptId(delivery.delivery_id, attempt.number).to_string(),
            msg_id: delivery.event_id.clone(),
            endpoint_id: delivery.endpoint_id.clone(),
            url: attempt.callback_url.clone().unwrap_or_default(),
            response: response.filter(|_| with_content).cloned().unwrap_or_default(),
            response_status_code: attempt.response_status.unwrap_or(0),
            response_duration_ms: attempt.duration_ms,
            status: if attempt.error.is_none() { Status::Success } else { Status::Fail },
            trigger_type: (delivery.is_replay() && attempt.number == 1).into(),
            timestamp: attempt.started_at,
            msg: None,
        }
    }
}

/// Returns `None` if no attempt can match. An attempt is logged only once it has ended.
fn attempt_filter(query: &Query) -> Result<Option<AttemptFilter>> {
    let classes = [
        ("0", 0..=0),
        ("100", 100..=199),
        ("200", 200..=299),
        ("300", 300..=399),
        ("400", 400..=499),
        ("500", 500..=599),
    ];
    let (statuses, (since, until)) =
        (query.one_of("status_code_class", &classes)?, query.period()?);
    let status = Status::wanted_by(query)?;
    let succeeded = status.map(|status| status == Status::Success);
    let has_ended = status.is_none_or(|status| matches!(status, Status::Success | Status::Fail));
    Ok(has_ended.then_some(AttemptFilter { succeeded, statuses, since, until, ended: None }))
}

/// Lists the attempts of the message in the path, of the endpoint in the path, or of both.
pub async fn list(
    services: State,
    App(scope): App<Reader>,
    path: Path,
    query: Query,
) -> Result<Json<Page<AttemptOut>>> {
    let (paging, with_content) =
        (Paging::<AttemptId>::new(&query, Order::Descending)?, query.with_content()?);
    let mut filter = DeliveryFilter { labels: query.label_filter()?, ..DeliveryFilter::default() };
    if let Some(name) = path.find("message") {
        filter.event_id = Some(messages::find_id(&services, &scope, name).await?);
    }
    if let Some(name) = path.find("endpoint").or(query.text("endpoint_id")) {
        filter.endpoint_id = Some(services.endpoints.get(&scope, name).await?.endpoint_id);
    }
    let Some(wanted) = attempt_filter(&query)? else { return Ok(paging.page([], true)) };
    filter.attempt = Some(wanted.clone());

    // The iterator's own delivery is read again, and may have no further attempt.
    let step_back = if paging.is_ascending { -1 } else { 1 };
    let cursor =
        paging.after.map(|AttemptId(delivery, _)| Cursor(delivery.0.saturating_add(step_back)));
    let request = PageRequest { limit: paging.limit + 1, ..paging.request_after(cursor) };
    let found = services
        .log
        .matching_deliveries(ReadScope::App(&scope), (None, wanted.until), &filter, request)
        .await?;
    let details = services.log_contents.with_attempts(ReadScope::App(&scope), &found.items).await?;
    let mut attempts = Vec::new();
    for detail in &details {
        let matches =
            |it: &&Attempt| wanted.matches(it.time(), it.response_status, it.error.is_none());
        let own = detail.attempts.iter().filter(matches);
        attempts.extend(
            own.map(|it| (AttemptId(detail.delivery.delivery_id, it.number), &detail.delivery, it)),
        );
    }
    let order = |one: &AttemptId, other: &AttemptId| {
        if paging.is_ascending { one.cmp(other) } else { other.cmp(one) }
    };
    attempts.retain(|(id, ..)| paging.after.is_none_or(|after| order(&after, id).is_lt()));
    attempts.sort_unstable_by(|one, other| order(&one.0, &other.0));

    let shown = &attempts[..attempts.len().min(paging.limit)];
    let mut items: Vec<_> = shown
        .iter()
        .map(|(id, delivery, attempt)| (*id, AttemptOut::new(delivery, attempt, with_content)))
        .collect();
    if query.flag("with_msg", false)? {
        let deliveries: Vec<_> = shown.iter().map(|(_, delivery, _)| *delivery).collect();
        let events = services.log_contents.events_of(&deliveries, with_content).await?;
        items.truncate(events.len());
        items
            .iter_mut()
            .zip(events)
            .for_each(|((_, item), event)| item.msg = event.map(Into::into));
    }
    let done = found.next_cursor.is_none() && items.len() == attempts.len();
    Ok(paging.page(items, done))
}

async fn find(
    services: &AppState,
    scope: &AppScope<Reader>,
    path: &Path,
) -> Result<(AttemptId, AttemptOut)> {
    let message = messages::find_id(services, scope, path.get("message")).await?;
    let id @ AttemptId(delivery, number) = path.get("attempt").parse()?;
    let detail = services.log.delivery(scope, &delivery.to_string()).await?;
    let attempt = detail.attempts.iter().find(|attempt| attempt.number == number);
    let attempt =
        attempt.filter(|_| detail.delivery.event_id.as_str() == message).ok_or_else(no_attempt)?;
    Ok((id, AttemptOut::new(&detail.delivery, attempt, true)))
}

pub async fn get(services: State, App(scope): App<Reader>, path: Path) -> Result<Json<AttemptOut>> {
    Ok(Json(find(&services, &scope, &path).await?.1))
}

pub async fn expunge(
    services: State,
    App(scope): App<Developer>,
    path: Path,
) -> Result<StatusCode> {
    let (AttemptId(delivery, number), _) = find(&services, &scope.with_role()?, &path).await?;
    services.erasures.erase_response(&scope, &delivery.to_string(), number).await?;
    Ok(StatusCode::NO_CONTENT)
}
