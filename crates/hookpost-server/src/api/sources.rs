//! Routes that manage an app's sources and their secrets.

use crate::web::extract::{Id, JsonBody, ParentId, Query};
use crate::web::reply::{Result, WithStatus, created, saved};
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
        .routes(routes!(get_source, put_source, patch_source, delete_source))
        .routes(routes!(add_source_secret, list_source_secrets))
        .routes(routes!(delete_source_secret))
        .routes(routes!(list_source_requests))
}

/// Create a source
///
/// A source is a URL that receives webhooks from another platform.
#[utoipa::path(post, path = "/apps/{appId}/sources", request_body = SourceFields, responses((status = 201, body = SourceView)))]
async fn create_source(
    services: State,
    scope: AppScope<Developer>,
    JsonBody(new): JsonBody<SourceFields>,
) -> Result<WithStatus<SourceView>> {
    Ok(created(services.sources.create(&scope, new).await?))
}

/// List an app's sources
#[utoipa::path(get, path = "/apps/{appId}/sources", params(Paging), responses((status = 200, body = List<SourceView>)))]
async fn list_sources(
    services: State,
    scope: AppScope<Developer>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<SourceView>>> {
    Ok(Json(services.sources.list(&scope, &paging).await?))
}

/// Get a source
#[utoipa::path(get, path = "/apps/{appId}/sources/{sourceId}", responses((status = 200, body = SourceView)))]
async fn get_source(
    services: State,
    scope: AppScope<Developer>,
    Id(id): Id,
) -> Result<Json<SourceView>> {
    Ok(Json(services.sources.get(&scope, &id).await?))
}

/// Create or replace a source
///
/// To create one, put a uid of your choice in the path. A field that you leave out gets its default,
/// except for `uid`, which is kept. Secrets are added, but never removed.
#[utoipa::path(put, path = "/apps/{appId}/sources/{sourceId}", request_body = SourceFields, responses(
    (status = 201, body = SourceView, description = "It was created."),
    (status = 200, body = SourceView, description = "It existed already."),
))]
async fn put_source(
    services: State,
    scope: AppScope<Developer>,
    Id(name): Id,
    JsonBody(fields): JsonBody<SourceFields>,
) -> Result<WithStatus<SourceView>> {
    Ok(saved(services.sources.put(&scope, &name, fields).await?))
}

/// Update a source
///
/// Fields that you leave out are not changed.
#[utoipa::path(patch, path = "/apps/{appId}/sources/{sourceId}", request_body = SourceFields,
    responses((status = 200, body = SourceView)))]
async fn patch_source(
    services: State,
    scope: AppScope<Developer>,
    Id(id): Id,
    JsonBody(patch): JsonBody<SourceFields>,
) -> Result<Json<SourceView>> {
    Ok(Json(services.sources.patch(&scope, &id, patch).await?))
}

/// Delete a source
///
/// The events that it has already received stay in the log and are still delivered.
#[utoipa::path(delete, path = "/apps/{appId}/sources/{sourceId}", responses((status = 204)))]
async fn delete_source(
    services: State,
    scope: AppScope<Developer>,
    Id(id): Id,
) -> Result<StatusCode> {
    services.sources.delete(&scope, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Add a secret to a source
///
/// A request is accepted if it is signed with any of the source's secrets.
#[utoipa::path(post, path = "/apps/{appId}/sources/{sourceId}/secrets", request_body = SecretFields,
    responses((status = 201, body = SecretView)))]
async fn add_source_secret(
    services: State,
    scope: AppScope<Developer>,
    Id(id): Id,
    JsonBody(new): JsonBody<SecretFields>,
) -> Result<WithStatus<SecretView>> {
    Ok(created(services.sources.add_secret(&scope, &id, new).await?))
}

/// List a source's secrets
///
/// The values are masked.
#[utoipa::path(get, path = "/apps/{appId}/sources/{sourceId}/secrets", responses((status = 200, body = List<SecretView>)))]
async fn list_source_secrets(
    services: State,
    scope: AppScope<Developer>,
    Id(id): Id,
) -> Result<Json<List<SecretView>>> {
    let items = services.sources.get(&scope, &id).await?.secrets.into_iter().rev().collect();
    Ok(Json(List { items, next_cursor: None }))
}

/// Remove a secret from a source
#[utoipa::path(delete, path = "/apps/{appId}/sources/{sourceId}/secrets/{secretId}", responses((status = 204)))]
async fn delete_source_secret(
    services: State,
    scope: AppScope<Developer>,
    ParentId(source): ParentId,
    Id(secret): Id,
) -> Result<StatusCode> {
    services.sources.delete_secret(&scope, &source, &secret).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the requests that a source did not forward
///
/// The log keeps the latest 100 rejected requests, 100 duplicate or stale events, and 100 URL
/// verifications. To list the events that a source accepted, filter the app's events by `sourceId`.
#[utoipa::path(get, path = "/apps/{appId}/sources/{sourceId}/requests", params(RequestQuery),
    responses((status = 200, body = List<RequestView>)))]
async fn list_source_requests(
    services: State,
    scope: AppScope<Developer>,
    Id(id): Id,
    Query(query): Query<RequestQuery>,
) -> Result<Json<List<RequestView>>> {
    Ok(Json(services.source_requests.list(&scope, &id, query).await?))
}
