//! Routes that manage apps.

use crate::web::extract::{Id, JsonBody, Query};
use crate::web::reply::{Result, WithStatus, created, saved};
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::{AppScope, Developer, InTenant, Member, TenantScope};
use hookpost_service::apps::{App, AppFields};
use hookpost_service::input::{List, Paging};
use hookpost_service::recovery::CircuitSelection;
use http::StatusCode;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_app, list_apps))
        .routes(routes!(get_app, put_app, patch_app, delete_app))
        .routes(routes!(reset_circuits))
}

/// Create an app
#[utoipa::path(post, path = "/apps", request_body = AppFields, responses((status = 201, body = App)))]
async fn create_app(
    services: State,
    tenant: TenantScope,
    JsonBody(new): JsonBody<AppFields>,
) -> Result<WithStatus<App>> {
    Ok(created(services.apps.create(&tenant, new).await?))
}

/// List the tenant's apps
///
/// Apps that you can't access are left out.
#[utoipa::path(get, path = "/apps", params(Paging), responses((status = 200, body = List<App>)))]
async fn list_apps(
    services: State,
    tenant: InTenant<Member>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<App>>> {
    Ok(Json(services.apps.list(&tenant, &paging).await?))
}

/// Get an app
#[utoipa::path(get, path = "/apps/{appId}", responses((status = 200, body = App)))]
async fn get_app(services: State, scope: AppScope<Member>) -> Json<App> {
    Json(services.apps.get(&scope))
}

/// Create or replace an app
///
/// If you leave out `name` or `metadata`, it is cleared. Other fields that you leave out are kept.
#[utoipa::path(put, path = "/apps/{appId}", request_body = AppFields, responses(
    (status = 201, body = App, description = "It was created."),
    (status = 200, body = App, description = "It existed already."),
))]
async fn put_app(
    services: State,
    tenant: InTenant<Developer>,
    Id(name): Id,
    JsonBody(fields): JsonBody<AppFields>,
) -> Result<WithStatus<App>> {
    Ok(saved(services.apps.put(&tenant, &name, fields).await?))
}

/// Update an app
///
/// Fields that you leave out are not changed.
#[utoipa::path(patch, path = "/apps/{appId}", request_body = AppFields, responses((status = 200, body = App)))]
async fn patch_app(
    services: State,
    scope: AppScope<Developer>,
    JsonBody(patch): JsonBody<AppFields>,
) -> Result<Json<App>> {
    Ok(Json(services.apps.patch(&scope, patch).await?))
}

/// Delete an app
///
/// The app's deliveries stop immediately, and its data is removed in the background.
#[utoipa::path(delete, path = "/apps/{appId}", responses((status = 204)))]
async fn delete_app(services: State, scope: AppScope<Developer>) -> Result<StatusCode> {
    services.apps.delete(&scope).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Reset an app's circuit breakers
///
/// This closes the app's circuits, or only that of one endpoint, so that the deliveries that were
/// waiting are sent.
#[utoipa::path(post, path = "/apps/{appId}/circuit/reset", request_body = CircuitSelection,
    responses((status = 204)))]
async fn reset_circuits(
    services: State,
    scope: AppScope<Developer>,
    JsonBody(selection): JsonBody<CircuitSelection>,
) -> Result<StatusCode> {
    services.recoveries.reset_circuits(&scope, selection).await?;
    Ok(StatusCode::NO_CONTENT)
}
