//! Routes that act on an app's pending deliveries, list its history, and try a filter or a
//! transformation.

use crate::web::extract::{JsonBody, Query};
use crate::web::reply::Result;
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::{AppScope, Portal, Reader};
use hookpost_service::backlog_actions::{BacklogRetry, Cancellation, Cancelled, Retried};
use hookpost_service::filter_trials::{FilterTrial, TriedEvents};
use hookpost_service::history::{HistoryEntry, HistoryQuery};
use hookpost_service::input::List;
use hookpost_service::transformation_trials::{TransformationTrial, TransformedEvents};
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(cancel_deliveries))
        .routes(routes!(retry_deliveries))
        .routes(routes!(list_history))
        .routes(routes!(try_filter))
        .routes(routes!(try_transformation))
}

/// Cancel pending deliveries
///
/// The response is sent when all of them have been cancelled. You can continue to publish events in
/// the meantime.
#[utoipa::path(post, path = "/apps/{appId}/deliveries/cancel", request_body = Cancellation,
    responses((status = 200, body = Cancelled)))]
async fn cancel_deliveries(
    services: State,
    scope: AppScope<Portal>,
    JsonBody(cancellation): JsonBody<Cancellation>,
) -> Result<Json<Cancelled>> {
    Ok(Json(services.backlog_actions.cancel(&scope, cancellation).await?))
}

/// Retry pending deliveries now
///
/// Scheduled events are still sent at their scheduled time. A pause, an open circuit breaker and a
/// rate limit still apply.
#[utoipa::path(post, path = "/apps/{appId}/deliveries/retry", request_body = BacklogRetry,
    responses((status = 200, body = Retried)))]
async fn retry_deliveries(
    services: State,
    scope: AppScope<Portal>,
    JsonBody(retry): JsonBody<BacklogRetry>,
) -> Result<Json<Retried>> {
    Ok(Json(services.backlog_actions.retry(&scope, retry).await?))
}

/// List the changes to an app's endpoints and circuit breakers
#[utoipa::path(get, path = "/apps/{appId}/history", params(HistoryQuery),
    responses((status = 200, body = List<HistoryEntry>)))]
async fn list_history(
    services: State,
    scope: AppScope<Reader>,
    Query(query): Query<HistoryQuery>,
) -> Result<Json<List<HistoryEntry>>> {
    Ok(Json(services.history.list(&scope, query).await?))
}

/// Test a filter on an app's recent events
#[utoipa::path(post, path = "/apps/{appId}/filter-trials", request_body = FilterTrial,
    responses((status = 200, body = TriedEvents)))]
async fn try_filter(
    services: State,
    scope: AppScope<Portal>,
    JsonBody(trial): JsonBody<FilterTrial>,
) -> Result<Json<TriedEvents>> {
    Ok(Json(services.filter_trials.run(&scope, trial).await?))
}

/// Try a transformation on a body or on an app's recent events
#[utoipa::path(post, path = "/apps/{appId}/transformation-trials", request_body = TransformationTrial,
    responses((status = 200, body = TransformedEvents)))]
async fn try_transformation(
    services: State,
    scope: AppScope<Portal>,
    JsonBody(trial): JsonBody<TransformationTrial>,
) -> Result<Json<TransformedEvents>> {
    Ok(Json(services.transformation_trials.run(&scope, trial).await?))
}
