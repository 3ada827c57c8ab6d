use crate::web::extract::{Fields, Query};
use crate::web::reply::Result;
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::{AppScope, Portal};
use hookpost_service::backlog_actions::{BacklogRetry, Cancellation, Cancelled, Retried};
use hookpost_service::filter_trials::{FilterTrial, TriedEvents};
use hookpost_service::history::{HistoryEntry, HistoryQuery};
use hookpost_service::input::List;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(cancel_deliveries))
        .routes(routes!(retry_deliveries))
        .routes(routes!(list_history))
        .routes(routes!(try_filter))
}

/// Give up pending deliveries
///
/// It answers when all of them are cancelled, and publishing goes on meanwhile.
#[utoipa::path(post, path = "/apps/{appId}/deliveries/cancel", request_body = Cancellation,
    responses((status = 200, body = Cancelled)))]
async fn cancel_deliveries(
    service: State,
    scope: AppScope<Portal>,
    Fields(cancellation): Fields<Cancellation>,
) -> Result<Json<Cancelled>> {
    Ok(Json(service.backlog_actions.cancel(&scope, cancellation).await?))
}

/// Make pending retries due now
///
/// Scheduled events keep their time. A pause, an open circuit and a rate limit still apply.
#[utoipa::path(post, path = "/apps/{appId}/deliveries/retry", request_body = BacklogRetry,
    responses((status = 200, body = Retried)))]
async fn retry_deliveries(
    service: State,
    scope: AppScope<Portal>,
    Fields(retry): Fields<BacklogRetry>,
) -> Result<Json<Retried>> {
    Ok(Json(service.backlog_actions.retry(&scope, retry).await?))
}

/// List the changes to the app's endpoints and circuits
#[utoipa::path(get, path = "/apps/{appId}/history", params(HistoryQuery),
    responses((status = 200, body = List<HistoryEntry>)))]
async fn list_history(
    service: State,
    scope: AppScope<Portal>,
    Query(query): Query<HistoryQuery>,
) -> Result<Json<List<HistoryEntry>>> {
    Ok(Json(service.history.list(&scope, query).await?))
}

/// Try a filter on the app's recent events
#[utoipa::path(post, path = "/apps/{appId}/filter-trials", request_body = FilterTrial,
    responses((status = 200, body = TriedEvents)))]
async fn try_filter(
    service: State,
    scope: AppScope<Portal>,
    Fields(trial): Fields<FilterTrial>,
) -> Result<Json<TriedEvents>> {
    Ok(Json(service.filter_trials.run(&scope, trial).await?))
}
