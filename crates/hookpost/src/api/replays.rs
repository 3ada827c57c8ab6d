use super::extract::{Fields, Id, Query};
use super::reply::{WithStatus, accepted, no_content};
use super::{Routes, State};
use crate::error::Result;
use crate::service::access::{AppScope, Portal};
use crate::service::input::{List, Paging};
use crate::service::recovery::Recovery;
use crate::service::replays::{
    DryRun, EventReplay, NewReplay, Replay, ReplayDetail, ReplayStart, Replayed,
};
use axum::Json;
use axum::response::{IntoResponse, Response};
use hookpost_core::ids::ReplayId;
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

/// Send an event again, with the same id and body
#[utoipa::path(post, path = "/apps/{appId}/events/{eventId}/replay", request_body = EventReplay,
    responses((status = 202, body = Replayed)))]
async fn replay_event(
    service: State,
    scope: AppScope<Portal>,
    Id(id): Id,
    Fields(replay): Fields<EventReplay>,
) -> Result<WithStatus<Replayed>> {
    service.replay_event(&scope, &id, replay).await.map(accepted)
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct StartedReplay {
    replay_id: ReplayId,
}

fn answer(start: ReplayStart) -> Response {
    match start {
        ReplayStart::Started(replay_id) => accepted(StartedReplay { replay_id }).into_response(),
        ReplayStart::Counted(count) => Json(count).into_response(),
    }
}

/// Replay what failed or was dropped in a period
#[utoipa::path(post, path = "/apps/{appId}/replays", request_body = NewReplay, responses(
    (status = 202, body = StartedReplay, description = "Started."),
    (status = 200, body = DryRun, description = "A dry run."),
))]
async fn start_replay(
    service: State,
    scope: AppScope<Portal>,
    Fields(new): Fields<NewReplay>,
) -> Result<Response> {
    service.start_replay(&scope, new).await.map(answer)
}

/// Send an endpoint everything that it missed
///
/// It closes the endpoint's circuit, makes its pending retries due now, and replays what failed or
/// was dropped in the period. Scheduled events keep their time, and a pause still applies.
#[utoipa::path(post, path = "/apps/{appId}/endpoints/{endpointId}/recover", request_body = Recovery, responses(
    (status = 202, body = StartedReplay, description = "Started."),
    (status = 200, body = DryRun, description = "A dry run."),
))]
async fn recover_endpoint(
    service: State,
    scope: AppScope<Portal>,
    Id(id): Id,
    Fields(recovery): Fields<Recovery>,
) -> Result<Response> {
    service.recover_endpoint(&scope, &id, recovery).await.map(answer)
}

/// List an app's bulk replays
#[utoipa::path(get, path = "/apps/{appId}/replays", params(Paging), responses((status = 200, body = List<Replay>)))]
async fn list_replays(
    service: State,
    scope: AppScope<Portal>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Replay>>> {
    service.replays(&scope, &paging).await.map(Json)
}

/// Read a bulk replay's progress
#[utoipa::path(get, path = "/apps/{appId}/replays/{replayId}", responses((status = 200, body = ReplayDetail)))]
async fn get_replay(
    service: State,
    scope: AppScope<Portal>,
    Id(id): Id,
) -> Result<Json<ReplayDetail>> {
    service.replay(&scope, &id).await.map(Json)
}

/// Stop a bulk replay
#[utoipa::path(delete, path = "/apps/{appId}/replays/{replayId}", responses((status = 204)))]
async fn stop_replay(service: State, scope: AppScope<Portal>, Id(id): Id) -> Result<StatusCode> {
    service.stop_replay(&scope, &id).await.map(no_content)
}
