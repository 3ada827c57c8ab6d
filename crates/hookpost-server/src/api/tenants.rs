//! Routes that manage tenants.

use crate::web::extract::{Authenticated, Id, JsonBody, Query};
use crate::web::reply::{Result, WithStatus, created};
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::AdminScope;
use hookpost_service::input::{List, Paging};
use hookpost_service::tenants::{NewTenant, Tenant, TenantPatch};
use http::StatusCode;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(create_tenant, list_tenants)).routes(routes!(
        get_tenant,
        patch_tenant,
        delete_tenant
    ))
}

/// Create a tenant
#[utoipa::path(post, path = "/tenants", request_body = NewTenant, responses((status = 201, body = Tenant)))]
async fn create_tenant(
    services: State,
    admin: AdminScope,
    JsonBody(new): JsonBody<NewTenant>,
) -> Result<WithStatus<Tenant>> {
    Ok(created(services.tenants.create(&admin, new).await?))
}

/// List the tenants
#[utoipa::path(get, path = "/tenants", params(Paging), responses((status = 200, body = List<Tenant>)))]
async fn list_tenants(
    services: State,
    admin: AdminScope,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Tenant>>> {
    Ok(Json(services.tenants.list(&admin, &paging).await?))
}

/// Get a tenant
///
/// An admin token that is limited to the tenant can read it too, but can't change it.
#[utoipa::path(get, path = "/tenants/{tenantId}", responses((status = 200, body = Tenant)))]
async fn get_tenant(
    services: State,
    Authenticated(caller): Authenticated,
    Id(id): Id,
) -> Result<Json<Tenant>> {
    Ok(Json(services.tenants.get(&caller, &id).await?))
}

/// Change a tenant's name, alert app, quotas or retention
#[utoipa::path(patch, path = "/tenants/{tenantId}", request_body = TenantPatch,
    responses((status = 200, body = Tenant)))]
async fn patch_tenant(
    services: State,
    admin: AdminScope,
    Id(id): Id,
    JsonBody(patch): JsonBody<TenantPatch>,
) -> Result<Json<Tenant>> {
    Ok(Json(services.tenants.patch(&admin, &id, patch).await?))
}

/// Delete a tenant
///
/// This also deletes its apps, and the tokens that can access only this tenant.
#[utoipa::path(delete, path = "/tenants/{tenantId}", responses((status = 204)))]
async fn delete_tenant(services: State, admin: AdminScope, Id(id): Id) -> Result<StatusCode> {
    services.tenants.delete(&admin, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
