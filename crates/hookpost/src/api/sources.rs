use super::extract::{Fields, Id, ParentId, Query};
use super::reply::{WithStatus, created, no_content};
use super::{Routes, State};
use crate::error::Result;
use crate::service::access::{AppScope, Developer};
use crate::service::input::{List, Paging};
use crate::service::sources::{
    RequestQuery, RequestView, SecretFields, SecretView, SourceFields, SourceView,
};
use axum::Json;
use http::StatusCode;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_source, list_sources))
        .routes(routes!(get_source, patch_source, delete_source))
        .routes(routes!(add_source_secret, list_source_secrets))
        .routes(routes!(delete_source_secret))
        .routes(routes!(list_source_requests))
}

/// Create a source: a URL that receives another platform's webhooks
#[utoipa::path(post, path = "/apps/{appId}/sources", request_body = SourceFields, responses((status = 201, body = SourceView)))]
async fn create_source(
    service: State,
    scope: AppScope<Developer>,
    Fields(new): Fields<SourceFields>,
) -> Result<WithStatus<SourceView>> {
    service.create_source(&scope, new).await.map(created)
}

/// List an app's sources
#[utoipa::path(get, path = "/apps/{appId}/sources", params(Paging), responses((status = 200, body = List<SourceView>)))]
async fn list_sources(
    service: State,
    scope: AppScope<Developer>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<SourceView>>> {
    service.sources(&scope, &paging).await.map(Json)
}

/// Read a source
#[utoipa::path(get, path = "/apps/{appId}/sources/{sourceId}", responses((status = 200, body = SourceView)))]
async fn get_source(
    service: State,
    scope: AppScope<Developer>,
    Id(id): Id,
) -> Result<Json<SourceView>> {
    service.source(&scope, &id).await.map(Json)
}

/// Change the fields that are named
#[utoipa::path(patch, path = "/apps/{appId}/sources/{sourceId}", request_body = SourceFields,
    responses((status = 200, body = SourceView)))]
async fn patch_source(
    service: State,
    scope: AppScope<Developer>,
    Id(id): Id,
    Fields(patch): Fields<SourceFields>,
) -> Result<Json<SourceView>> {
    service.patch_source(&scope, &id, patch).await.map(Json)
}

/// Delete a source. Its events stay, and are still sent
#[utoipa::path(delete, path = "/apps/{appId}/sources/{sourceId}", responses((status = 204)))]
async fn delete_source(
    service: State,
    scope: AppScope<Developer>,
    Id(id): Id,
) -> Result<StatusCode> {
    service.delete_source(&scope, &id).await.map(no_content)
}

/// Add a secret. Any of a source's secrets verifies
#[utoipa::path(post, path = "/apps/{appId}/sources/{sourceId}/secrets", request_body = SecretFields,
    responses((status = 201, body = SecretView)))]
async fn add_source_secret(
    service: State,
    scope: AppScope<Developer>,
    Id(id): Id,
    Fields(new): Fields<SecretFields>,
) -> Result<WithStatus<SecretView>> {
    service.add_source_secret(&scope, &id, new).await.map(created)
}

/// List a source's secrets, masked
#[utoipa::path(get, path = "/apps/{appId}/sources/{sourceId}/secrets", responses((status = 200, body = List<SecretView>)))]
async fn list_source_secrets(
    service: State,
    scope: AppScope<Developer>,
    Id(id): Id,
) -> Result<Json<List<SecretView>>> {
    let items = service.source(&scope, &id).await?.secrets.into_iter().rev().collect();
    Ok(Json(List { items, next_cursor: None }))
}

/// Remove a secret
#[utoipa::path(delete, path = "/apps/{appId}/sources/{sourceId}/secrets/{secretId}", responses((status = 204)))]
async fn delete_source_secret(
    service: State,
    scope: AppScope<Developer>,
    ParentId(source): ParentId,
    Id(secret): Id,
) -> Result<StatusCode> {
    service.delete_source_secret(&scope, &source, &secret).await.map(no_content)
}

/// List the latest 100 refusals, and the latest 100 duplicate or stale events
#[utoipa::path(get, path = "/apps/{appId}/sources/{sourceId}/requests", params(RequestQuery),
    responses((status = 200, body = List<RequestView>)))]
async fn list_source_requests(
    service: State,
    scope: AppScope<Developer>,
    Id(id): Id,
    Query(query): Query<RequestQuery>,
) -> Result<Json<List<RequestView>>> {
    service.source_requests(&scope, &id, query).await.map(Json)
}
