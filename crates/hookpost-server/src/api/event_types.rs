//! Routes that manage a tenant's catalog of event types.

use crate::web::extract::{Id, JsonBody, Query};
use crate::web::reply::{Result, WithStatus, created};
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::{InTenant, Reader, TenantScope};
use hookpost_service::event_types::{CatalogEntry, EventTypeFields};
use hookpost_service::input::{List, Paging};
use http::StatusCode;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_event_types, create_event_type)).routes(routes!(
        get_event_type,
        put_event_type,
        patch_event_type,
        delete_event_type
    ))
}

/// List the tenant's event types
#[utoipa::path(get, path = "/event-types", params(Paging), responses((status = 200, body = List<CatalogEntry>)))]
async fn list_event_types(
    services: State,
    tenant: InTenant<Reader>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<CatalogEntry>>> {
    Ok(Json(services.event_types.list(&tenant, &paging).await?))
}

/// Create an event type
///
/// This fails if the catalog already has an event type with that name.
#[utoipa::path(post, path = "/event-types", request_body = EventTypeFields,
    responses((status = 201, body = CatalogEntry)))]
async fn create_event_type(
    services: State,
    tenant: TenantScope,
    JsonBody(fields): JsonBody<EventTypeFields>,
) -> Result<WithStatus<CatalogEntry>> {
    Ok(created(services.event_types.create(&tenant, fields).await?))
}

/// Get an event type
#[utoipa::path(get, path = "/event-types/{eventType}", responses((status = 200, body = CatalogEntry)))]
async fn get_event_type(
    services: State,
    tenant: InTenant<Reader>,
    Id(name): Id,
) -> Result<Json<CatalogEntry>> {
    Ok(Json(services.event_types.get(&tenant, &name).await?))
}

/// Create or replace an event type
#[utoipa::path(put, path = "/event-types/{eventType}", request_body = EventTypeFields,
    responses((status = 200, body = CatalogEntry)))]
async fn put_event_type(
    services: State,
    tenant: TenantScope,
    Id(name): Id,
    JsonBody(fields): JsonBody<EventTypeFields>,
) -> Result<Json<CatalogEntry>> {
    Ok(Json(services.event_types.put(&tenant, &name, fields).await?))
}

/// Update an event type
///
/// Fields that you leave out are not changed.
#[utoipa::path(patch, path = "/event-types/{eventType}", request_body = EventTypeFields,
    responses((status = 200, body = CatalogEntry)))]
async fn patch_event_type(
    services: State,
    tenant: TenantScope,
    Id(name): Id,
    JsonBody(patch): JsonBody<EventTypeFields>,
) -> Result<Json<CatalogEntry>> {
    Ok(Json(services.event_types.patch(&tenant, &name, patch).await?))
}

/// Remove an event type from the catalog
#[utoipa::path(delete, path = "/event-types/{eventType}", responses((status = 204)))]
async fn delete_event_type(
    services: State,
    tenant: TenantScope,
    Id(name): Id,
) -> Result<StatusCode> {
    services.event_types.delete(&tenant, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
