//! An endpoint's statistics, its recovery and its example messages.

use super::error::{Result, invalid};
use super::event_types::example_in;
use super::extract::{App, JsonBody, Path, Tenant};
use super::messages::MessageOut;
use super::query::Query;
use super::status::Status;
use crate::web::reply::{WithStatus, accepted};
use crate::web::state::State;
use axum::Json;
use hookpost_core::ids::EventType;
use hookpost_core::time::Timestamp;
use hookpost_service::access::{Portal, Reader};
use hookpost_service::endpoint_tests::TestEvent;
use hookpost_service::error::{Code, Error};
use hookpost_service::now;
use hookpost_service::recovery::Recovery;
use hookpost_service::replays::ReplayStart;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::Duration;

const DEFAULT_STATS_PERIOD: Duration = Duration::from_hours(28 * 24);
/// An event type that needs no entry in the catalog.
const PING: &str = "svix.ping";

#[derive(Deserialize)]
pub struct RecoverIn {
    since: Timestamp,
    until: Option<Timestamp>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExampleIn {
    event_type: EventType,
    example_index: Option<usize>,
    payload: Option<Box<RawValue>>,
}

pub async fn stats(
    services: State,
    App(scope): App<Reader>,
    path: Path,
    query: Query,
) -> Result<Json<BTreeMap<&'static str, u64>>> {
    let until = query.parse("until")?;
    let since = query.parse("since")?.unwrap_or(until.unwrap_or_else(now) - DEFAULT_STATS_PERIOD);
    let counts =
        services.log_contents.count_deliveries(&scope, path.get("endpoint"), (Some(since), until));
    let mut totals = BTreeMap::from(Status::ALL.map(|status| (status.name(), 0)));
    for group in counts.await? {
        *totals.entry(Status::of(group.status, group.is_attempted).name()).or_default() +=
            group.count;
    }
    Ok(Json(totals))
}

pub async fn recover(
    services: State,
    App(scope): App<Portal>,
    path: Path,
    JsonBody(RecoverIn { since, until }): JsonBody<RecoverIn>,
) -> Result<WithStatus<Value>> {
    // A replay would also send the messages from before the endpoint existed, if they went nowhere.
    let endpoint = services.endpoints.get(&scope.reader(), path.get("endpoint")).await?;
    let since =
        since.max(until.map_or(endpoint.created_at, |until| until.min(endpoint.created_at)));
    let recovery = Recovery { since, until, dry_run: None };
    let started =
        services.recoveries.recover_endpoint(&scope, endpoint.endpoint_id.as_str(), recovery);
    let ReplayStart::Started(id) = started.await? else {
        return Err(Error::internal("a recovery was only counted").into());
    };
    Ok(accepted(
        json!({"id": id, "status": "running", "task": "endpoint.recover", "updatedAt": now()}),
    ))
}

pub async fn send_example(
    services: State,
    Tenant(tenant): Tenant<Reader>,
    App(scope): App<Portal>,
    path: Path,
    JsonBody(ExampleIn { event_type, example_index, payload }): JsonBody<ExampleIn>,
) -> Result<Json<MessageOut>> {
    let index = example_index.unwrap_or(0);
    let example = if event_type.as_str() == PING {
        to_raw_value(&json!({"success": true})).ok()
    } else {
        let entry = services.event_types.get(&tenant, event_type.as_str()).await?;
        entry.example.filter(|_| index == 0).or_else(|| example_in(entry.schema.as_deref()?, index))
    };
    if payload.as_ref().is_some_and(|json| !json.get().starts_with('{')) {
        return Err(invalid("payload", "must be an object"));
    }
    let no_example =
        || Code::NoExample.error("the event type's schema has no such example; add one");
    let body = Some(payload.or(example).ok_or_else(no_example)?);
    let test = TestEvent { event_type: Some(event_type), data: None, body };
    let sent = services.endpoint_tests.send_test_event(&scope, path.get("endpoint"), test).await?;
    Ok(Json(
        services.log_contents.event(&scope.reader(), sent.event_id.as_str(), true).await?.into(),
    ))
}
