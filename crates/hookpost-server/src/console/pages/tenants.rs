//! The list of tenants, and the form that creates, edits or deletes one.

use crate::console::context::ViewContext;
use crate::console::edit::Edit;
use crate::console::handler::{Routes, get, post};
use crate::console::messages::format_count;
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::components::{
    empty_state, link_button, or_dash, pager, primary_link, property, table, time,
};
use crate::console::view::dialogs::{Dialog, pending_lost};
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use hookpost_service::access::Viewer;
use hookpost_service::error::Result;
use hookpost_service::input::Paging;
use hookpost_service::log::ReadScope;
use hookpost_service::tenants::{NewTenant, Tenant, TenantPatch};
use maud::{Markup, html};
use std::sync::Arc;

const LIST: &str = "/admin/tenants";
const APPS_NAMED: usize = 10;

pub fn routes() -> Routes {
    Routes::new()
        .route("/tenants", get(list))
        .route("/new-tenant", get(open).merge(post(save)))
        .route("/tenants/{id}", get(open).merge(post(save)))
        .route("/tenants/{id}/delete", post(delete))
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let tenants = req.services.tenants.list(&cx.session.admin()?, &cx.url.paging()?).await?;
    let rows = html! {
        @for tenant in &tenants.items {
            tr {
                td { a.main href={ "/t/" (tenant.tenant_id) } { (tenant.tenant_id) } }
                td { (or_dash(tenant.name.as_ref().map(|name| name.as_str()))) }
                td.number { (quota(tenant.publish_rate_per_second)) }
                td.number { (quota(tenant.max_pending_deliveries)) }
                td { (time(tenant.created_at)) }
                td { div.actions { (link_button(cx.url.link(&format!("{LIST}/{}", tenant.tenant_id)), cx.t("edit"))) } }
            }
        }
    };
    let body = html! {
        @if tenants.items.is_empty() {
            (empty_state(cx, "no-tenants", html! {}))
        } @else {
            (table(cx, &["field-tenantId", "field-name", "field-publishRatePerSecond", "field-maxPendingDeliveries", "created", ""], rows))
        }
        (pager(cx, tenants.next_cursor))
    };
    let page = Page::new("tenants", cx.t("nav-tenants"), body).lead(cx.t("nav-tenants.help"));
    Ok(page.actions(primary_link(cx, cx.url.link("/admin/new-tenant"), cx.t("new-tenant"))).into())
}

fn quota(limit: Option<u32>) -> Markup {
    or_dash(limit.map(|limit| format_count(limit.into())))
}

/// Renders a tenant's quotas, or nothing if it has none.
pub fn quotas(cx: &ViewContext, tenant: &Tenant) -> Markup {
    html! {
        @if tenant.publish_rate_per_second.or(tenant.max_pending_deliveries).is_some() {
            dl.properties.wide.card {
                (property(cx.t("field-publishRatePerSecond"), quota(tenant.publish_rate_per_second)))
                (property(cx.t("field-maxPendingDeliveries"), quota(tenant.max_pending_deliveries)))
            }
        }
    }
}

/// Returns the stored values, or `None` if the form creates a tenant.
async fn stored(req: &PageRequest) -> Result<Option<Values>> {
    let cx = &req.cx;
    if cx.url.id().is_empty() {
        return Ok(None);
    }
    let tenant = req.services.tenants.get(&cx.session.caller()?, cx.url.id()).await?;
    let values = Values::default()
        .with_optional("name", tenant.name)
        .with_optional("alertAppId", tenant.alert_app_id)
        .with_optional("publishRatePerSecond", tenant.publish_rate_per_second)
        .with_optional("maxPendingDeliveries", tenant.max_pending_deliveries)
        .with_optional("retention", tenant.retention)
        .with_optional("bodyRetention", tenant.body_retention);
    Ok(Some(values))
}

async fn open(req: Arc<PageRequest>) -> Result<Reply> {
    req.cx.session.admin()?;
    form_page(&req, stored(&req).await?.map_or_else(Form::blank, Form::editing)).await
}

