use super::extract::{Fields, Nothing, Query};
use super::reply::{WithStatus, created, no_content};
use super::{Routes, State};
use crate::error::Result;
use crate::service::access::{AppScope, Developer, TenantScope};
use crate::service::apps::{App, AppFields};
use crate::service::input::{List, Paging};
use axum::Json;
use http::StatusCode;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_app, list_apps))
        .routes(routes!(get_app, patch_app, delete_app))
        .routes(routes!(reset_circuits))
}

/// Create an app
#[utoipa::path(post, path = "/apps", request_body = AppFields, responses((status = 201, body = App)))]
async fn create_app(
    service: State,
    tenant: TenantScope,
    Fields(new): Fields<AppFields>,
) -> Result<WithStatus<App>> {
    service.create_app(&tenant, new).await.map(created)
}

/// List the tenant's apps
#[utoipa::path(get, path = "/apps", params(Paging), responses((status = 200, body = List<App>)))]
async fn list_apps(
    service: State,
    tenant: TenantScope,
    Query(paging): Query<Paging>,
) -> Result<Json<List<App>>> {
    service.apps(&tenant, &paging).await.map(Json)
}

/// Read an app
#[utoipa::path(get, path = "/apps/{appId}", responses((status = 200, body = App)))]
async fn get_app(service: State, scope: AppScope<Developer>) -> Json<App> {
    Json(service.app(&scope))
}

/// Rename an app
#[utoipa::path(patch, path = "/apps/{appId}", request_body = AppFields, responses((status = 200, body = App)))]
async fn patch_app(
    service: State,
    scope: AppScope<Developer>,
    Fields(patch): Fields<AppFields>,
) -> Result<Json<App>> {
    service.patch_app(&scope, patch).await.map(Json)
}

/// Delete an app
///
/// Its sending stops at once, and all its data is removed in the background.
#[utoipa::path(delete, path = "/apps/{appId}", responses((status = 204)))]
async fn delete_app(service: State, scope: AppScope<Developer>) -> Result<StatusCode> {
    service.delete_app(&scope).await.map(no_content)
}

/// Close the app's circuit breakers
#[utoipa::path(post, path = "/apps/{appId}/circuit/reset", responses((status = 204)))]
async fn reset_circuits(
    service: State,
    scope: AppScope<Developer>,
    _: Fields<Nothing>,
) -> Result<StatusCode> {
    service.reset_circuits(&scope).await.map(no_content)
}
