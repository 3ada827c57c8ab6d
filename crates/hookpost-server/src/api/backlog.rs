//! Routes that show the pending deliveries of each endpoint.

use crate::web::extract::Query;
use crate::web::reply::Result;
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::{AppScope, Reader, TenantScope, Viewer};
use hookpost_service::backlog::Backlog;
use hookpost_service::input::{List, Paging};
use hookpost_service::log::ReadScope;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_tenant_backlog)).routes(routes!(list_backlog))
}

/// List the tenant's backlog
///
/// For each endpoint, this returns the number of pending deliveries and why they are waiting.
#[utoipa::path(get, path = "/backlog", params(Paging), responses((status = 200, body = List<Backlog>)))]
async fn list_tenant_backlog(
    services: State,
    tenant: TenantScope<Viewer>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Backlog>>> {
    Ok(Json(services.backlogs.list(ReadScope::Tenant(&tenant), &paging).await?))
}

/// List an app's backlog
///
/// For each endpoint, this returns the number of pending deliveries and why they are waiting.
#[utoipa::path(get, path = "/apps/{appId}/backlog", params(Paging), responses((status = 200, body = List<Backlog>)))]
async fn list_backlog(
    services: State,
    scope: AppScope<Reader>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Backlog>>> {
    Ok(Json(services.backlogs.list(ReadScope::App(&scope), &paging).await?))
}
