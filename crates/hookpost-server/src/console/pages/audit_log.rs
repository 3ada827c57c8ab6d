//! The filtered audit log, and its export.

use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::view::components::{
    actor, download_link, empty_state, or_dash, pager, table, time,
};
use crate::console::view::filters;
use crate::console::view::page::Page;
use crate::web::audit_export;
use hookpost_core::audit::AuditAction;
use hookpost_service::audit::{AuditEntry, AuditQuery};
use hookpost_service::error::Result;
use maud::{Markup, html};
use std::sync::Arc;

const FILTERS: &[&str] =
    &["tenantId", "appId", "action", "actor", "subject", "address", "since", "until"];

pub fn routes() -> Routes {
    Routes::new().route("/audit-log", get(list)).route("/audit-log.csv", get(export))
}

async fn export(req: Arc<PageRequest>) -> Result<Reply> {
    let (caller, query) = (req.cx.session.caller()?, req.cx.url.query.parse_query(FILTERS)?);
    audit_export::response(req.services.clone(), caller, query).await.map(Reply::Raw)
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let caller = cx.session.caller()?;
    let found = async {
        let query =
            AuditQuery { cursor: cx.url.paging()?.cursor, ..cx.url.query.parse_query(FILTERS)? };
        req.services.audit_log.list(&caller, query).await
    };
    let (form, found) = filters::outcome(cx, found.await)?;
    let active = cx.url.query.only(FILTERS);
    let actions = AuditAction::VARIANTS.iter().map(|it| (it.to_string(), cx.label("action", it)));
    let fields = form.fields(cx, |f| {
        html! {
            input type="hidden" name="tenant" value=(cx.url.tab_tenant());
            (f.field("action").select([(String::new(), cx.t("all"))].into_iter().chain(actions)))
            (f.field("actor").text())
            (f.field("subject").text())
            @if cx.session.admin().is_ok() { (f.field("tenantId").text()) }
            (f.field("appId").text())
            (f.field("address").text())
            (f.field("since").time())
            (f.field("until").time())
        }
    });
    let columns = ["field-action", "field-subject", "where", "who", "field-address", "when"];
    let body = html! {
        (filters::form(cx, &active, fields))
        @if let Some(found) = &found {
            @if found.items.is_empty() {
                (empty_state(cx, "no-match", html! {}))
            } @else {
                (table(cx, &columns, html! { @for entry in &found.items { (row(cx, entry)) } }))
            }
            (pager(cx, found.next_cursor))
        }
    };
    let export =
        download_link(active.link("/admin/audit-log.csv"), cx.t("export-csv"), cx.t("exporting"));
    let page = Page::new("audit-log", cx.t("nav-audit-log"), body).lead(cx.t("nav-audit-log.help"));
    Ok(page.actions(export).status(form.status()).into())
}

fn row(cx: &ViewContext, entry: &AuditEntry) -> Markup {
    html! {
        tr {
            td {
                strong { (cx.label("action", entry.action)) }
                @if let Some(cause) = entry.cause { span.under { (cx.label("cause", cause)) } }
                @if !entry.fields.is_empty() { code.under { (entry.fields.join(", ")) } }
            }
            td { (or_dash(entry.subject.as_ref().map(|id| html! { code { (id) } }))) }
            td {
                (or_dash(entry.tenant_id.as_ref().map(ToString::to_string)))
                @if let Some(app) = &entry.app_id { span.under { (app) } }
            }
            td { (actor(cx, &entry.actor)) }
            td { (or_dash(entry.address.map(|address| address.to_string()))) }
            td { (time(entry.created_at)) }
        }
    }
}
