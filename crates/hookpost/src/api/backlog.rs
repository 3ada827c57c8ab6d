use super::extract::Query;
use super::{Routes, State};
use crate::error::Result;
use crate::service::access::{AppScope, Portal, TenantScope};
use crate::service::backlog::Backlog;
use crate::service::input::{List, Paging};
use crate::service::log::Reader;
use axum::Json;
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
    service.backlog(Reader::Tenant(&tenant), &paging).await.map(Json)
}

/// List what is pending for each of an app's endpoints, and what holds it
#[utoipa::path(get, path = "/apps/{appId}/backlog", params(Paging), responses((status = 200, body = List<Backlog>)))]
async fn list_backlog(
    service: State,
    scope: AppScope<Portal>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Backlog>>> {
    service.backlog(Reader::App(&scope), &paging).await.map(Json)
}
