//! The signed-in user's account, and the form that changes their password.

use crate::console::context::ViewContext;
use crate::console::cookies::SetCookie;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::url::with_parameter;
use crate::console::view::components::{card, property, time};
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use hookpost_core::access::AccessScope;
use hookpost_core::secret::Secret;
use hookpost_service::error::{Error, Result};
use hookpost_service::login::PasswordChange;
use maud::html;
use std::sync::Arc;

pub fn routes() -> Routes {
    let blank = async |req: Arc<PageRequest>| page(&req.cx, Form::blank());
    Routes::new().route("/account", get(blank).merge(post(change_password)))
}

fn page(cx: &ViewContext, form: Form) -> Result<Reply> {
    let caller = cx.session.caller()?;
    let role = caller.grant.role;
    let body = html! {
        dl.properties.card {
            @if let Some((username, _)) = &caller.login { (property(cx.t("field-username"), username.as_str())) }
            (property(cx.t("field-role"), html! { (cx.label("role", role)) p.muted { (cx.help("role", role)) } }))
            @if caller.grant.scope == AccessScope::AllTenants {
                (property(cx.t("token-scope"), cx.t("all-tenants")))
            } @else {
                (property(cx.t("token-scope"), cx.t("some-tenants")))
            }
            (property(cx.t("expires"), caller.grant.expires_at.map_or(html! { (cx.t("never")) }, time)))
        }
        @if caller.login.is_some() && !caller.uses_sso {
            (card(cx.t("change-password"), form.post(cx, "/account", cx.t("change-password"), |f| html! {
                (f.field("currentPassword").required().password("current-password"))
                (f.new_password(f.field("newPassword").required()))
            })))
        }
    };
    Ok(Page::new("", cx.t("nav-account"), body).status(form.status()).into())
}

async fn change_password(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let login = cx.session.caller()?.as_login()?;
    let changed = async {
        let change = PasswordChange {
            current_password: Secret::new(req.form.raw("currentPassword")),
            new_password: req
                .form
                .new_password("newPassword")?
                .ok_or_else(|| Error::missing("newPassword"))?,
        };
        req.services.logins.change_password(&login, change).await
    };
    match changed.await {
        Ok(proof) => Ok(Reply::RedirectWithCookies(
            with_parameter("/account", "done", "password-changed"),
            vec![SetCookie::device(&proof, req.browser.is_over_https())],
        )),
        Err(error) => page(cx, Form::with_error(&req.form, error)),
    }
}
