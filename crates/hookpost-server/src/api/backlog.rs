use crate::web::extract::Query;
use crate::web::reply::Result;
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::{AppScope, Portal, TenantScope};
use hookpost_service::backlog::Backlog;
use hookpost_service::input::{List, Paging};
use hookpost_service::log::ReadScope;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_tenant_backlog)).routes(routes!(list_backlog))
}

/// List what is pending for each of the tenant's endpoints, and what holds it
#[utoipa::path(get, path = "/backlog", params(Paging), responses((status = 200, body = List<Backlog>)))]
async fn list_tenant_backlog(
    service: State,
    tenant: TenantScope,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Backlog>>> {
    Ok(Json(service.backlogs.list(ReadScope::Tenant(&tenant), &paging).await?))
}

/// List what is pending for each of an app's endpoints, and what holds it
#[utoipa::path(get, path = "/apps/{appId}/backlog", params(Paging), responses((status = 200, body = List<Backlog>)))]
async fn list_backlog(
    service: State,
    scope: AppScope<Portal>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Backlog>>> {
    Ok(Json(service.backlogs.list(ReadScope::App(&scope), &paging).await?))
}
