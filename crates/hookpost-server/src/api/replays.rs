use crate::web::extract::{Fields, Id, Query};
use crate::web::reply::{Result, WithStatus, accepted};
use crate::web::state::{Routes, State};
use axum::Json;
use axum::response::{IntoResponse, Response};
use hookpost_core::ids::ReplayId;
use hookpost_service::access::{AppScope, Portal};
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

/// Send an event again, with the same id and body
#[utoipa::path(post, path = "/apps/{appId}/events/{eventId}/replay", request_body = EventReplay,
    responses((status = 202, body = Replayed)))]
async fn replay_event(
    service: State,
    scope: AppScope<Portal>,
    Id(id): Id,
    Fields(replay): Fields<EventReplay>,
) -> Result<WithStatus<Replayed>> {
    Ok(accepted(service.replays.replay_event(&scope, &id, replay).await?))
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
    Ok(answer(service.replays.start(&scope, new).await?))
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
    Ok(answer(service.recoveries.recover_endpoint(&scope, &id, recovery).await?))
}

/// List an app's bulk replays
#[utoipa::path(get, path = "/apps/{appId}/replays", params(Paging), responses((status = 200, body = List<Replay>)))]
async fn list_replays(
    service: State,
    scope: AppScope<Portal>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Replay>>> {
    Ok(Json(service.replays.list(&scope, &paging).await?))
}

/// Read a bulk replay's progress
#[utoipa::path(get, path = "/apps/{appId}/replays/{replayId}", responses((status = 200, body = ReplayDetail)))]
async fn get_replay(
    service: State,
    scope: AppScope<Portal>,
    Id(id): Id,
) -> Result<Json<ReplayDetail>> {
    Ok(Json(service.replays.get(&scope, &id).await?))
}

/// Stop a bulk replay
#[utoipa::path(delete, path = "/apps/{appId}/replays/{replayId}", responses((status = 204)))]
async fn stop_replay(service: State, scope: AppScope<Portal>, Id(id): Id) -> Result<StatusCode> {
    service.replays.stop(&scope, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
