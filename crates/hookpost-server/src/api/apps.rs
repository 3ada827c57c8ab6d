use crate::web::extract::{Fields, Nothing, Query};
use crate::web::reply::{Result, WithStatus, created};
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::{AppScope, Developer, TenantScope};
use hookpost_service::apps::{App, AppFields};
use hookpost_service::input::{List, Paging};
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
    Ok(created(service.apps.create(&tenant, new).await?))
}

/// List the tenant's apps
#[utoipa::path(get, path = "/apps", params(Paging), responses((status = 200, body = List<App>)))]
async fn list_apps(
    service: State,
    tenant: TenantScope,
    Query(paging): Query<Paging>,
) -> Result<Json<List<App>>> {
    Ok(Json(service.apps.list(&tenant, &paging).await?))
}

/// Read an app
#[utoipa::path(get, path = "/apps/{appId}", responses((status = 200, body = App)))]
async fn get_app(service: State, scope: AppScope<Developer>) -> Json<App> {
    Json(service.apps.get(&scope))
}

/// Rename an app
#[utoipa::path(patch, path = "/apps/{appId}", request_body = AppFields, responses((status = 200, body = App)))]
async fn patch_app(
    service: State,
    scope: AppScope<Developer>,
    Fields(patch): Fields<AppFields>,
) -> Result<Json<App>> {
    Ok(Json(service.apps.patch(&scope, patch).await?))
}

/// Delete an app
///
/// Its sending stops at once, and all its data is removed in the background.
#[utoipa::path(delete, path = "/apps/{appId}", responses((status = 204)))]
async fn delete_app(service: State, scope: AppScope<Developer>) -> Result<StatusCode> {
    service.apps.delete(&scope).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Close the app's circuit breakers
#[utoipa::path(post, path = "/apps/{appId}/circuit/reset", responses((status = 204)))]
async fn reset_circuits(
    service: State,
    scope: AppScope<Developer>,
    _: Fields<Nothing>,
) -> Result<StatusCode> {
    service.recoveries.reset_circuits(&scope).await?;
    Ok(StatusCode::NO_CONTENT)
}
