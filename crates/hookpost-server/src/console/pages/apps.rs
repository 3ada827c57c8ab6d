//! The list of a tenant's apps, and the form that creates one.

use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::view::components::{empty_state, or_dash, pager, primary_link, table, time};
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use hookpost_service::apps::{App, AppFields};
use hookpost_service::error::Result;
use maud::{Markup, html};
use std::sync::Arc;

pub fn routes() -> Routes {
    let blank =
        async |req: Arc<PageRequest>| req.tenant().await.map(|_| form_page(&req.cx, Form::blank()));
    Routes::new().route("/apps", get(list)).route("/new-app", get(blank).merge(post(create)))
}

pub fn new_app_link(cx: &ViewContext) -> Markup {
    html! { @if cx.session.manages_tenant() { (primary_link(cx, cx.url.in_tenant("/new-app"), cx.t("new-app"))) } }
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let apps = req.services.apps.list(&req.in_tenant().await?, &cx.url.paging()?).await?;
    let body = if apps.items.is_empty() {
        empty_state(cx, "no-apps", html! {})
    } else {
        html! { (rows(cx, &apps.items)) (pager(cx, apps.next_cursor)) }
    };
    let page = Page::new("apps", cx.t("nav-apps"), body).lead(cx.t("nav-apps.help"));
    Ok(page.actions(new_app_link(cx)).into())
}

pub fn rows(cx: &ViewContext, apps: &[App]) -> Markup {
    table(
        cx,
        &["field-appId", "field-name", "created"],
        html! {
            @for app in apps {
                tr {
                    td { a.main href=(cx.url.in_app(&app.app_id, "")) { (app.app_id) } @if let Some(uid) = &app.uid { " " code { (uid) } } }
                    td { (or_dash(app.name.as_ref().map(|name| name.as_str()))) }
                    td { (time(app.created_at)) }
                }
            }
        },
    )
}

fn form_page(cx: &ViewContext, form: Form) -> Reply {
    let body = form.post(cx, &cx.url.path, cx.t("create"), |f| {
        html! {
            (f.field("appId").variant("new").text())
            (f.field("name").text())
        }
    });
    let page =
        Page::new("apps", cx.t("new-app"), body).back(cx.url.in_tenant("/apps"), cx.t("nav-apps"));
    page.status(form.status()).into()
}

async fn create(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let tenant = req.tenant().await?;
    let created = async {
        let new = AppFields {
            app_id: req.form.optional("appId")?,
            name: Some(req.form.optional("name")?),
            ..AppFields::default()
        };
        req.services.apps.create(&tenant, new).await
    };
    Ok(match created.await {
        Ok(app) => Reply::done(&cx.url.in_app(app.app_id, "/endpoints"), "app-created"),
        Err(error) => form_page(cx, Form::with_error(&req.form, error)),
    })
}
