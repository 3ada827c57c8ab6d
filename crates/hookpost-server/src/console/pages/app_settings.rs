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
use hookpost_core::allowed_types::AllowedTypes;
use hookpost_service::access::Developer;
use hookpost_service::apps::{App, AppFields};
use hookpost_service::error::Result;
use hookpost_service::portal::NewPortalLink;
use maud::{Markup, html};
use std::sync::Arc;

pub fn routes() -> Routes {
    Routes::new()
        .route(
            "/settings",
            get(async |req: Arc<PageRequest>| page(&req, None, None).await).merge(post(save)),
        )
        .route("/settings/portal-link", post(create_portal_link))
        .route("/settings/delete", post(delete))
        .route("/circuit/reset", post(reset_circuits))
}

fn stored(app: &App) -> Values {
    let allowed = app.allowed_event_types.as_ref().map(|allowed| {
        // The type of test events is always allowed, so it stands for an empty list.
        let patterns = allowed.patterns().take(allowed.0.len().max(1));
        Vec::from_iter(patterns.map(|it| it.to_string())).join(", ")
    });
    Values::default()
        .with_optional("name", app.name.as_ref())
        .with_optional("allowedEventTypes", allowed)
        .with_optional("retention", app.retention)
        .with_optional("bodyRetention", app.body_retention)
}

async fn page(req: &PageRequest, app_form: Option<Form>, link_form: Option<Form>) -> Result<Reply> {
    let cx = &req.cx;
    let app = req.services.apps.get(&req.app::<Developer>().await?.with_role()?);
    let suggestions = super::event_types::suggestions(req).await?;
    let app_form = app_form.unwrap_or_else(|| Form::editing(stored(&app)));
    let link_form = link_form.unwrap_or_else(Form::blank);
    let body = html! {
        (card(cx.t("app"), app_form.post(cx, &cx.url.here("/settings"), cx.t("save"), |f| html! {
            (f.field("name").text())
            (f.field("allowedEventTypes").multi_select(suggestions))
            div.pair { (f.field("retention").variant("app").text()) (f.field("bodyRetention").text()) }
        })))
        @if app.uid.is_some() || !app.metadata.is_empty() {
            dl.properties.wide.card { (own_labels(cx, app.uid.as_ref(), Some(&app.metadata))) }
        }
        (card(cx.t("publishing"), html! { p.muted { (cx.t("publishing.help")) } (publish_example(req)) }))
        (card(cx.t("portal-link"), html! {
            p.muted { (cx.t("portal-link.about")) }
            (link_form.post(cx, &cx.url.here("/settings/portal-link"), cx.t("create-portal-link"), |f| html! {
                (f.field("expiresAt").variant("link").time())
                (f.field("readOnly").checkbox())
            }))
        }))
        (delete_section(cx, cx.url.here("/settings/delete"), "delete-app"))
    };
    let status = app_form.status().max(link_form.status());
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

async fn save(req: Arc<PageRequest>) -> Result<Reply> {
    let scope = req.app::<Developer>().await?;
    let edit = Edit::new(&req.form, Some(stored(&req.services.apps.get(&scope.with_role()?))));
    let saved = async {
        let changes = edit.changes()?;
        let allowed = changes.get("allowedEventTypes", Values::list)?;
        let fields = AppFields {
            name: changes.get("name", Values::optional)?,
            allowed_event_types: allowed.map(|list| list.map(AllowedTypes)),
            retention: changes.get("retention", Values::optional)?,
            body_retention: changes.get("bodyRetention", Values::optional)?,
            ..AppFields::default()
        };
        req.services.apps.patch(&scope, fields).await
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
        let new = NewPortalLink {
            expires_at: req.form.timestamp("expiresAt")?,
            read_only: req.form.checkbox("readOnly")?,
            lifetime: None,
        };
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
    Ok(if cx.session.manages_tenant() {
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
