//! Exports the audit log as CSV, for the API and the console.

use super::csv_export::{self, PAGE_SIZE, as_text};
use super::state::AppState;
use axum::response::Response;
use hookpost_service::access::Caller;
use hookpost_service::audit::{AuditEntry, AuditQuery};
use hookpost_service::error::Result;
use serde::Serialize;

const HEADER_ROW: &str =
    "createdAt,action,tenantId,appId,subject,fields,cause,actorKind,actorId,actorName,address";

/// Records the export, and returns every entry that matches the query's filters.
pub async fn response(services: AppState, caller: Caller, query: AuditQuery) -> Result<Response> {
    services.audit_log.record_own_export(&caller).await?;
    let read = move |cursor| {
        let query = AuditQuery { cursor, limit: Some(PAGE_SIZE.into()), ..query.clone() };
        let (services, caller) = (services.clone(), caller.clone());
        async move { services.audit_log.list(&caller, query).await }
    };
    Ok(csv_export::response(("audit-log", HEADER_ROW), read, row))
}

fn row(entry: AuditEntry) -> impl Serialize {
    let text = |cell: Option<String>| cell.as_deref().map(as_text);
    (
        entry.created_at,
        entry.action,
        entry.tenant_id,
        entry.app_id,
        text(entry.subject),
        entry.fields.join(" "),
        entry.cause,
        entry.actor.kind,
        text(entry.actor.id),
        text(entry.actor.name),
        entry.address,
    )
}
