use super::extract::{Fields, Query};
use super::{Routes, State};
use crate::error::Result;
use crate::service::access::{AppScope, Portal};
use crate::service::backlog_actions::{BacklogRetry, Cancellation, Cancelled, Retried};
use crate::service::controls::{FilterTrial, TriedEvents};
use crate::service::history::{HistoryEntry, HistoryQuery};
use crate::service::input::List;
use axum::Json;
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
    service.cancel_deliveries(&scope, cancellation).await.map(Json)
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
    service.retry_deliveries(&scope, retry).await.map(Json)
}

/// List the changes to the app's endpoints and circuits
#[utoipa::path(get, path = "/apps/{appId}/history", params(HistoryQuery),
    responses((status = 200, body = List<HistoryEntry>)))]
async fn list_history(
    service: State,
    scope: AppScope<Portal>,
    Query(query): Query<HistoryQuery>,
) -> Result<Json<List<HistoryEntry>>> {
    service.history(&scope, query).await.map(Json)
}

/// Try a filter on the app's recent events
#[utoipa::path(post, path = "/apps/{appId}/filter-trials", request_body = FilterTrial,
    responses((status = 200, body = TriedEvents)))]
async fn try_filter(
    service: State,
    scope: AppScope<Portal>,
    Fields(trial): Fields<FilterTrial>,
) -> Result<Json<TriedEvents>> {
    service.try_filter(&scope, trial).await.map(Json)
}
