//! Routes that check a `PUT` and say what it would do, without changing anything.

use crate::web::extract::{AppName, Id, JsonBody};
use crate::web::reply::Result;
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::TenantScope;
use hookpost_service::apps::AppFields;
use hookpost_service::endpoints::EndpointFields;
use hookpost_service::event_types::EventTypeFields;
use hookpost_service::input::Preview;
use hookpost_service::sources::SourceFields;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(preview_event_type))
        .routes(routes!(preview_app))
        .routes(routes!(preview_endpoint))
        .routes(routes!(preview_source))
}

/// Preview the `PUT` of an event type
#[utoipa::path(post, path = "/previews/event-types/{eventType}", request_body = EventTypeFields,
    responses((status = 200, body = Preview)))]
async fn preview_event_type(
    services: State,
    tenant: TenantScope,
    Id(name): Id,
    JsonBody(fields): JsonBody<EventTypeFields>,
) -> Result<Json<Preview>> {
    Ok(Json(services.event_types.preview(&tenant, &name, fields).await?))
}

/// Preview the `PUT` of an app
#[utoipa::path(post, path = "/previews/apps/{appId}", request_body = AppFields,
    responses((status = 200, body = Preview)))]
async fn preview_app(
    services: State,
    tenant: TenantScope,
    Id(name): Id,
    JsonBody(fields): JsonBody<AppFields>,
) -> Result<Json<Preview>> {
    Ok(Json(services.apps.preview(&tenant, &name, fields).await?))
}

/// Preview the `PUT` of an endpoint
///
/// Its app doesn't have to exist yet.
#[utoipa::path(post, path = "/previews/apps/{appId}/endpoints/{endpointId}", request_body = EndpointFields,
    responses((status = 200, body = Preview)))]
async fn preview_endpoint(
    services: State,
    tenant: TenantScope,
    AppName(app): AppName,
    Id(name): Id,
    JsonBody(fields): JsonBody<EndpointFields>,
) -> Result<Json<Preview>> {
    let scope = services.apps.enter_or_imagine(&tenant, &app).await?;
    Ok(Json(services.endpoints.preview(&scope, &name, fields).await?))
}

/// Preview the `PUT` of a source
///
/// Its app doesn't have to exist yet.
#[utoipa::path(post, path = "/previews/apps/{appId}/sources/{sourceId}", request_body = SourceFields,
    responses((status = 200, body = Preview)))]
async fn preview_source(
    services: State,
    tenant: TenantScope,
    AppName(app): AppName,
    Id(name): Id,
    JsonBody(fields): JsonBody<SourceFields>,
) -> Result<Json<Preview>> {
    let scope = services.apps.enter_or_imagine(&tenant, &app).await?;
    Ok(Json(services.sources.preview(&scope, &name, fields).await?))
}
