//! Routes that send events again: replay, bulk replay and recovery.

use crate::web::extract::{Id, JsonBody, Query};
use crate::web::reply::{Result, WithStatus, accepted};
use crate::web::state::{Routes, State};
use axum::Json;
use axum::response::{IntoResponse, Response};
use hookpost_core::ids::ReplayId;
use hookpost_service::access::{AppScope, Portal, Reader};
use hookpost_service::input::{List, Paging};
use hookpost_service::recovery::Recovery;
use hookpost_service::replays::{
    DryRun, EventReplay, NewReplay, Replay, ReplayDetail, ReplayStart, Replayed,
};
use http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(replay_event))
        .routes(routes!(start_replay, list_replays))
        .routes(routes!(get_replay, stop_replay))
        .routes(routes!(recover_endpoint))
}

/// Replay an event
///
/// The event is sent again with the same id and body.
#[utoipa::path(post, path = "/apps/{appId}/events/{eventId}/replay", request_body = EventReplay,
    responses((status = 202, body = Replayed)))]
async fn replay_event(
    services: State,
    scope: AppScope<Portal>,
    Id(id): Id,
    JsonBody(replay): JsonBody<EventReplay>,
) -> Result<WithStatus<Replayed>> {
    Ok(accepted(services.replays.replay_event(&scope, &id, replay).await?))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct StartedReplay {
    /// The id of the bulk replay that was started.
    replay_id: ReplayId,
}

fn replay_response(start: ReplayStart) -> Response {
    match start {
        ReplayStart::Started(replay_id) => accepted(StartedReplay { replay_id }).into_response(),
        ReplayStart::Counted(count) => Json(count).into_response(),
    }
}

/// Start a bulk replay
///
/// This sends the events in a time range again if their deliveries failed or were dropped.
#[utoipa::path(post, path = "/apps/{appId}/replays", request_body = NewReplay, responses(
    (status = 202, body = StartedReplay, description = "The replay has started."),
    (status = 200, body = DryRun, description = "The result of a dry run. Nothing was sent."),
))]
async fn start_replay(
    services: State,
    scope: AppScope<Portal>,
    JsonBody(new): JsonBody<NewReplay>,
) -> Result<Response> {
    Ok(replay_response(services.replays.start(&scope, new).await?))
}

/// Recover an endpoint after an outage
///
/// This closes the endpoint's circuit breaker, retries its pending deliveries now, and replays the
/// deliveries that failed or were dropped in the time range. Scheduled events are still sent at
/// their scheduled time, and a pause still applies.
#[utoipa::path(post, path = "/apps/{appId}/endpoints/{endpointId}/recover", request_body = Recovery, responses(
    (status = 202, body = StartedReplay, description = "The replay has started."),
    (status = 200, body = DryRun, description = "The result of a dry run. Nothing was sent."),
))]
async fn recover_endpoint(
    services: State,
    scope: AppScope<Portal>,
    Id(id): Id,
    JsonBody(recovery): JsonBody<Recovery>,
) -> Result<Response> {
    Ok(replay_response(services.recoveries.recover_endpoint(&scope, &id, recovery).await?))
}

/// List an app's bulk replays
#[utoipa::path(get, path = "/apps/{appId}/replays", params(Paging), responses((status = 200, body = List<Replay>)))]
async fn list_replays(
    services: State,
    scope: AppScope<Reader>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Replay>>> {
    Ok(Json(services.replays.list(&scope, &paging).await?))
}

/// Get a bulk replay and its progress
#[utoipa::path(get, path = "/apps/{appId}/replays/{replayId}", responses((status = 200, body = ReplayDetail)))]
async fn get_replay(
    services: State,
    scope: AppScope<Reader>,
    Id(id): Id,
) -> Result<Json<ReplayDetail>> {
    Ok(Json(services.replays.get(&scope, &id).await?))
}

/// Stop a bulk replay
#[utoipa::path(delete, path = "/apps/{appId}/replays/{replayId}", responses((status = 204)))]
async fn stop_replay(services: State, scope: AppScope<Portal>, Id(id): Id) -> Result<StatusCode> {
    services.replays.stop(&scope, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
