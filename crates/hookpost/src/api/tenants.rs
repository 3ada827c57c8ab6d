use super::extract::{Fields, Id, Query};
use super::reply::{WithStatus, created, no_content};
use super::{Routes, State};
use crate::error::Result;
use crate::service::access::AdminScope;
use crate::service::input::{List, Paging};
use crate::service::tenants::{NewTenant, Tenant, TenantPatch};
use axum::Json;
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
    service.create_tenant(&admin, new).await.map(created)
}

/// List the tenants
#[utoipa::path(get, path = "/tenants", params(Paging), responses((status = 200, body = List<Tenant>)))]
async fn list_tenants(
    service: State,
    admin: AdminScope,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Tenant>>> {
    service.tenants(&admin, &paging).await.map(Json)
}

/// Read a tenant
#[utoipa::path(get, path = "/tenants/{tenantId}", responses((status = 200, body = Tenant)))]
async fn get_tenant(service: State, admin: AdminScope, Id(id): Id) -> Result<Json<Tenant>> {
    service.tenant(&admin, &id).await.map(Json)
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
    service.patch_tenant(&admin, &id, patch).await.map(Json)
}

/// Delete a tenant, with its apps and the tokens that are limited to it
#[utoipa::path(delete, path = "/tenants/{tenantId}", responses((status = 204)))]
async fn delete_tenant(service: State, admin: AdminScope, Id(id): Id) -> Result<StatusCode> {
    service.delete_tenant(&admin, &id).await.map(no_content)
}
