//! Routes that read the audit log, and record an export in it.

use crate::web::audit_export;
use crate::web::extract::{Authenticated, JsonBody, NoFields, Query};
use crate::web::reply::Result;
use crate::web::state::{Routes, State};
use axum::Json;
use axum::response::Response;
use hookpost_service::access::TenantScope;
use hookpost_service::audit::{AuditEntry, AuditQuery, Deletion};
use hookpost_service::input::{List, Paging};
use http::StatusCode;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_audit_log)).routes(routes!(export_audit_log))
}

pub fn tenant_routes() -> Routes {
    Routes::new().routes(routes!(list_deletions)).routes(routes!(record_export))
}

/// List the audit log
///
/// An admin token that is limited to a tenant gets only that tenant's entries.
#[utoipa::path(get, path = "/audit-log", params(AuditQuery), responses((status = 200, body = List<AuditEntry>)))]
async fn list_audit_log(
    services: State,
    Authenticated(caller): Authenticated,
    Query(query): Query<AuditQuery>,
) -> Result<Json<List<AuditEntry>>> {
    Ok(Json(services.audit_log.list(&caller, query).await?))
}

/// Export the audit log as CSV
///
/// The file has every entry that matches the filters, whatever `limit` and `cursor` are.
#[utoipa::path(get, path = "/audit-log.csv", params(AuditQuery), responses((status = 200, content_type = "text/csv")))]
async fn export_audit_log(
    services: State,
    Authenticated(caller): Authenticated,
    Query(query): Query<AuditQuery>,
) -> Result<Response> {
    Ok(audit_export::response(services.0, caller, query).await?)
}

/// List deleted event types, apps and endpoints
///
/// The list goes as far back as the audit log. `hookpost import` reads it, so that it doesn't bring
/// a deleted item back.
#[utoipa::path(get, path = "/deletions", params(Paging), responses((status = 200, body = List<Deletion>)))]
async fn list_deletions(
    services: State,
    tenant: TenantScope,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Deletion>>> {
    Ok(Json(services.audit_log.deletions(&tenant, paging).await?))
}

/// Record an export of the tenant's configuration
///
/// `hookpost export` calls this before it reads anything, so that the audit log has the export.
#[utoipa::path(post, path = "/exports", responses((status = 204)))]
async fn record_export(
    services: State,
    tenant: TenantScope,
    _: JsonBody<NoFields>,
) -> Result<StatusCode> {
    services.audit_log.record_configuration_export(&tenant).await?;
    Ok(StatusCode::NO_CONTENT)
}
