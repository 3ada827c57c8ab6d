//! An app's settings, and the actions that create a portal link and delete it.

use super::backlog::{CANCEL_UNMATCHED, cancel_unmatched, saved_message};
use super::reference_examples::publish_example;
use super::secret::shown_once;
use crate::console::edit::Edit;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::components::{card, own_labels, time};
use crate::console::view::dialogs::{Dialog, pending_lost};
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use hookpost_core::allowed_types::AllowedTypes;
use hookpost_service::access::Developer;
use hookpost_service::apps::{App, AppFields};
use hookpost_service::error::Result;
use hookpost_service::log::ReadScope;
use hookpost_service::portal::NewPortalLink;
use maud::html;
use std::sync::Arc;

pub fn routes() -> Routes {
    Routes::new()
        .route(
            "/settings",
            get(async |req: Arc<PageRequest>| page(&req, None, None).await).merge(post(save)),
        )
        .route("/settings/portal-link", post(create_portal_link))
        .route("/settings/delete", post(delete))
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
    let scope = req.app::<Developer>().await?;
    let (app, reader) = (req.services.apps.get(&scope.with_role()?), scope.with_role()?);
    let endpoint_count = req.services.endpoints.list_all(&reader).await?.len() as u64;
    let pending_count = req.services.overviews.pending_count(ReadScope::App(&reader)).await?;
    let deletion = Dialog::new("delete-app", cx.url.here("/settings/delete"), &app.app_id)
        .detail(app.name.as_ref())
        .detail(Some(cx.t_count("endpoint-count", endpoint_count)))
        .consequence(pending_lost(cx, pending_count))
        .consequence(scope.is_alert_app().then(|| cx.t("alerts-lost")));
    let suggestions = super::event_types::suggestions(req).await?;
    let app_form = app_form.unwrap_or_else(|| Form::editing(stored(&app)));
    let link_form = link_form.unwrap_or_else(Form::blank);
    let body = html! {
        (card(cx.t("app"), app_form.post(cx, &cx.url.here("/settings"), cx.t("save"), |f| html! {
            (f.field("name").text())
            (f.field("allowedEventTypes").multi_select(suggestions))
            (f.field(CANCEL_UNMATCHED).variant("app").checkbox())
            div.pair { (f.field("retention").variant("app").text()) (f.field("bodyRetention").text()) }
        })))
        @if app.uid.is_some() || !app.metadata.is_empty() {
            dl.properties.wide.card { (own_labels(cx, app.uid.as_ref(), Some(&app.metadata))) }
        }
        (card(cx.t("publishing"), html! { p.muted { (cx.t("publishing.help")) } (publish_example(req, app.app_id.as_str())) }))
        (card(cx.t("portal-link"), html! {
            p.muted { (cx.t("portal-link.about")) }
            (link_form.post(cx, &cx.url.here("/settings/portal-link"), cx.t("create-portal-link"), |f| html! {
                (f.field("expiresAt").variant("link").time())
                (f.field("readOnly").checkbox())
            }))
        }))
        (deletion.section(cx))
    };
    let status = app_form.status().max(link_form.status());
    Ok(Page::new("settings", cx.t("nav-settings"), body)
        .status(status)
        .address(cx.url.here("/settings"))
        .into())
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
        req.services.apps.patch(&scope, fields).await?;
        if !req.form.has(CANCEL_UNMATCHED) {
            return Ok(None);
        }
        // The first scope has the app's old settings.
        cancel_unmatched(&req, &req.app().await?, None).await.map(Some)
    };
    match saved.await {
        Ok(cancelled) => Ok(Reply::done(&req.cx.url.path, saved_message(cancelled))),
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
