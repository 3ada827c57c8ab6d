use crate::web::extract::{Fields, Id, Query};
use crate::web::reply::{Result, WithStatus, accepted, created};
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::{AppScope, Portal};
use hookpost_service::endpoint_tests::{TestEvent, Verification};
use hookpost_service::endpoints::{EndpointFields, EndpointView, NewSecret, Rotation};
use hookpost_service::input::{List, Paging};
use hookpost_service::publish::Published;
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
    Ok(created(service.endpoints.create(&scope, new).await?))
}

/// List an app's endpoints, its subscriptions among them
#[utoipa::path(get, path = "/apps/{appId}/endpoints", params(Paging), responses((status = 200, body = List<EndpointView>)))]
async fn list_endpoints(
    service: State,
    scope: AppScope<Portal>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<EndpointView>>> {
    Ok(Json(service.endpoints.list(&scope, &paging).await?))
}

/// Read an endpoint
#[utoipa::path(get, path = "/apps/{appId}/endpoints/{endpointId}", responses((status = 200, body = EndpointView)))]
async fn get_endpoint(
    service: State,
    scope: AppScope<Portal>,
    Id(id): Id,
) -> Result<Json<EndpointView>> {
    Ok(Json(service.endpoints.get(&scope, &id).await?))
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
    Ok(Json(service.endpoints.patch(&scope, &id, patch).await?))
}

/// Delete an endpoint, and drop its pending deliveries
#[utoipa::path(delete, path = "/apps/{appId}/endpoints/{endpointId}", responses((status = 204)))]
async fn delete_endpoint(
    service: State,
    scope: AppScope<Portal>,
    Id(id): Id,
) -> Result<StatusCode> {
    service.endpoints.delete(&scope, &id).await?;
    Ok(StatusCode::NO_CONTENT)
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
    Ok(Json(service.endpoints.rotate_secret(&scope, &id, rotation).await?))
}

/// Send a challenge to an endpoint's URL
#[utoipa::path(post, path = "/apps/{appId}/endpoints/{endpointId}/verify", responses((status = 200, body = Verification)))]
async fn verify_endpoint(
    service: State,
    scope: AppScope<Portal>,
    Id(id): Id,
) -> Result<Json<Verification>> {
    Ok(Json(service.endpoint_tests.verify(&scope, &id).await?))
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
    Ok(accepted(service.endpoint_tests.send_test_event(&scope, &id, test).await?))
}
