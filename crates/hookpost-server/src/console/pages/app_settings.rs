//! An app's settings, and the actions that create a portal link, reset its circuits and delete it.

use super::secret::shown_once;
use crate::console::edit::Edit;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::url::encode_segment;
use crate::console::values::Values;
use crate::console::view::components::{card, code_block, delete_section, own_labels, time};
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use crate::paths::{PUBLISH_PREFIX, TENANT_HEADER};
use hookpost_service::access::{AppScope, Developer};
use hookpost_service::apps::AppFields;
use hookpost_service::error::Result;
use hookpost_service::portal::NewPortalLink;
use maud::{Markup, html};
use std::sync::Arc;

pub fn routes() -> Routes {
    Routes::new()
        .route(
            "/settings",
            get(async |req: Arc<PageRequest>| page(&req, None, None).await).merge(post(rename)),
        )
        .route("/settings/portal-link", post(create_portal_link))
        .route("/settings/delete", post(delete))
        .route("/circuit/reset", post(reset_circuits))
}

fn stored(req: &PageRequest, scope: &AppScope<Developer>) -> Values {
    Values::default().with_optional("name", req.services.apps.get(scope).name)
}

async fn page(
    req: &PageRequest,
    name_form: Option<Form>,
    link_form: Option<Form>,
) -> Result<Reply> {
    let cx = &req.cx;
    let scope = req.app().await?;
    let (stored, app) = (stored(req, &scope), req.services.apps.get(&scope));
    let name_form = name_form.unwrap_or_else(|| Form::editing(stored));
    let link_form = link_form.unwrap_or_else(Form::blank);
    let body = html! {
        (card(cx.t("app"), name_form.post(cx, &cx.url.here("/settings"), cx.t("save"), |f| f.field("name").text())))
        @if app.uid.is_some() || !app.metadata.is_empty() {
            dl.properties.wide.card { (own_labels(cx, app.uid.as_ref(), Some(&app.metadata))) }
        }
        (card(cx.t("publishing"), html! { p.muted { (cx.t("publishing.help")) } (publish_example(req)) }))
        (card(cx.t("portal-link"), html! {
            p.muted { (cx.t("portal-link.about")) }
            (link_form.post(cx, &cx.url.here("/settings/portal-link"), cx.t("create-portal-link"), |f| {
                f.field("expiresAt").variant("link").time()
            }))
        }))
        (delete_section(cx, cx.url.here("/settings/delete"), "delete-app"))
    };
    let status = name_form.status().max(link_form.status());
    Ok(Page::new("settings", cx.t("nav-settings"), body)
        .status(status)
        .address(cx.url.here("/settings"))
        .into())
}

fn publish_example(req: &PageRequest) -> Markup {
    let cx = &req.cx;
    let (tenant, app) =
        (encode_segment(cx.url.param("tenant")), encode_segment(cx.url.param("app")));
    let url = format!("{}{PUBLISH_PREFIX}/apps/{app}/events", req.browser.base_url);
    let command = format!(
        "curl {} \\\n  -H \"Authorization: Bearer $HOOKPOST_TOKEN\" \\\n  \
         -H '{TENANT_HEADER}: {tenant}' \\\n  -d '{{\"eventType\":\"order.paid\",\"data\":{{\"id\":1}}}}'",
        shlex::try_quote(&url).unwrap_or_default()
    );
    code_block(cx, &command)
}

async fn rename(req: Arc<PageRequest>) -> Result<Reply> {
    let scope = req.app().await?;
    let edit = Edit::new(&req.form, Some(stored(&req, &scope)));
    let saved = async {
        let name = edit.changes()?.get("name", Values::optional)?;
        req.services.apps.patch(&scope, AppFields { name, ..AppFields::default() }).await
    };
    match saved.await {
        Ok(_) => Ok(Reply::done(&req.cx.url.path, "saved")),
        Err(error) => page(&req, Some(Form::from_failed_edit(&edit, error)), None).await,
    }
}

async fn create_portal_link(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let scope = req.app().await?;
    let created = async {
        let new = NewPortalLink { expires_at: req.form.timestamp("expiresAt")?, lifetime: None };
        req.services.portal_links.create(&scope, new, &req.browser.base_url).await
    };
    let link = match created.await {
        Ok(link) => link,
        Err(error) => return page(&req, None, Some(Form::with_error(&req.form, error))).await,
    };
    let page = Page::new(
        "settings",
        cx.t("new-portal-link"),
        shown_once(cx, "portal-link", link.url.expose()),
    );
    let page = page.lead(html! { (cx.t("expires")) " " (time(link.expires_at)) });
    Ok(page
        .back(cx.url.here("/settings"), cx.t("nav-settings"))
        .address(cx.url.here("/settings"))
        .into())
}

async fn delete(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    req.services.apps.delete(&req.app().await?).await?;
    Ok(if cx.session.sees_whole_tenant() {
        Reply::done(&cx.url.in_tenant("/apps"), "deleted")
    } else {
        Reply::done("/sign-in", "deleted")
    })
}

async fn reset_circuits(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let reset = req.services.recoveries.reset_circuits(&req.app().await?).await;
    let back = match cx.url.query.non_empty("endpointId") {
        Some(id) => cx.url.here(format!("/endpoints/{}", encode_segment(id))),
        None => cx.url.here(""),
    };
    Ok(Reply::from_result(reset, &back, "circuit-reset"))
}
