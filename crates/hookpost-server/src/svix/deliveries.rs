//! The state of each message at each endpoint, which is that of its latest delivery there.

use super::endpoints::EndpointOut;
use super::error::Result;
use super::extract::{App, Path};
use super::messages::{self, MessageOut};
use super::paging::{Order, Page, Paging};
use super::query::Query;
use super::status::Status;
use crate::web::reply::{WithStatus, accepted};
use crate::web::state::State;
use axum::Json;
use hookpost_core::delivery::DeliveryStatus;
use hookpost_core::ids::Cursor;
use hookpost_core::time::Timestamp;
use hookpost_service::DeliveryFilter;
use hookpost_service::access::{Portal, Reader};
use hookpost_service::error::{Code, Unless};
use hookpost_service::log::{Delivery, ReadScope};
use hookpost_service::replays::EventReplay;
use serde::Serialize;
use serde_json::{Value, json};

/// A message or an endpoint, with the state of a delivery.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WithState<T> {
    #[serde(flatten)]
    item: T,
    #[serde(flatten)]
    status: Status,
    next_attempt: Option<Timestamp>,
}

fn with_state<T>(item: T, delivery: &Delivery, knows_canceled: bool) -> (Cursor, WithState<T>) {
    let status = Status::of(delivery.status, delivery.attempt_count > 0).for_client(knows_canceled);
    (
        Cursor(delivery.delivery_id.0),
        WithState { item, status, next_attempt: delivery.next_attempt_at },
    )
}

fn latest_with(status: Option<Status>, knows_canceled: bool) -> DeliveryFilter {
    let mut filter = DeliveryFilter { only_latest: true, ..DeliveryFilter::default() };
    match status {
        None => {}
        Some(Status::Success) => filter.status = Some(DeliveryStatus::Succeeded),
        Some(Status::Fail) if knows_canceled => filter.status = Some(DeliveryStatus::Failed),
        Some(Status::Fail) => filter.only_unsent = true,
        Some(Status::Canceled) => filter.status = Some(DeliveryStatus::Dropped),
        Some(pending) => {
            filter.status = Some(DeliveryStatus::Pending);
            filter.is_attempted = Some(pending == Status::Sending);
        }
    }
    filter
}

pub async fn of_endpoint(
    services: State,
    App(scope): App<Reader>,
    path: Path,
    query: Query,
) -> Result<Json<Page<WithState<MessageOut>>>> {
    let (paging, knows_canceled) =
        (Paging::new(&query, Order::Descending)?, query.flag("expanded_statuses", false)?);
    let filter = DeliveryFilter {
        endpoint_id: Some(services.endpoints.get(&scope, path.get("endpoint")).await?.endpoint_id),
        labels: query.label_filter()?,
        ..latest_with(Status::wanted_by(&query)?, knows_canceled)
    };
    let reader = ReadScope::App(&scope);
    let found = services
        .log
        .matching_deliveries(reader, query.period()?, &filter, paging.request())
        .await?;
    let events = services
        .log_contents
        .events_of(&Vec::from_iter(&found.items), query.with_content()?)
        .await?;
    let done = found.next_cursor.is_none() && events.len() == found.items.len();
    let item = |(event, delivery): (Option<_>, _)| {
        Some(with_state(MessageOut::from(event?), delivery, knows_canceled))
    };
    Ok(paging.page(events.into_iter().zip(&found.items).filter_map(item), done))
}

pub async fn of_message(
    services: State,
    App(scope): App<Reader>,
    path: Path,
    query: Query,
) -> Result<Json<Page<WithState<EndpointOut>>>> {
    let (paging, knows_canceled) =
        (Paging::new(&query, Order::Descending)?, query.flag("expanded_statuses", false)?);
    let event_id = Some(messages::find_id(&services, &scope, path.get("message")).await?);
    let filter = DeliveryFilter {
        event_id,
        only_to_live_endpoints: true,
        ..latest_with(None, knows_canceled)
    };
    let reader = ReadScope::App(&scope);
    let found =
        services.log.matching_deliveries(reader, (None, None), &filter, paging.request()).await?;
    let mut items = Vec::new();
    for delivery in &found.items {
        let endpoint = services.endpoints.get(&scope, delivery.endpoint_id.as_str()).await;
        items.extend(
            endpoint
                .unless(Code::NoEndpoint)?
                .map(|it| with_state(it.into(), delivery, knows_canceled)),
        );
    }
    Ok(paging.page(items, found.next_cursor.is_none()))
}

pub async fn resend(
    services: State,
    App(scope): App<Portal>,
    path: Path,
) -> Result<WithStatus<Value>> {
    let message = messages::find_id(&services, &scope.reader(), path.get("message")).await?;
    let endpoint_id =
        Some(services.endpoints.get(&scope.reader(), path.get("endpoint")).await?.endpoint_id);
    services
        .replays
        .replay_event(&scope, &message, EventReplay { endpoint_id, skip: None })
        .await?;
    Ok(accepted(json!({})))
}
