use crate::web::extract::{Fields, Id, ParentId, Query};
use crate::web::reply::{Result, WithStatus, created};
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::{AppScope, Developer};
use hookpost_service::input::{List, Paging};
use hookpost_service::sources::{
    RequestQuery, RequestView, SecretFields, SecretView, SourceFields, SourceView,
};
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
    Ok(created(service.sources.create(&scope, new).await?))
}

/// List an app's sources
#[utoipa::path(get, path = "/apps/{appId}/sources", params(Paging), responses((status = 200, body = List<SourceView>)))]
async fn list_sources(
    service: State,
    scope: AppScope<Developer>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<SourceView>>> {
    Ok(Json(service.sources.list(&scope, &paging).await?))
}

/// Read a source
#[utoipa::path(get, path = "/apps/{appId}/sources/{sourceId}", responses((status = 200, body = SourceView)))]
async fn get_source(
    service: State,
    scope: AppScope<Developer>,
    Id(id): Id,
) -> Result<Json<SourceView>> {
    Ok(Json(service.sources.get(&scope, &id).await?))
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
    Ok(Json(service.sources.patch(&scope, &id, patch).await?))
}

/// Delete a source. Its events stay, and are still sent
#[utoipa::path(delete, path = "/apps/{appId}/sources/{sourceId}", responses((status = 204)))]
async fn delete_source(
    service: State,
    scope: AppScope<Developer>,
    Id(id): Id,
) -> Result<StatusCode> {
    service.sources.delete(&scope, &id).await?;
    Ok(StatusCode::NO_CONTENT)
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
    Ok(created(service.sources.add_secret(&scope, &id, new).await?))
}

/// List a source's secrets, masked
#[utoipa::path(get, path = "/apps/{appId}/sources/{sourceId}/secrets", responses((status = 200, body = List<SecretView>)))]
async fn list_source_secrets(
    service: State,
    scope: AppScope<Developer>,
    Id(id): Id,
) -> Result<Json<List<SecretView>>> {
    let items = service.sources.get(&scope, &id).await?.secrets.into_iter().rev().collect();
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
    service.sources.delete_secret(&scope, &source, &secret).await?;
    Ok(StatusCode::NO_CONTENT)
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
    Ok(Json(service.sources.requests(&scope, &id, query).await?))
}
