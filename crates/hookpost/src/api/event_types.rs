use super::extract::{Fields, Id, Query};
use super::reply::{WithStatus, created, no_content};
use super::{Routes, State};
use crate::error::Result;
use crate::service::access::{InTenant, Portal, TenantScope};
use crate::service::event_types::{CatalogEntry, EventTypeFields};
use crate::service::input::{List, Paging};
use axum::Json;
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

/// List the tenant's catalog of event types
#[utoipa::path(get, path = "/event-types", params(Paging), responses((status = 200, body = List<CatalogEntry>)))]
async fn list_event_types(
    service: State,
    tenant: InTenant<Portal>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<CatalogEntry>>> {
    service.event_types(&tenant, &paging).await.map(Json)
}

/// Create an event type, unless the catalog has it
#[utoipa::path(post, path = "/event-types", request_body = EventTypeFields,
    responses((status = 201, body = CatalogEntry)))]
async fn create_event_type(
    service: State,
    tenant: TenantScope,
    Fields(fields): Fields<EventTypeFields>,
) -> Result<WithStatus<CatalogEntry>> {
    service.create_event_type(&tenant, fields).await.map(created)
}

/// Read an event type
#[utoipa::path(get, path = "/event-types/{eventType}", responses((status = 200, body = CatalogEntry)))]
async fn get_event_type(
    service: State,
    tenant: InTenant<Portal>,
    Id(name): Id,
) -> Result<Json<CatalogEntry>> {
    service.event_type(&tenant, &name).await.map(Json)
}

/// Create or replace an event type
#[utoipa::path(put, path = "/event-types/{eventType}", request_body = EventTypeFields,
    responses((status = 200, body = CatalogEntry)))]
async fn put_event_type(
    service: State,
    tenant: TenantScope,
    Id(name): Id,
    Fields(fields): Fields<EventTypeFields>,
) -> Result<Json<CatalogEntry>> {
    service.put_event_type(&tenant, &name, fields).await.map(Json)
}

/// Change the named fields of an event type
#[utoipa::path(patch, path = "/event-types/{eventType}", request_body = EventTypeFields,
    responses((status = 200, body = CatalogEntry)))]
async fn patch_event_type(
    service: State,
    tenant: TenantScope,
    Id(name): Id,
    Fields(patch): Fields<EventTypeFields>,
) -> Result<Json<CatalogEntry>> {
    service.patch_event_type(&tenant, &name, patch).await.map(Json)
}

/// Take an event type out of the catalog
#[utoipa::path(delete, path = "/event-types/{eventType}", responses((status = 204)))]
async fn delete_event_type(
    service: State,
    tenant: TenantScope,
    Id(name): Id,
) -> Result<StatusCode> {
    service.delete_event_type(&tenant, &name).await.map(no_content)
}
