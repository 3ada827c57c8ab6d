use super::prelude::*;
use crate::console::cookies::SetCookie;
use crate::console::tab;
use crate::console::view::navigation::{home_path, tenant_name};
use hookpost_core::access::Role;
use hookpost_core::secret::Secret;
use hookpost_service::login::Credentials;

pub fn routes() -> Routes {
    Routes::new()
        .route("/", show(go_home))
        .route("/sign-in", show(async |v: V| Ok(page(&v, Form::blank()))).merge(act(sign_in)))
        .route("/sign-out", act(sign_out))
}

async fn go_home(v: V) -> Result<Reply> {
    let caller = v.caller()?;
    let homes = tab::homes(&v.service, &caller, v.tab_tenant()).await?;
    Ok(match tab::find(&homes, v.tab_tenant()) {
        Some(home) => Reply::Redirect(home_path(home)),
        // The tab's tenant is gone, and only the user may move it to another.
        None if !homes.is_empty() => {
            let choices = html! {
                div.actions { @for home in &homes { (link_button(home_path(home), tenant_name(home).into())) } }
            };
            Page::new("", "Hookpost", empty(&v, "choose-tenant", choices)).into()
        }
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
    Ok(match cookies_for(&v).await {
        Ok(cookies) => Reply::RedirectWithCookies(own_path(v.query.get("next")).into(), cookies),
        Err(error) => page(&v, Form::refused(&v.form, error)),
    })
}

async fn cookies_for(v: &Visit) -> Result<Vec<SetCookie>> {
    let mut cookies = Vec::new();
    let token = match v.form.given("token") {
        Some(token) => Secret::new(token),
        None => {
            let credentials = Credentials {
                username: v.form.get("username").into(),
                password: Secret::new(v.form.raw("password")),
            };
            let login = v
                .service
                .logins
                .log_in(credentials, v.peer.address, v.device_proof.as_ref())
                .await?;
            cookies.push(SetCookie::device(&login.device_proof, v.is_over_https()));
            login.access_token
        }
    };
    let caller = v.service.auth.authenticate(&token).await;
    // A publisher could open no page.
    caller.and_then(|caller| caller.require(Role::Portal)).map_err(|error| error.at("token"))?;
    cookies.push(SetCookie::session(&token, v.is_over_https()));
    Ok(cookies)
}

async fn sign_out(v: V) -> Result<Reply> {
    if let Ok(login) = v.caller().and_then(|caller| caller.as_login()) {
        v.service.logins.log_out(&login).await?;
    }
    Ok(Reply::RedirectWithCookies("/sign-in".into(), vec![SetCookie::no_session()]))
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
