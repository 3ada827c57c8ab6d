//! Signing in and out, and the redirect from `/` to the user's tenant.

use crate::console::cookies::SetCookie;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::tenants;
use crate::console::view::components::{empty_state, link_button};
use crate::console::view::form::Form;
use crate::console::view::navigation::{home_path, tenant_name};
use crate::console::view::page::Page;
use axum::response::IntoResponse;
use hookpost_core::secret::Secret;
use hookpost_service::access::{Reader, RequiredRole};
use hookpost_service::error::{Code, Result};
use hookpost_service::login::Credentials;
use http::StatusCode;
use maud::html;
use std::sync::Arc;

pub fn routes() -> Routes {
    Routes::new()
        .route("/", get(go_home))
        .route(
            "/sign-in",
            get(async |req: Arc<PageRequest>| Ok(page(&req, Form::blank()))).merge(post(sign_in)),
        )
        .route("/sign-out", post(sign_out))
        .route("/session", get(check_session))
}

/// Tells the console's script whether a form can be sent.
async fn check_session(req: Arc<PageRequest>) -> Result<Reply> {
    req.cx.session.caller().map(|_| Reply::Raw(StatusCode::NO_CONTENT.into_response()))
}

async fn go_home(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let caller = cx.session.caller()?;
    let tenants = tenants::accessible(&req.services, &caller, cx.url.tab_tenant()).await?;
    Ok(match tenants::find(&tenants, cx.url.tab_tenant()) {
        Some(tenant) => Reply::Redirect(home_path(tenant)),
        // The tab's tenant has been deleted or is not accessible. The user must choose another one,
        // so that they never act in a different tenant without noticing.
        None if !tenants.is_empty() => {
            let choices = html! {
                div.actions { @for tenant in &tenants { (link_button(home_path(tenant), tenant_name(tenant).into())) } }
            };
            Page::new("", "Hookpost", empty_state(cx, "choose-tenant", choices)).into()
        }
        None if cx.session.admin().is_ok() => Reply::Redirect("/admin/tenants".into()),
        None => Page::new("", "Hookpost", empty_state(cx, "no-tenant-access", html! {})).into(),
    })
}

pub fn page(req: &PageRequest, form: Form) -> Reply {
    let (cx, status) = (&req.cx, form.status());
    let query = cx.url.query.only(&["next", "tenant"]);
    let address = query.link("/sign-in");
    let used_token = form.values.has("token");
    let (by_password, by_token) =
        if used_token { (Form::blank(), form) } else { (form, Form::blank()) };
    let body = html! {
        @if req.services.logins.has_sso() {
            // The provider returns to the public URL, so the cookie must be set there.
            a.button.primary href=(query.link(&format!("{}/sign-in/sso", req.browser.base_url))) { (cx.t("sign-in-by-sso")) }
            p.or { (cx.t("or")) }
        }
        (by_password.post(cx, &address, cx.t("sign-in"), |f| html! {
            (f.field("username").required().username())
            (f.field("password").required().password("current-password"))
        }))
        p.or { (cx.t("or")) }
        (by_token.post(cx, &address, cx.t("sign-in-by-token"), |f| {
            f.field("token").required().password("off")
        }))
    };
    Page::new("", cx.t("sign-in"), body).status(status).address(address).into()
}

async fn sign_in(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    Ok(match cookies_for(&req).await {
        Ok(cookies) => {
            Reply::RedirectWithCookies(local_path(cx.url.query.get("next")).into(), cookies)
        }
        Err(error) => page(&req, Form::with_error(&req.form, error)),
    })
}

async fn cookies_for(req: &PageRequest) -> Result<Vec<SetCookie>> {
    let mut cookies = Vec::new();
    let token = match req.form.non_empty("token") {
        Some(token) => Secret::new(token),
        None => {
            let credentials = Credentials {
                username: req.form.get("username").into(),
                password: Secret::new(req.form.raw("password")),
            };
            let login = req
                .services
                .logins
                .log_in(credentials, req.browser.peer.address, req.browser.device_proof.as_ref())
                .await?;
            cookies.push(SetCookie::device(&login.device_proof, req.browser.is_over_https()));
            login.access_token
        }
    };
    let caller = req.services.auth.authenticate(&token, req.browser.peer.address).await;
    let caller = caller.map_err(|error| error.at("token"))?;
    let has_no_page =
        |_| Code::WrongRole.error("a publisher can't sign in to the console").at("token");
    Reader::check(&caller).map_err(has_no_page)?;
    if req.form.has("token") {
        req.services.logins.record_sign_in(&caller).await?;
    }
    cookies.push(SetCookie::session(&token, req.browser.is_over_https()));
    Ok(cookies)
}

async fn sign_out(req: Arc<PageRequest>) -> Result<Reply> {
    if let Ok(caller) = req.cx.session.caller() {
        match caller.as_login() {
            Ok(login) => req.services.logins.log_out(&login).await?,
            Err(_) => req.services.logins.record_sign_out(&caller).await?,
        }
    }
    Ok(Reply::RedirectWithCookies("/sign-in".into(), vec![SetCookie::no_session()]))
}

/// Returns `next` if it is a path on this server, and `/` otherwise. This prevents an open
/// redirect.
pub fn local_path(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

#[cfg(test)]
mod tests {
    use super::local_path;

    #[test]
    fn signing_in_redirects_only_to_this_server() {
        assert_eq!(
            local_path("/t/default/deliveries?status=FAILED"),
            "/t/default/deliveries?status=FAILED"
        );
        for other in
            ["", "https://example.com", "//example.com", "/\\example.com", "/\t/example.com"]
        {
            assert_eq!(local_path(other), "/", "{other}");
        }
    }
}