async fn deletion(req: &PageRequest) -> Result<Markup> {
    let (cx, caller) = (&req.cx, req.cx.session.caller()?);
    let tenant = req.services.tenants.get(&caller, cx.url.id()).await?;
    let scope = req.services.auth.enter_tenant::<Viewer>(caller, &tenant.tenant_id).await?;
    let apps = req.services.apps.list(&scope.with_role()?, &Paging::default()).await?;
    let mut names =
        Vec::from_iter(apps.items.iter().take(APPS_NAMED).map(|app| app.app_id.as_str()));
    names.extend((apps.items.len() > APPS_NAMED).then_some("…"));
    let pending =
        req.services.overviews.pending_count(ReadScope::Tenant(&scope.whole_tenant()?)).await?;
    Ok(Dialog::new("delete-tenant", format!("{}/delete", cx.url.path), &tenant.tenant_id)
        .detail(tenant.name.as_ref())
        .consequence(
            (!names.is_empty()).then(|| cx.t_name("apps-lost", names.join(&cx.t("comma")))),
        )
        .consequence(pending_lost(cx, pending))
        .consequence(tenant.alert_app_id.is_some().then(|| cx.t("tenant-alerts-lost")))
        .section(cx))
}

async fn form_page(req: &PageRequest, form: Form) -> Result<Reply> {
    let cx = &req.cx;
    let is_new = cx.url.id().is_empty();
    let body = html! {
        (form.post(cx, &cx.url.path, if is_new { cx.t("create") } else { cx.t("save") }, |f| html! {
            @if is_new { (f.field("tenantId").required().text()) }
            (f.field("name").text())
            (f.field("alertAppId").text())
            (f.field("publishRatePerSecond").text())
            (f.field("maxPendingDeliveries").text())
            div.pair { (f.field("retention").text()) (f.field("bodyRetention").text()) }
        }))
        @if !is_new { (deletion(req).await?) }
    };
    let page =
        Page::new("tenants", if is_new { cx.t("new-tenant") } else { cx.url.id().into() }, body);
    Ok(page.back(LIST.into(), cx.t("nav-tenants")).status(form.status()).into())
}

async fn save(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let (admin, edit) = (cx.session.admin()?, Edit::new(&req.form, stored(&req).await?));
    let saved = async {
        let changes = edit.changes()?;
        let alert_app_id = changes.get("alertAppId", Values::optional)?;
        let name = changes.get("name", Values::optional)?;
        let rate = changes.get("publishRatePerSecond", Values::number)?;
        let pending = changes.get("maxPendingDeliveries", Values::number)?;
        let retention = changes.get("retention", Values::optional)?;
        let body_retention = changes.get("bodyRetention", Values::optional)?;
        if cx.url.id().is_empty() {
            let tenant_id = req.form.parse("tenantId")?;
            let new = NewTenant {
                tenant_id,
                name: name.flatten(),
                alert_app_id: alert_app_id.flatten(),
                publish_rate_per_second: rate.flatten(),
                max_pending_deliveries: pending.flatten(),
                retention: retention.flatten(),
                body_retention: body_retention.flatten(),
            };
            req.services.tenants.create(&admin, new).await
        } else {
            let patch = TenantPatch {
                tenant_id: None,
                name,
                alert_app_id,
                publish_rate_per_second: rate,
                max_pending_deliveries: pending,
                retention,
                body_retention,
            };
            req.services.tenants.patch(&admin, cx.url.id(), patch).await
        }
    };
    Ok(match saved.await {
        Ok(_) => Reply::done(LIST, "saved"),
        Err(error) => form_page(&req, Form::from_failed_edit(&edit, error)).await?,
    })
}

async fn delete(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    Ok(Reply::from_result(
        req.services.tenants.delete(&cx.session.admin()?, cx.url.id()).await,
        LIST,
        "deleted",
    ))
}
