use super::extract::{Fields, Id, Query};
use super::reply::{WithStatus, accepted, created, no_content};
use super::{Routes, State};
use crate::error::Result;
use crate::service::access::{AppScope, Portal};
use crate::service::checks::{TestEvent, Verification};
use crate::service::endpoints::{EndpointFields, EndpointView, NewSecret, Rotation};
use crate::service::input::{List, Paging};
use crate::service::publish::Published;
use axum::Json;
use http::StatusCode;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_endpoint, list_endpoints))
        .routes(routes!(get_endpoint, patch_endpoint, delete_endpoint))
        .routes(routes!(rotate_secret))
        .routes(routes!(verify_endpoint))
        .routes(routes!(test_endpoint))
}

/// Create an endpoint
#[utoipa::path(post, path = "/apps/{appId}/endpoints", request_body = EndpointFields,
    responses((status = 201, body = EndpointView)))]
async fn create_endpoint(
    service: State,
    scope: AppScope<Portal>,
    Fields(new): Fields<EndpointFields>,
) -> Result<WithStatus<EndpointView>> {
    service.create_endpoint(&scope, new).await.map(created)
}

/// List an app's endpoints, its subscriptions among them
#[utoipa::path(get, path = "/apps/{appId}/endpoints", params(Paging), responses((status = 200, body = List<EndpointView>)))]
async fn list_endpoints(
    service: State,
    scope: AppScope<Portal>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<EndpointView>>> {
    service.endpoints(&scope, &paging).await.map(Json)
}

/// Read an endpoint
#[utoipa::path(get, path = "/apps/{appId}/endpoints/{endpointId}", responses((status = 200, body = EndpointView)))]
async fn get_endpoint(
    service: State,
    scope: AppScope<Portal>,
    Id(id): Id,
) -> Result<Json<EndpointView>> {
    service.endpoint(&scope, &id).await.map(Json)
}

/// Change the fields that are named
#[utoipa::path(patch, path = "/apps/{appId}/endpoints/{endpointId}", request_body = EndpointFields,
    responses((status = 200, body = EndpointView)))]
async fn patch_endpoint(
    service: State,
    scope: AppScope<Portal>,
    Id(id): Id,
    Fields(patch): Fields<EndpointFields>,
) -> Result<Json<EndpointView>> {
    service.patch_endpoint(&scope, &id, patch).await.map(Json)
}

/// Delete an endpoint, and drop its pending deliveries
#[utoipa::path(delete, path = "/apps/{appId}/endpoints/{endpointId}", responses((status = 204)))]
async fn delete_endpoint(
    service: State,
    scope: AppScope<Portal>,
    Id(id): Id,
) -> Result<StatusCode> {
    service.delete_endpoint(&scope, &id).await.map(no_content)
}

/// Replace an endpoint's secret
#[utoipa::path(post, path = "/apps/{appId}/endpoints/{endpointId}/rotate-secret", request_body = Rotation,
    responses((status = 200, body = NewSecret)))]
async fn rotate_secret(
    service: State,
    scope: AppScope<Portal>,
    Id(id): Id,
    Fields(rotation): Fields<Rotation>,
) -> Result<Json<NewSecret>> {
    service.rotate_secret(&scope, &id, rotation).await.map(Json)
}

/// Send a challenge to an endpoint's URL
#[utoipa::path(post, path = "/apps/{appId}/endpoints/{endpointId}/verify", responses((status = 200, body = Verification)))]
async fn verify_endpoint(
    service: State,
    scope: AppScope<Portal>,
    Id(id): Id,
) -> Result<Json<Verification>> {
    service.verify_endpoint(&scope, &id).await.map(Json)
}

/// Send a test event to this endpoint alone, signed and logged like any other
#[utoipa::path(post, path = "/apps/{appId}/endpoints/{endpointId}/test", request_body = TestEvent,
    responses((status = 202, body = Published)))]
async fn test_endpoint(
    service: State,
    scope: AppScope<Portal>,
    Id(id): Id,
    Fields(test): Fields<TestEvent>,
) -> Result<WithStatus<Published>> {
    service.test_endpoint(&scope, &id, test).await.map(accepted)
}
