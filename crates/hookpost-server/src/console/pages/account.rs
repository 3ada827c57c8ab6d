use super::prelude::*;
use crate::console::cookies::SetCookie;
use crate::console::handler::with_parameter;
use hookpost_core::secret::Secret;
use hookpost_service::login::PasswordChange;

pub fn routes() -> Routes {
    let blank = async |v: V| page(&v, Form::blank());
    Routes::new().route("/account", show(blank).merge(act(change_password)))
}

fn page(v: &Visit, form: Form) -> Result<Reply> {
    let caller = v.caller()?;
    let role = caller.grant.role;
    let body = html! {
        dl.facts.card {
            @if let Some((username, _)) = &caller.login { (fact(v.t("field-username"), username.as_str())) }
            (fact(v.t("field-role"), html! { (v.named("role", role)) p.muted { (v.explained("role", role)) } }))
            (fact(v.t("expires"), caller.grant.expires_at.map_or(html! { (v.t("never")) }, time)))
        }
        @if caller.login.is_some() {
            (card(v.t("change-password"), form.post(v, "/account", v.t("change-password"), |f| html! {
                (f.field("currentPassword").required().password("current-password"))
                (f.field("newPassword").required().password("new-password"))
            })))
        }
    };
    Ok(Page::new("", v.t("nav-account"), body).status(form.status()).into())
}

async fn change_password(v: V) -> Result<Reply> {
    let login = v.caller()?.as_login()?;
    let change = PasswordChange {
        current_password: Secret::new(v.form.raw("currentPassword")),
        new_password: Secret::new(v.form.raw("newPassword")),
    };
    match v.service.logins.change_password(&login, change).await {
        Ok(proof) => Ok(Reply::RedirectWithCookies(
            with_parameter("/account", "done", "password-changed"),
            vec![SetCookie::device(&proof, v.is_over_https())],
        )),
        Err(error) => page(&v, Form::refused(&v.form, error)),
    }
}
