use super::prelude::*;
use crate::console::cookies::SetCookie;
use crate::console::view::navigation::{current_home, home_path};
use axum::response::{IntoResponse, Redirect};
use hookpost_core::access::Role;
use hookpost_core::secret::Secret;

pub fn routes() -> Routes {
    Routes::new()
        .route("/", show(go_home))
        .route("/sign-in", show(async |v: V| Ok(page(&v, Form::blank()))).merge(act(sign_in)))
        .route("/sign-out", act(sign_out))
}

async fn go_home(v: V) -> Result<Reply> {
    let homes = v.service.homes(&*v.caller()?).await?;
    Ok(match current_home(&v, &homes) {
        Some(home) => Reply::Redirect(home_path(home)),
        None if v.admin().is_ok() => Reply::Redirect("/admin/tenants".into()),
        None => Page::new("", "Hookpost", empty(&v, "no-home", html! {})).into(),
    })
}

fn page(v: &Visit, form: Form) -> Reply {
    let status = form.status();
    let used_token = form.values.has("token");
    let (by_password, by_token) =
        if used_token { (Form::blank(), form) } else { (form, Form::blank()) };
    let body = html! {
        (by_password.post(v, &v.address(), v.t("sign-in"), |f| html! {
            (f.field("username").required().username())
            (f.field("password").required().password("current-password"))
        }))
        p.or { (v.t("or")) }
        (by_token.post(v, &v.address(), v.t("sign-in-by-token"), |f| {
            f.field("token").required().password("off")
        }))
    };
    Page::new("", v.t("sign-in"), body).status(status).into()
}

async fn sign_in(v: V) -> Result<Reply> {
    Ok(match token_for(&v).await {
        Ok(token) => {
            let over_https = v.base_url().starts_with("https:") && v.from_https;
            leave_for(own_path(v.query.get("next")), SetCookie::session(&token, over_https))
        }
        Err(error) => page(&v, Form::refused(&v.form, error)),
    })
}

async fn token_for(v: &Visit) -> Result<Secret> {
    let token = match v.form.given("token") {
        Some(token) => Secret::new(token),
        None => {
            let (username, password) = (v.form.get("username"), v.form.raw("password"));
            let credentials = input(json!({ "username": username, "password": password }))?;
            v.service.log_in(credentials, v.peer.address).await?.access_token
        }
    };
    let caller = v.service.authenticate(&token).await;
    // A publisher could open no page.
    caller.and_then(|caller| caller.require(Role::Portal)).map_err(|error| error.at("token"))?;
    Ok(token)
}

async fn sign_out(v: V) -> Result<Reply> {
    if let Ok(login) = v.caller().and_then(|caller| caller.as_login()) {
        v.service.log_out(&login).await?;
    }
    Ok(leave_for("/sign-in", SetCookie::no_session()))
}

fn leave_for(path: &str, cookie: SetCookie) -> Reply {
    let mut response = Redirect::to(path).into_response();
    cookie.add_to(&mut response);
    Reply::Other(response)
}

/// A link to the sign-in page must not lead on to another site.
fn own_path(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

#[cfg(test)]
mod tests {
    use super::own_path;

    #[test]
    fn signing_in_leads_only_to_own_pages() {
        assert_eq!(
            own_path("/t/default/deliveries?status=FAILED"),
            "/t/default/deliveries?status=FAILED"
        );
        for other in
            ["", "https://example.com", "//example.com", "/\\example.com", "/\t/example.com"]
        {
            assert_eq!(own_path(other), "/", "{other}");
        }
    }
}
