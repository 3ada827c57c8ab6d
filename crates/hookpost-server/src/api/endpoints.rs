//! Routes that manage and test an app's endpoints.

use crate::web::extract::{Id, JsonBody, Query};
use crate::web::reply::{Result, WithStatus, accepted, created, saved};
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::{AppScope, Developer, Portal, Reader};
use hookpost_service::endpoint_tests::{TestEvent, Verification};
use hookpost_service::endpoints::{
    EndpointFields, EndpointView, NewAccessToken, NewSecret, Rotation,
};
use hookpost_service::input::{List, Paging};
use hookpost_service::publish::Published;
use http::StatusCode;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_endpoint, list_endpoints))
        .routes(routes!(get_endpoint, put_endpoint, patch_endpoint, delete_endpoint))
        .routes(routes!(rotate_secret))
        .routes(routes!(rotate_token))
        .routes(routes!(verify_endpoint))
        .routes(routes!(test_endpoint))
}

/// Create an endpoint
#[utoipa::path(post, path = "/apps/{appId}/endpoints", request_body = EndpointFields,
    responses((status = 201, body = EndpointView)))]
async fn create_endpoint(
    services: State,
    scope: AppScope<Portal>,
    JsonBody(new): JsonBody<EndpointFields>,
) -> Result<WithStatus<EndpointView>> {
    Ok(created(services.endpoints.create(&scope, new).await?))
}

/// List an app's endpoints, including its subscriptions
#[utoipa::path(get, path = "/apps/{appId}/endpoints", params(Paging), responses((status = 200, body = List<EndpointView>)))]
async fn list_endpoints(
    services: State,
    scope: AppScope<Reader>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<EndpointView>>> {
    Ok(Json(services.endpoints.list(&scope, &paging).await?))
}

/// Get an endpoint
#[utoipa::path(get, path = "/apps/{appId}/endpoints/{endpointId}", responses((status = 200, body = EndpointView)))]
async fn get_endpoint(
    services: State,
    scope: AppScope<Reader>,
    Id(id): Id,
) -> Result<Json<EndpointView>> {
    Ok(Json(services.endpoints.get(&scope, &id).await?))
}

/// Create or replace an endpoint
///
/// To create one, put a uid of your choice in the path. A field that you leave out gets its default,
/// except for `uid`, `status` and `pausedUntil`, which are kept. `secret` is used only to create the
/// endpoint, and an existing secret is never changed.
#[utoipa::path(put, path = "/apps/{appId}/endpoints/{endpointId}", request_body = EndpointFields, responses(
    (status = 201, body = EndpointView, description = "It was created."),
    (status = 200, body = EndpointView, description = "It existed already."),
))]
async fn put_endpoint(
    services: State,
    scope: AppScope<Developer>,
    Id(name): Id,
    JsonBody(fields): JsonBody<EndpointFields>,
) -> Result<WithStatus<EndpointView>> {
    Ok(saved(services.endpoints.put(&scope, &name, fields).await?))
}

/// Update an endpoint
///
/// Fields that you leave out are not changed.
#[utoipa::path(patch, path = "/apps/{appId}/endpoints/{endpointId}", request_body = EndpointFields,
    responses((status = 200, body = EndpointView)))]
async fn patch_endpoint(
    services: State,
    scope: AppScope<Portal>,
    Id(id): Id,
    JsonBody(patch): JsonBody<EndpointFields>,
) -> Result<Json<EndpointView>> {
    Ok(Json(services.endpoints.patch(&scope, &id, patch).await?))
}

/// Delete an endpoint
///
/// Its pending deliveries are dropped.
#[utoipa::path(delete, path = "/apps/{appId}/endpoints/{endpointId}", responses((status = 204)))]
async fn delete_endpoint(
    services: State,
    scope: AppScope<Portal>,
    Id(id): Id,
) -> Result<StatusCode> {
    services.endpoints.delete(&scope, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Rotate an endpoint's signing secret
#[utoipa::path(post, path = "/apps/{appId}/endpoints/{endpointId}/rotate-secret", request_body = Rotation,
    responses((status = 200, body = NewSecret)))]
async fn rotate_secret(
    services: State,
    scope: AppScope<Portal>,
    Id(id): Id,
    JsonBody(rotation): JsonBody<Rotation>,
) -> Result<Json<NewSecret>> {
    Ok(Json(services.endpoint_secrets.rotate_secret(&scope, &id, rotation).await?))
}

/// Replace a pull endpoint's access token
///
/// The old token stops working at once. Leases are not affected.
#[utoipa::path(post, path = "/apps/{appId}/endpoints/{endpointId}/rotate-token",
    responses((status = 200, body = NewAccessToken)))]
async fn rotate_token(
    services: State,
    scope: AppScope<Portal>,
    Id(id): Id,
) -> Result<Json<NewAccessToken>> {
    Ok(Json(services.endpoint_secrets.rotate_token(&scope, &id).await?))
}

/// Verify an endpoint's URL
///
/// This sends an unsigned challenge to the URL. Verification succeeds if the response has a 2xx
/// status.
#[utoipa::path(post, path = "/apps/{appId}/endpoints/{endpointId}/verify", responses((status = 200, body = Verification)))]
async fn verify_endpoint(
    services: State,
    scope: AppScope<Portal>,
    Id(id): Id,
) -> Result<Json<Verification>> {
    Ok(Json(services.endpoint_tests.verify(&scope, &id).await?))
}

/// Send a test event to an endpoint
///
/// The event is checked, transformed, signed and logged like any other, but it is sent only to this endpoint.
#[utoipa::path(post, path = "/apps/{appId}/endpoints/{endpointId}/test", request_body = TestEvent,
    responses((status = 202, body = Published)))]
async fn test_endpoint(
    services: State,
    scope: AppScope<Portal>,
    Id(id): Id,
    JsonBody(test): JsonBody<TestEvent>,
) -> Result<WithStatus<Published>> {
    Ok(accepted(services.endpoint_tests.send_test_event(&scope, &id, test).await?))
}
