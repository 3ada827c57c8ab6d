//! Routes that read events and deliveries, and that retry or cancel one delivery.

use crate::web::extract::{Id, JsonBody, NoFields, Query};
use crate::web::reply::Result;
use crate::web::state::{Routes, State};
use axum::Json;
use axum::response::IntoResponse;
use hookpost_service::PendingChange;
use hookpost_service::access::{AppScope, Portal, Reader, TenantScope, Viewer};
use hookpost_service::input::List;
use hookpost_service::log::{
    Curl, CurlQuery, Delivery, DeliveryDetail, DeliveryQuery, EventDetail, EventList, EventQuery,
    ReadScope,
};
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_tenant_events))
        .routes(routes!(list_events))
        .routes(routes!(get_event))
        .routes(routes!(get_event_body))
        .routes(routes!(list_tenant_deliveries))
        .routes(routes!(list_deliveries))
        .routes(routes!(get_delivery))
        .routes(routes!(get_curl))
        .routes(routes!(retry_delivery))
        .routes(routes!(cancel_delivery))
}

/// List the tenant's events
#[utoipa::path(get, path = "/events", params(EventQuery), responses((status = 200, body = EventList)))]
async fn list_tenant_events(
    services: State,
    tenant: TenantScope<Viewer>,
    Query(query): Query<EventQuery>,
) -> Result<Json<EventList>> {
    Ok(Json(services.log.events(ReadScope::Tenant(&tenant), query).await?))
}

/// List an app's events
#[utoipa::path(get, path = "/apps/{appId}/events", params(EventQuery), responses((status = 200, body = EventList)))]
async fn list_events(
    services: State,
    scope: AppScope<Reader>,
    Query(query): Query<EventQuery>,
) -> Result<Json<EventList>> {
    Ok(Json(services.log.events(ReadScope::App(&scope), query).await?))
}

/// Get an event, with its deliveries and their attempts
#[utoipa::path(get, path = "/apps/{appId}/events/{eventId}", responses((status = 200, body = EventDetail)))]
async fn get_event(
    services: State,
    scope: AppScope<Reader>,
    Id(id): Id,
) -> Result<Json<EventDetail>> {
    Ok(Json(services.log.event(&scope, &id).await?))
}

/// Download the exact bytes of an event's body
#[utoipa::path(get, path = "/apps/{appId}/events/{eventId}/body",
    responses((status = 200, content_type = "application/octet-stream")))]
async fn get_event_body(
    services: State,
    scope: AppScope<Reader>,
    Id(id): Id,
) -> Result<impl IntoResponse> {
    let body = services.log.event_body(&scope, &id).await?;
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".into()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{id}.json\"")),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
    ];
    Ok((headers, body))
}

/// List the tenant's deliveries
#[utoipa::path(get, path = "/deliveries", params(DeliveryQuery), responses((status = 200, body = List<Delivery>)))]
async fn list_tenant_deliveries(
    services: State,
    tenant: TenantScope<Viewer>,
    Query(query): Query<DeliveryQuery>,
) -> Result<Json<List<Delivery>>> {
    Ok(Json(services.log.deliveries(ReadScope::Tenant(&tenant), query).await?))
}

/// List an app's deliveries
#[utoipa::path(get, path = "/apps/{appId}/deliveries", params(DeliveryQuery), responses((status = 200, body = List<Delivery>)))]
async fn list_deliveries(
    services: State,
    scope: AppScope<Reader>,
    Query(query): Query<DeliveryQuery>,
) -> Result<Json<List<Delivery>>> {
    Ok(Json(services.log.deliveries(ReadScope::App(&scope), query).await?))
}

/// Get a delivery, with its attempts
#[utoipa::path(get, path = "/apps/{appId}/deliveries/{deliveryId}", responses((status = 200, body = DeliveryDetail)))]
async fn get_delivery(
    services: State,
    scope: AppScope<Reader>,
    Id(id): Id,
) -> Result<Json<DeliveryDetail>> {
    Ok(Json(services.log.delivery(&scope, &id).await?))
}

/// Get an attempt's request as a curl command
#[utoipa::path(get, path = "/apps/{appId}/deliveries/{deliveryId}/curl", params(CurlQuery),
    responses((status = 200, body = Curl)))]
async fn get_curl(
    services: State,
    scope: AppScope<Reader>,
    Id(id): Id,
    Query(query): Query<CurlQuery>,
) -> Result<Json<Curl>> {
    Ok(Json(services.log.curl(&scope, &id, query).await?))
}

/// Retry a pending delivery now
#[utoipa::path(post, path = "/apps/{appId}/deliveries/{deliveryId}/retry", responses((status = 200, body = Delivery)))]
async fn retry_delivery(
    services: State,
    scope: AppScope<Portal>,
    Id(id): Id,
    _: JsonBody<NoFields>,
) -> Result<Json<Delivery>> {
    Ok(Json(services.backlog_actions.change_one(&scope, &id, PendingChange::Retry).await?))
}

/// Cancel a pending delivery
#[utoipa::path(post, path = "/apps/{appId}/deliveries/{deliveryId}/cancel", responses((status = 200, body = Delivery)))]
async fn cancel_delivery(
    services: State,
    scope: AppScope<Portal>,
    Id(id): Id,
    _: JsonBody<NoFields>,
) -> Result<Json<Delivery>> {
    Ok(Json(services.backlog_actions.change_one(&scope, &id, PendingChange::Cancel).await?))
}
