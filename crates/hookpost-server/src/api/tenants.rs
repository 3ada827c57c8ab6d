use crate::web::extract::{Fields, Id, Query};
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
    service: State,
    admin: AdminScope,
    Fields(new): Fields<NewTenant>,
) -> Result<WithStatus<Tenant>> {
    Ok(created(service.tenants.create(&admin, new).await?))
}

/// List the tenants
#[utoipa::path(get, path = "/tenants", params(Paging), responses((status = 200, body = List<Tenant>)))]
async fn list_tenants(
    service: State,
    admin: AdminScope,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Tenant>>> {
    Ok(Json(service.tenants.list(&admin, &paging).await?))
}

/// Read a tenant
#[utoipa::path(get, path = "/tenants/{tenantId}", responses((status = 200, body = Tenant)))]
async fn get_tenant(service: State, admin: AdminScope, Id(id): Id) -> Result<Json<Tenant>> {
    Ok(Json(service.tenants.get(&admin, &id).await?))
}

/// Rename a tenant
#[utoipa::path(patch, path = "/tenants/{tenantId}", request_body = TenantPatch,
    responses((status = 200, body = Tenant)))]
async fn patch_tenant(
    service: State,
    admin: AdminScope,
    Id(id): Id,
    Fields(patch): Fields<TenantPatch>,
) -> Result<Json<Tenant>> {
    Ok(Json(service.tenants.patch(&admin, &id, patch).await?))
}

/// Delete a tenant, with its apps and the tokens that are limited to it
#[utoipa::path(delete, path = "/tenants/{tenantId}", responses((status = 204)))]
async fn delete_tenant(service: State, admin: AdminScope, Id(id): Id) -> Result<StatusCode> {
    service.tenants.delete(&admin, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
